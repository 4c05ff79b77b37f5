"""A test for residuals that are correlated in redshift, by a Gaussian process over all the candles in O(N)."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from ... import checks
from ...catalogs import Candles
from ...checks import Floats
from ...expansion.prior import MaternNoise
from ...inference.weights import log_mean_exp, resample
from ...progress import progress_bar
from ...records import Provenance
from ...results import Result
from ..calibration import Calibration, check_calibration
from ..distances.calibration_error import count_of_mean

AMPLITUDES = np.geomspace(0.003, 0.3, 17)  # dex in y
LENGTHS = np.geomspace(0.03, 3.0, 11)  # in ln(1+z)
_BAND_POINTS, _BAND_CELLS = 60, 12
_COMPONENTS = 8  # Of the draws' distances. The rest hold far less variance than the smallest amplitude.


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ResidualCorrelation(Result):
    """ln B for a Matérn-3/2 process in ln(1+z) on top of the scatter, under log-flat priors over the given ranges.

    `amplitude` (dex) and `length` are the most likely. At those, `residuals` are what the refitted relation leaves of
    y, in order of `z`, and `trend` is the process's share of them. Its error `trend_err` is averaged over the
    amplitudes and lengths that the data allow, and is None in a result of format 1.
    """

    log_bayes_factor: float
    amplitude: float
    length: float
    ranges: dict[str, tuple[float, float]]
    z: Floats
    residuals: Floats
    errors: Floats
    trend: Floats
    provenance: Provenance
    trend_err: Floats | None = None
    noun: str = "quasars"
    y_label: str = r"$\log F_\mathrm{X}$"
    faults: tuple[str, ...] = ()

    def summary(self) -> dict[str, Any]:
        numbers = {name: getattr(self, name) for name in ("log_bayes_factor", "amplitude", "length", "ranges")}
        return numbers | {"n_quasars": len(self.z)} | super().summary()

    def __repr__(self) -> str:
        ranges = ", ".join(f"{name} {low:g} to {high:g}" for name, (low, high) in self.ranges.items())
        title = (
            f"Residuals correlated in redshift{self.provenance.tag}: ln B = {self.log_bayes_factor:.1f} "
            f"from {len(self.z):,} {self.noun} (log-flat priors: {ranges})"
        )
        return self._printed(title, [f"most likely: {self.amplitude:.3f} dex over {self.length:.2f} in ln(1+z)"])


@checks.keywords()
def residual_correlation(
    calibration: Calibration, candles: Candles | None = None, *, progress: bool = False
) -> ResidualCorrelation:
    """Weigh a smooth trend with redshift in the residuals of these candles, or else of the calibrating ones.

    The mean of the relation is marginalised again, and so is the reconstruction's error, which is itself correlated
    in redshift and would otherwise be found. An array of draws is taken at its mean.
    """
    check_calibration(calibration)
    provenance = calibration.origin_with(candles)
    candles = calibration.candles if candles is None else candles
    candles = candles[np.argsort(candles.z, kind="stable")]
    linear = calibration.linearise(candles)
    t = np.log1p(candles.z)
    wobbles = np.empty((0, len(t)))
    if (expansion := calibration.expansion) is not None:
        shapes = expansion.shapes(candles.z[-1])
        _, sizes, directions = np.linalg.svd((shapes - shapes.mean(axis=0)) / len(shapes) ** 0.5, full_matrices=False)
        components = (sizes[:, None] * directions)[:_COMPONENTS]
        wobbles = expansion.grid.evaluate(components, candles.z, np.zeros(len(t))) * linear.lever
    terms = linear.terms[: count_of_mean(linear)]
    columns = np.column_stack([linear.residual, *terms, *wobbles])
    prior_precision = np.diag([0.0] * len(terms) + [1.0] * len(wobbles))
    variances = linear.error**2

    def fit(solved: Floats, log_determinant: float) -> tuple[float, Floats]:
        """ln evidence, and the mix of the columns that is left as the residual."""
        gram = columns.T @ solved
        normal = gram[1:, 1:] + prior_precision
        mix = np.append(1.0, -np.linalg.solve(normal, gram[1:, 0]))
        return -0.5 * (gram[0] @ mix + log_determinant + np.linalg.slogdet(normal)[1]), mix

    cells = list(itertools.product(AMPLITUDES.tolist(), LENGTHS.tolist()))
    evidences = []
    with progress_bar(progress, "residual GP", len(cells)) as advance:
        for cell in cells:
            noise = MaternNoise(t, variances, *cell)
            evidences.append(fit(noise.solve(columns), noise.log_determinant)[0])
            advance(1)
    amplitude, length = cells[int(np.argmax(evidences))]
    solved = MaternNoise(t, variances, amplitude, length).solve(columns)
    likely = resample(np.array(evidences), _BAND_CELLS, np.random.default_rng(0))
    mix = fit(solved, 0.0)[1]
    null = fit(columns / variances[:, None], np.log(variances).sum())[0]
    residuals = columns @ mix
    residuals -= np.average(residuals, weights=1 / variances)  # β and a constant trend cannot be told apart.
    return ResidualCorrelation(
        log_bayes_factor=log_mean_exp(np.array(evidences)) - float(null),
        amplitude=amplitude,
        length=length,
        ranges={"amplitude": tuple(AMPLITUDES[[0, -1]].tolist()), "length": tuple(LENGTHS[[0, -1]].tolist())},
        z=candles.z,
        residuals=residuals,
        errors=linear.error,
        trend=residuals - variances * (solved @ mix),
        trend_err=np.sqrt(np.mean([_trend_variance(t, variances, *cells[cell]) for cell in likely], axis=0)),
        noun=candles.noun,
        y_label=candles.y_label,
        provenance=provenance,
        faults=calibration.passed_on("the calibration"),
    )


def _trend_variance(t: Floats, variances: Floats, amplitude: float, length: float) -> Floats:
    """The process's variance about its own weighted mean, at a few points and interpolated between them."""
    points = np.linspace(t[0], t[-1], _BAND_POINTS)
    weights = 1 / variances / np.sum(1 / variances)
    gaps = np.sqrt(3) * np.abs(t[:, None] - points) / length
    with_points = amplitude**2 * (1 + gaps) * np.exp(-gaps)
    point_with_mean = weights @ with_points
    with_mean = np.interp(t, points, point_with_mean)
    with_contrast = with_points - with_mean[:, None]
    prior = amplitude**2 - 2 * point_with_mean + weights @ with_mean
    variance = prior - (with_contrast * MaternNoise(t, variances, amplitude, length).solve(with_contrast)).sum(axis=0)
    return np.interp(t, points, np.maximum(variance, 0))
