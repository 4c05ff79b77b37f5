"""A catalogue's numbers as a relation reads them, and their latent form.

Errors in a covariate flatten the slope, and adding γ²σ_x² to the variance does not undo that. In the latent form the
true covariates are Gaussian, with variance τ² about a mean μ(z). With λ = τ² / (τ² + σ_x²), an object's true value is
then μ + λ (x − μ) ± √λ σ_x. Those take the places of x and σ_x, so the likelihood keeps its form and its fast paths.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...catalogs.columns import Mask
from ...checks import Floats, Indices
from ...errors import InputError
from ...kernels.candles._pooling import fit_population

DEGREE = 3  # Of μ, a polynomial in ln z.
_ROWS_A_DEGREE = 15
_ROWS_A_STRATUM = 200
_MOST_STRATA = 12


class Measurements(NamedTuple):
    """The last axis runs over the candles. Nothing here holds a distance.

    x[k] are the covariates, x_covariance[k, l] the covariance of their errors, and xy_covariance[k] that with y's.
    columns[j] are exact covariates, and `headroom` is the measured y less any known flux limit. In the latent form,
    `deviation` is λ (x − μ) and `spread` is τ², both for the first covariate. `upper_limit` is True where y is one.
    """

    z: Floats
    y: Floats
    x: Floats
    y_variance: Floats
    x_covariance: Floats
    xy_covariance: Floats
    columns: Floats
    headroom: Floats
    deviation: Floats
    spread: Floats
    upper_limit: Mask

    def take(self, rows: Indices) -> "Measurements":
        taken: list[Any] = [each.take(rows, axis=-1) for each in self]
        return Measurements(*taken)

    def joined(self, other: "Measurements") -> "Measurements":
        return Measurements(*(np.concatenate(pair, axis=-1) for pair in zip(self, other, strict=True)))

    def strata(self) -> list[Indices]:
        """The rows, in equal parts by redshift that are each large enough to show a distribution."""
        count = min(max(len(self.z) // _ROWS_A_STRATUM, 1), _MOST_STRATA)
        return np.array_split(np.argsort(self.z, kind="stable"), count)


@dataclass(frozen=True, eq=False)
class Population:
    """The fit of one covariate's μ and τ².

    A unit normal error along modes[m] moves each latent value by (1 − λ) modes[m], where λ is `reliability`.
    """

    deviation: Floats
    variance: float
    variance_error: float
    reliability: Floats
    modes: Floats

    @property
    def is_measured(self) -> bool:
        """Whether the true values are seen to vary, beyond what their errors explain."""
        return self.variance > 1.5 * self.variance_error

    @classmethod
    def fit(cls, values: Floats, variances: Floats, z: Floats, columns: Floats) -> "Population":
        """μ also follows the exact `columns`, since sub-samples differ in their luminosities."""
        log_z = np.log(z)
        # A sample at few redshifts, or columns that only restate them, leave room for fewer terms.
        for degree in range(min(DEGREE, len(z) // _ROWS_A_DEGREE), -1, -1):
            if fields := fit_population(values, variances, log_z, columns, 1 + degree):
                return cls(*fields)
        raise InputError("the relation's columns and groups are not independent: one is constant or repeats another")


def gram(rows: Floats, weights: Floats) -> Floats:
    """Σ w row·row. It stays off BLAS, whose number of threads would change the last bits."""
    return np.einsum("jn,kn->jk", rows * weights, rows)


def latent(observed: Measurements, at_distance: Floats) -> tuple[Measurements, tuple[Population, ...]]:
    """The latent form, and each covariate's population. at_distance[k] is what the distances add to x[k]."""
    populations = tuple(
        Population.fit(values, observed.x_covariance[k, k], observed.z, observed.columns)
        for k, values in enumerate(observed.x + at_distance)
    )
    spread = np.full(len(observed.z), populations[0].variance)
    if len(populations) == 1 and not observed.xy_covariance.any():
        (only,) = populations
        deviation = only.reliability * only.deviation
        x = observed.x + (deviation - only.deviation)
        x_covariance = only.reliability * observed.x_covariance
        return observed._replace(x=x, x_covariance=x_covariance, deviation=deviation, spread=spread), populations

    errors = np.einsum("kkn->kn", observed.x_covariance)
    deviations = np.array([each.deviation for each in populations])
    true_covariance = _true_covariance(populations)
    total = true_covariance[..., None] + observed.x_covariance
    precision = 1 / total if len(total) == 1 else np.linalg.inv(total.T).T
    # Gaussian conditioning of the true covariates, and of y's error, on the measured covariates.
    gain = np.einsum("kl,lmn->kmn", true_covariance, precision)
    shrunk = np.einsum("kln,ln->kn", gain, deviations)
    leverage = np.einsum("kn,kln->ln", observed.xy_covariance, precision)
    measurements = observed._replace(
        y=observed.y - (leverage * deviations).sum(axis=0),
        x=observed.x - deviations + shrunk,
        y_variance=np.maximum(observed.y_variance - (leverage * observed.xy_covariance).sum(axis=0), 0),
        x_covariance=gain * errors,
        xy_covariance=np.einsum("kln,ln->kn", gain, observed.xy_covariance),
        deviation=shrunk[0],
        spread=spread,
    )
    return measurements, populations


def _true_covariance(populations: tuple[Population, ...]) -> Floats:
    """Errors are independent between covariates, so the deviations' own covariances are the true ones."""
    sizes = np.sqrt([each.variance for each in populations])
    if len(sizes) == 1:
        return np.outer(sizes, sizes)
    weights = np.prod([each.reliability for each in populations], axis=0)
    deviations = np.array([each.deviation for each in populations])
    correlation = gram(deviations, weights / weights.sum()) / np.outer(sizes, sizes)
    np.fill_diagonal(correlation, 1.0)
    values, vectors = np.linalg.eigh(correlation)
    return (vectors * np.maximum(values, 1e-3)) @ vectors.T * np.outer(sizes, sizes)
