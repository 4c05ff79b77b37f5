"""What is estimated from each sample: the relation, and perhaps Ωm."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...candles.calibration import calibrate
from ...candles.engines.distance_draws import DistanceDraws
from ...candles.engines.pooling import Sampling, pool
from ...candles.likelihood import CandleLikelihood
from ...candles.relation.design import Design
from ...candles.relation.form import Form
from ...candles.relation.parameters import Relation
from ...catalogs import Candles
from ...checks import Floats
from ...errors import InputError
from ...expansion.reconstruction import Reconstruction
from ...fits.combined import Combined
from ...fits.curves import CurveTerms
from ...fits.given import Data, DiagramLikelihood
from ...fits.integrated import tabulate
from ...fits.posterior import fit_likelihoods, solve
from ...fits.solution import FitSampling
from ...inference.posterior import Samples
from ...models.builtin import named_model
from ...models.theory import Theory

# The noise of so many samples adds 0.025% to the spread of the estimates, and blurs a rank by 0.01 at most.
_EFFECTIVE_SIZE = 2000
SAMPLING = FitSampling(effective_size=_EFFECTIVE_SIZE, relations=False)
_FLAT = Theory(named_model("lcdm"))


class UnsoundFit(InputError):
    """A fit whose numbers must not enter the table."""


class Sample(NamedTuple):
    """One repeat's data. `used` are those of the `candles` that are calibrated on, and `draws` are their distances."""

    candles: Candles
    expansion: Reconstruction
    used: Candles
    draws: DistanceDraws


@dataclass(frozen=True)
class Analysis:
    """`relation` is that of all the candles, and names the columns. Ωm is fitted in any `cosmology_form`.

    That fit marginalises a `trend` in redshift, or not.
    `counts` names the columns that count the candles. A form with no quadrature gets at least `least_size` samples.
    """

    relation: Relation
    cosmology_form: Form | None
    trend: bool
    extrapolate: bool
    counts: tuple[str, ...]
    least_size: int

    @property
    def parameters(self) -> tuple[str, ...]:
        return self.relation.names + (("Omega_m0",) if self.cosmology_form else ())

    def columns(self, ranked: bool) -> tuple[str, ...]:
        """NAME_rank is the posterior probability below the truth."""
        estimates = [column for name in self.parameters for column in (name, f"{name}_err")]
        pairs = [f"cov_{a}_{b}" for a, b in itertools.combinations(self.relation.names, 2)]
        ranks = [f"{name}_rank" for name in self.parameters] if ranked else []
        return (*estimates, *pairs, *self.counts, *ranks)

    def row(self, sample: Sample, seed: int, truth: dict[str, float] | None) -> Floats:
        """The numbers of `columns`."""
        relation = self.calibrated(sample, seed, _EFFECTIVE_SIZE if truth else 0)  # Only the ranks need samples.
        ranks = [_rank(relation, k, truth[name]) for k, name in enumerate(self.relation.names)] if truth else []
        further: list[float] = []
        if self.cosmology_form:
            *further, rank = self._omega_m(sample, self.cosmology_form, seed, truth["Omega_m0"] if truth else 0.0)
            ranks += [rank] if truth else []
        return np.array([*self.numbers(relation.mean, relation.covariance, len(sample.used), further), *ranks])

    def numbers(self, mean: Floats, covariance: Floats, count: Any, further: Sequence[float] = ()) -> list[Any]:
        """The `columns` before the ranks. With a last axis on the relation's mean and covariance, of many repeats."""
        places = range(len(mean))
        estimates = [each for k in places for each in (mean[k], np.sqrt(covariance[k, k]))]
        pairs = [covariance[pair] for pair in itertools.combinations(places, 2)]
        return [*estimates, *further, *pairs, *[count] * len(self.counts)]

    def faults(self, expansion: Reconstruction, seed: int) -> tuple[str, ...]:
        """What the calibrators give against using any of the rows."""
        faults = list(expansion.passed_on("the reconstruction"))
        if self.cosmology_form and expansion.calibrators:
            fit = fit_likelihoods(Data(probes=expansion.calibrators), _FLAT, SAMPLING, seed)
            faults += [f"in flat ΛCDM, {fault}" for fault in fit.faults]
        return tuple(faults)

    def calibrated(self, sample: Sample, seed: int, size: int) -> Samples:
        """The posterior of the relation, as `calibrate` gives it."""
        design = Design.of(self.relation.form, sample.used, sample.draws.mean)
        self._require_same_terms(design)
        if not all(population.is_measured for population in design.populations):
            raise UnsoundFit("a covariate varies no more than its errors explain, so its slope is not measured")
        size = size if design.has_quadrature else max(size, self.least_size)
        found = pool(design, sample.draws, Sampling(seed, effective_size=size))
        if not found.converged:
            raise UnsoundFit("the calibration did not converge")
        if design.relation.groups == self.relation.groups:
            return found
        change = self._to_first_group(design.relation)
        return Samples(
            samples=found.samples @ change.T,
            mean=change @ found.mean,
            covariance=change @ found.covariance @ change.T,
            effective_size=found.effective_size,
            converged=True,
        )

    def _require_same_terms(self, design: Design) -> None:
        ours = self.relation
        theirs = design.relation
        if (theirs.y_power, theirs.x_powers, theirs.slopes) != (ours.y_power, ours.x_powers, ours.slopes):
            raise InputError(f"this sample's {design.noun} are another kind of candle than those given")
        if odd := sorted(set(ours.groups) ^ set(theirs.groups)):
            state = "lacks" if odd[0] in ours.groups else "adds"
            raise InputError(f"this sample {state} the group {ours.form.groups} = {odd[0]}, so its offsets are others")

    def _to_first_group(self, theirs: Relation) -> Floats:
        """A sample counts its offsets from its own largest group. This matrix counts them from the table's."""
        rows = dict(zip(theirs.names, np.eye(len(theirs.names)), strict=True))
        rows[f"offset_{theirs.groups[0]}"] = np.zeros(len(theirs.names))
        first = rows[f"offset_{self.relation.groups[0]}"]
        rows |= {f"offset_{group}": rows[f"offset_{group}"] - first for group in theirs.groups}
        rows["beta"] = rows["beta"] + first
        return np.array([rows[name] for name in self.relation.names])

    def _omega_m(self, sample: Sample, form: Form, seed: int, truth: float) -> tuple[float, float, float]:
        """Its mean, error and rank in flat ΛCDM, as `fit_cosmology` gives them for the sample's Hubble diagram."""
        candles, expansion = sample.candles, sample.expansion
        if expansion.calibrators:
            likelihood = CandleLikelihood.of(candles, form, trend=self.trend, levelled=False)
            data = Data(probes=expansion.calibrators, candles=(likelihood,))
        else:
            fit = calibrate(candles, expansion, extrapolate=self.extrapolate, seed=seed, **vars(self.relation.form))
            data = Data(candles=(DiagramLikelihood(fit.hubble_diagram(candles, trend=self.trend)),))
        if all(each.is_linear and not each.has_cepheids for each in data.probes):  # Then no scale is fitted.
            table = tabulate(CurveTerms(data, data.z_max), _FLAT)
            mean, variance = table.moments()
            return mean, variance**0.5, table.share_below(truth)
        found = solve(Combined(data, _FLAT), SAMPLING, seed)
        if not (found.best.converged and found.samples.converged):
            raise UnsoundFit("the fit of Omega_m0 did not converge")
        return found.samples.mean[0], found.samples.covariance[0, 0] ** 0.5, _rank(found.samples, 0, truth)


def _rank(posterior: Samples, k: int, truth: float) -> float:
    return np.count_nonzero(posterior.samples[:, k] < truth) / len(posterior.samples)
