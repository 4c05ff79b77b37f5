"""The sample of each repeat, and what all the repeats of a run share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ... import checks
from ...candles.diagram import counts
from ...candles.engines.distance_draws import origin, pair
from ...candles.engines.resampled import Resampler
from ...candles.relation.form import Form, check_form
from ...candles.relation.parameters import Relation
from ...catalogs import Candles
from ...checks import Floats, Indices
from ...errors import InputError
from ...expansion.options import ReconstructionOptions
from ...expansion.reconstruction import Reconstruction, reconstruct
from ...probes.probe import Probe
from .analysis import Analysis, Sample
from .mocks import Mocks
from .rows import Plan

SCHEMES = ("bootstrap", "jackknife", "mocks")
Picker = Callable[[Any, int, np.random.Generator], Candles]
Calibrators = Reconstruction | Probe | Sequence[Probe]

# For each candle. The jackknife multiplies a sampler's noise by √N, which then adds at most 5% to its error.
_JACKKNIFE_SAMPLES = 10
_BATCH_VALUES = 40_000  # Candles and draws, each of which takes about half a microsecond for each linear term.


@dataclass(frozen=True, eq=False)
class Job:
    """Everything that a worker needs to compute any row. `data` is the sample as it was given."""

    data: Sample
    scheme: str | Picker | Mocks
    analysis: Analysis
    seed: int

    @property
    def truth(self) -> dict[str, float] | None:
        return self.scheme.truth if isinstance(self.scheme, Mocks) else None

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return self.analysis.columns(ranked=self.truth is not None)

    def row(self, k: int) -> Floats:
        """Repeat k, in the order of `columns`. It depends on the seed and on k alone."""
        return self.analysis.row(*self.sample(k), self.truth)

    @property
    def batch(self) -> int:
        """How many repeats `rows` takes at once: some 20 ms of them. It is 0 if `row` is the only way."""
        values = (len(self.data.candles) + self.data.draws.count) * (len(self.analysis.relation.linear) - 1)
        return min(_BATCH_VALUES // values + 1, 16) if self._resampler else 0

    def rows(self, repeats: Sequence[int]) -> Floats:
        """[column, repeat], with a NaN in any that is left to `row`."""
        assert self._resampler
        means, covariances, counts = self._resampler.moments(np.array([self._selection(k) for k in repeats]))
        return np.array(self.analysis.numbers(means.T, covariances.transpose(1, 2, 0), counts))

    def sample(self, k: int) -> tuple[Sample, int]:
        """The data of repeat k, and the seed of its fits."""
        if isinstance(self.scheme, Mocks):
            rng = self._rng(k)
            return self.scheme.observe(rng), int(rng.integers(2**63))
        # Resampled rows may differ by far less than their errors, so a sampler's noise should be the same in all.
        if callable(self.scheme):
            return self._of(self.scheme(self.data.candles, k, self._rng(k))), self.seed
        return self._resampled(self._selection(k)), self.seed

    def _rng(self, k: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(k,)))

    def _selection(self, k: int) -> Indices:
        count = len(self.data.candles)
        if self.scheme == "bootstrap":
            return self._rng(k).integers(count, size=count)
        return np.delete(np.arange(count, dtype=np.int64), k)

    def _of(self, candles: object) -> Sample:
        if not isinstance(candles, Candles):
            raise InputError(f"the scheme returned {type(candles).__name__}, not a catalogue of candles")
        check_form(self.analysis.relation.form, candles)
        return Sample(candles, self.data.expansion, *pair(candles, self.data.expansion, self.analysis.extrapolate))

    def _resampled(self, rows: Indices) -> Sample:
        """These rows of the candles, whose distances are already at hand."""
        candles, expansion, used, draws = self.data
        places = self._places[rows]
        places = places[places >= 0]
        used = used[places]
        is_read = self.analysis.cosmology_form and len(places) < len(rows)
        return Sample(candles[rows] if is_read else used, expansion, used, draws.take(places))

    @cached_property
    def _places(self) -> Indices:
        """Each candle's row among those that are calibrated on, or −1."""
        is_used = self.data.candles.z <= self.data.used.z.max()
        return np.where(is_used, np.cumsum(is_used, dtype=np.int64) - 1, -1)

    @cached_property
    def _resampler(self) -> Resampler | None:
        if not isinstance(self.scheme, str) or self.analysis.cosmology_form:
            return None
        return Resampler.of(self.analysis.relation, self.data.used, self.data.draws, self._places)


def prepare(
    candles: Candles,
    calibrators: Calibrators,
    scheme: str | Picker,
    form: Form,
    options: ReconstructionOptions,
    *,
    seed: int,
    extrapolate: bool = False,
    omega_m: bool = False,
    trend: bool = True,
) -> tuple[Job, Plan]:
    """Do once what all repeats share, and say what the run is."""
    name = "function" if callable(scheme) else checks.choice("scheme", scheme, SCHEMES)
    trend = checks.flag("trend", trend)
    expansion = _reconstructed(calibrators, options, seed)
    if name != "function":
        candles = _with_columns_of(form, candles)
    data = Sample(candles, expansion, *pair(candles, expansion, extrapolate))
    relation = Relation.of(form, data.used, data.draws.mean)
    analysis = Analysis(
        relation=relation,
        cosmology_form=form if omega_m else None,
        trend=trend,
        extrapolate=extrapolate,
        counts=tuple(counts(candles)),
        least_size=_JACKKNIFE_SAMPLES * len(data.used) if name == "jackknife" else 0,
    )
    job = Job(data, Mocks.like(data, analysis, seed) if name == "mocks" else scheme, analysis, seed)

    settings = {"scheme": name, **vars(form), **expansion.options.settings, "extrapolate": extrapolate}
    settings |= {"omega_m": omega_m} | ({"trend": bool(trend)} if omega_m else {})
    provenance = origin(candles, form, expansion, settings, seed)
    if expansion is not calibrators:
        # It follows from the seed, and its last bits may depend on the BLAS, so it is not an input.
        del provenance.inputs["expansion"]
    plan = Plan(
        scheme=name,
        parameters=analysis.parameters,
        columns=job.columns,
        truth=job.truth,
        limit=len(candles) if name == "jackknife" else None,
        provenance=replace(provenance, simulated=provenance.simulated or name == "mocks"),
        noun=candles.noun,
        calibrators=expansion.label,
        has_trend=bool(omega_m and (trend or form.trend_terms)),
        faults=analysis.faults(expansion, seed),  # Of mocks too, whose truth rests on these calibrators.
    )
    return job, plan


def _with_columns_of(form: Form, candles: Candles) -> Candles:
    """Without the columns of `extra` that the form does not read, which each repeat would copy for nothing."""
    names = filter(None, (*form.covariates, form.groups, form.limit_column))
    return replace(candles, extra={name: candles.column(name) for name in names})


def _reconstructed(calibrators: Calibrators, options: ReconstructionOptions, seed: int) -> Reconstruction:
    """A given reconstruction is used as it is, with its own number of draws."""
    if isinstance(calibrators, Reconstruction):
        for name, value in vars(options).items():
            own = getattr(calibrators.options, name)
            if name != "draws" and value not in (own, getattr(ReconstructionOptions, name)):
                raise InputError(f"this reconstruction was made with {name} = {own!r}; for {value!r}, give its probes")
        return calibrators
    probes = calibrators if isinstance(calibrators, list | tuple) else [calibrators]
    if not probes or not all(isinstance(each, Probe) for each in probes):
        kinds = ", ".join(type(each).__name__ for each in probes) or "nothing"
        raise InputError(f"repeats are calibrated on one Reconstruction, or on one or more probes, not on {kinds}")
    return reconstruct(*probes, seed=seed, **vars(options))
