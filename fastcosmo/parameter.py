"""A cosmological parameter, and the one list of those that every model may share."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Parameter:
    """Its prior is flat within `bounds`, times any Gaussian `prior` of (mean, sd), unless it is `fixed` at a value.

    Searches start from `usual`. `symbol` is a LaTeX formula without its dollar signs, and `unit` is text with them.
    """

    name: str
    bounds: tuple[float, float]
    usual: float
    symbol: str = ""
    unit: str = ""
    prior: tuple[float, float] | None = None
    fixed: float | None = None

    @property
    def start(self) -> float:
        """The likeliest value, before any data."""
        if self.fixed is not None:
            return self.fixed
        low, high = self.bounds
        return min(max(self.prior[0] if self.prior else self.usual, low), high)


_SHARED = (
    Parameter("Omega_m0", (0.0, 1.0), 0.3, r"\Omega_\mathrm{m}"),
    Parameter("Omega_k0", (-1.0, 1.0), 0.0, r"\Omega_k"),
    Parameter("w0", (-3.0, 1.0), -1.0, "w_0"),
    Parameter("wa", (-5.0, 5.0), 0.0, "w_a"),
    Parameter("h_rd", (10.0, 1000.0), 100.0, r"h\,r_\mathrm{d}", "Mpc"),
    Parameter("H0", (20.0, 200.0), 70.0, "H_0", "km s$^{-1}$ Mpc$^{-1}$"),
    Parameter("r_d", (10.0, 1000.0), 145.0, r"r_\mathrm{d}", "Mpc"),
    Parameter("omega_b", (0.005, 0.1), 0.0222, r"\omega_\mathrm{b}"),
    Parameter("omega_m", (0.0, 4.0), 0.143, r"\omega_\mathrm{m}"),
    Parameter("omega_bc", (0.0, 4.0), 0.142, r"\omega_\mathrm{bc}"),
    Parameter("theta_star", (0.0, 1.0), 0.0104, r"\theta_*", "rad"),
    Parameter("M", (-30.0, 10.0), -19.3, "M", "mag"),
)
SHARED = {each.name: each for each in _SHARED}
SCALES = ("h_rd", "H0", "r_d")
"""Two of them give the third: h_rd = H0 r_d / 100."""
EARLY = ("omega_b", "omega_bc", "theta_star")
"""A measurement of one of these brings radiation into a fit, and makes r_d follow from the model."""
OF_DATA = (*SCALES, "omega_m", *EARLY, "M")
"""The parameters that belong to the data, and not to a model's function."""
SLOTS = (*SHARED, "H0_modulus", "dark_share", "far_distance")
"""What kernels hold of any model: those, 5 log10 H0, and dark energy's share and the distance near recombination."""
LCDM = {"Omega_k0": 0.0, "w0": -1.0, "wa": 0.0}
"""What flat ΛCDM holds these at."""
