"""What every probe of the expansion has: redshifts, a dense covariance, and a likelihood."""

from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import checks
from ..catalogs.base import Catalog
from ..catalogs.overlap import Footprint, refuse_repeats, refuse_uncorrelated
from ..catalogs.reading import Found, Options
from ..checks import Floats
from ..errors import InputError
from ..models.any_cosmology import AnyCosmology
from ..models.background import Background
from ..models.cosmology import SPEED_OF_LIGHT
from ..models.nodes import Grid
from .compressed import MAGNITUDES, ProbeLikelihood, footprint_of
from .covariance import cholesky_factor, symmetrised


class Lengths(NamedTuple):
    """What a probe measures: each row is `factor` times D_M and D_H = c/H, each to the power that is given here.

    Each field is one number, or one for each row. The two powers add up to 1, −1 or 0, which is the same in every row.
    """

    D_M: ArrayLike = 0.0
    D_H: ArrayLike = 0.0
    factor: ArrayLike = 1.0

    def of(self, cosmology: AnyCosmology, z: Floats) -> Floats:
        """The rows' values, with lengths in Mpc."""
        transverse = cosmology.transverse_comoving_distance(z)
        radial = SPEED_OF_LIGHT / (cosmology.H0 * cosmology.H_over_H0(z))
        return np.asarray(self.factor) * transverse ** np.asarray(self.D_M) * radial ** np.asarray(self.D_H)


class Terms(NamedTuple):
    """log10 of each row at a scale of 1 is base + distance_power · g(z) + rate_power · log10 h(z)."""

    base: Floats
    distance_power: Floats
    rate_power: Floats


class Probe(Catalog):
    """Measurements at redshifts `z` with a Gaussian `covariance`. Messages call them by their `label`.

    A new probe is a frozen dataclass that lists its COLUMNS, with `z` first and the measured value second, and says
    which `lengths` it measures. They are in Mpc, so that it fixes H0, or in units of r_d if its `scale` is "h_rd".
    """

    z: Floats
    covariance: Floats
    label: ClassVar[str]
    nouns: ClassVar[tuple[str, str]] = ("row", "rows")
    scale: ClassVar[str] = "H0"
    LIMIT = 2000  # Their likelihoods keep a dense matrix of this size.

    @property
    def z_max(self) -> float:
        return float(self.z.max())

    @property
    def cholesky(self) -> Floats:
        """The lower triangular L with L Lᵀ = covariance."""
        return vars(self)["_cholesky"]

    @property
    def observed(self) -> Floats:
        """The measured values."""
        return getattr(self, self.COLUMNS[1].name)

    def lengths(self) -> Lengths:
        """What each row measures. A new probe must define it."""
        raise NotImplementedError(f"{type(self).__name__} must say which `lengths` it measures")

    def terms(self) -> Terms:
        """In units of c/H0, D_M = ln(1+z) 10^g and D_H = 1/h."""
        transverse, radial, factor = (np.broadcast_to(each, len(self)).astype(np.float64) for each in self.lengths())
        checks.require(factor > 0, f"the factor of the {self.label}", factor, "is not positive")
        unit = SPEED_OF_LIGHT / (100 if checks.choice("scale", self.scale, ("H0", "h_rd")) == "h_rd" else 1)
        return Terms(np.log10(factor * (unit * np.log1p(self.z)) ** transverse * unit**radial), transverse, -radial)

    @property
    def scale_power(self) -> int:
        """Every row is proportional to the scale to this power."""
        lengths = self.lengths()
        powers = -np.atleast_1d(np.add(lengths.D_M, lengths.D_H))
        if not any(np.allclose(powers, power) for power in (-1, 0, 1)):
            raise InputError(f"the powers of D_M and D_H must add up to 1, −1 or 0 in all rows of the {self.label}")
        return round(powers[0])

    def likelihood(self, grid: Grid | None = None) -> ProbeLikelihood:
        """The likelihood of any curve, with this probe's scale free. The `grid` is by default that to `z_max`."""
        whitening = np.linalg.inv(self.cholesky).astype(np.float64, copy=False)
        return ProbeLikelihood(
            z_max=grid.z_max if grid else self.z_max,
            z=self.z,
            design=whitening,
            data=whitening @ self.observed,
            scale=self.scale,
            scale_power=self.scale_power,
            **self.terms()._asdict(),
            **self._origin(),
        )

    def predict(self, cosmology: AnyCosmology) -> Floats:
        """What one model expects of each row, at the scale that fits best."""
        likelihood = self.likelihood()
        return self.cholesky @ likelihood.model(Background.of(likelihood.grid, cosmology))[0]

    @classmethod
    def _from_table(cls, found: Found, options: Options, matrix_origin: str, **fields: Any) -> Self:
        """The probe with these fields, or a refusal that names the file at fault."""
        fields |= {"notes": tuple(found.notes), "independent": options.get("independent", False)}
        try:
            return cls(**fields)
        except InputError as error:
            origin = matrix_origin if str(error).startswith("covariance") else found.origin
            raise InputError(f"{origin}: {error}") from None

    @property
    def footprint(self) -> Footprint:
        return footprint_of(self.label, self.z, self.observed, self.covariance, self.terms())

    def _matrices(self) -> dict[str, Floats]:
        covariance = symmetrised(self.covariance, len(self), self.nouns[1])
        return {"covariance": covariance, "_cholesky": cholesky_factor(covariance, self.nouns[0])}

    def _refuse_repeats(self) -> None:
        refuse_repeats(np.column_stack([self.z, self.observed, self.covariance.diagonal()]))
        if self.scale != MAGNITUDES:
            refuse_uncorrelated(self.footprint, self.covariance)

    def _origin(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("label", "digest", "simulated", "notes")}
        return own | {"n_points": len(self)}

    def _select(self, index: NDArray[np.intp]) -> dict[str, Any]:
        if (counts := np.bincount(index.ravel())).max() > 1:
            raise InputError(
                f"{self.nouns[0]} {counts.argmax()} is selected twice, which makes the covariance singular"
            )
        return super()._select(index) | {"covariance": self.covariance[np.ix_(index.ravel(), index.ravel())]}
