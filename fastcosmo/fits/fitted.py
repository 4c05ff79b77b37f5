"""Each data set's rows beside the best fit."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import checks
from ..checks import Floats
from ..masers.hosts import hosts_of
from ..models.any_cosmology import AnyCosmology
from ..probes import bao
from ..probes.supernovae import Supernovae
from ..records import Record
from .combined import Combined
from .linear import magnitude_name
from .solution import Solution

HOSTED = "hosted"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FittedData(Record):
    """One data set beside the best fit. The arrays are empty for priors, and for calibrators, which have no rows.

    Each row's `quantity` is "magnitude"; "DM", "DH" or "DV" over r_d; "H" in km/s/Mpc; "D_A" in Mpc; or
    "log_distance", log10(D_L·H0) in km/s. `scale` is the supernovae's magnitude less 5 log10(D_L·H0), or BAO's h_rd.
    A supernova with its host's modulus is "hosted": its value is a magnitude, and it has no `curve`.
    A user's own kind of probe has its column's name for a quantity, and no `curve`.
    A candle that is only an upper limit bounds its distance at `value + to_limit`, which is 0 for a detection and
    empty for other data.
    """

    label: str
    kind: str
    chi2: float
    n_points: int
    z: Floats = field(default_factory=lambda: np.zeros(0))
    quantity: NDArray[np.str_] = field(default_factory=lambda: np.zeros(0, np.str_))
    value: Floats = field(default_factory=lambda: np.zeros(0))
    error: Floats = field(default_factory=lambda: np.zeros(0))
    prediction: Floats = field(default_factory=lambda: np.zeros(0))
    scale: float = 0.0
    to_limit: Floats = field(default_factory=lambda: np.zeros(0))

    def curve(self, cosmology: AnyCosmology, z: ArrayLike, quantity: str) -> Floats:
        """A model's `quantity` at any redshifts, in the units of `value`."""
        return predict(cosmology, checks.floats("z", z), quantity, self.scale)

    def __repr__(self) -> str:
        return f"{self.label}: χ² = {self.chi2:.2f}" + (f" for {self.n_points:,} points" if self.n_points else "")


def predict(cosmology: AnyCosmology, z: Floats, quantity: str, scale: float) -> Floats:
    """A quantity of FittedData."""
    checks.choice("quantity", quantity, ("H", "D_A", "log_distance", "magnitude", *bao.POWERS))
    if quantity == "H":
        return cosmology.H(z)
    if quantity == "D_A":
        return cosmology.angular_diameter_distance(z)
    if quantity in bao.POWERS:
        return bao.lengths(z, np.full(z.shape, quantity)).of(cosmology, z) * cosmology.H0 / (100 * scale)
    log_distance = np.log10(cosmology.H0 * cosmology.luminosity_distance(z))
    return log_distance if quantity == "log_distance" else 5 * log_distance + scale


def fitted_data(
    combined: Combined, found: Solution, cosmology: AnyCosmology, chi2: list[float]
) -> Iterator[FittedData]:
    """`cosmology` is the best fit's, and `chi2` has each set's part."""
    data = combined.data
    blanks = (
        FittedData(label=label, kind="candles", chi2=part, n_points=count)
        for label, part, count in zip(data.labels, chi2, data.counts, strict=True)
    )

    def filled(blank: FittedData, quantity: Any, z: Floats, **fields: Any) -> FittedData:
        if "prediction" not in fields:
            fields["prediction"] = predict(cosmology, z, quantity, 0.0)
        return replace(blank, z=z, quantity=np.full(len(z), quantity), **fields)

    expected = combined.expected(found.best.point, found.best.shape) if data.catalogs else []
    for k, likelihood in enumerate(data.probes):
        blank = replace(next(blanks), kind=likelihood.label)
        probe = data.catalogs.get(likelihood.digest)
        if probe is None:
            yield blank
            continue
        quantity = getattr(probe, "quantity", probe.COLUMNS[1].name)
        if isinstance(probe, Supernovae):
            # Where the fit has M, a free offset here would hide how Cepheids or a prior on M disagree with its H0.
            magnitude = found.values.get("M", found.values.get(magnitude_name(blank.label)))
            prediction = probe.predict(cosmology) if magnitude is None else probe.magnitudes(cosmology, magnitude)
            quantity = np.where(probe.has_host, HOSTED, "magnitude")
            scale = float(np.median((prediction - predict(cosmology, probe.z, "magnitude", 0.0))[~probe.has_host]))
        else:
            prediction = probe.cholesky @ expected[k]
            scale = found.values.get(likelihood.scale, 0.0)
        error = np.sqrt(probe.covariance.diagonal())
        yield filled(blank, quantity, probe.z, value=probe.observed, error=error, prediction=prediction, scale=scale)
    for masers in data.masers:
        hosts = hosts_of(masers, two_sided=False)  # A row has one error bar.
        error = np.sqrt(hosts.width**2 + hosts.velocity_variance / cosmology.H0**2)
        yield filled(replace(next(blanks), kind="masers"), "D_A", hosts.z, value=hosts.distance, error=error)
    for _ in data.priors:
        yield replace(next(blanks), kind="prior")
    for candles, shape in combined.curves.each(found.best.shape):
        z, value, error = candles.distances(shape)
        yield filled(next(blanks), "log_distance", z, value=value, error=error, to_limit=candles.to_limit(shape))
