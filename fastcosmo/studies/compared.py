"""Fits of several models to several samples, each beside the null's fit to the same sample."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .. import checks
from ..checks import Floats
from ..errors import InputError
from ..fits.combined import Combined
from ..fits.given import Data
from ..fits.posterior import fit_likelihoods
from ..fits.refits import ROUGH_CANDLES, Side, is_quadratic, leaves_room, mock_gains
from ..fits.result import CosmologyFit
from ..fits.significance import MockTest, count_reaching, enough_mocks, unconverged, wilks_sigma
from ..fits.solution import FitSampling
from ..kernels.pool import run_chunks
from ..models.integrator import LATE
from ..models.nesting import embedding
from ..models.theory import Theory
from ..progress import Advance, progress_bar
from ..records import Provenance, Record
from .parts import choices, within_reach

Sample = Callable[[Theory], Data]
"""It gives the likelihoods that a theory is to be fitted to."""

# A fit takes about this long, so that each is a chunk of its own.
_FIT_SECONDS = 0.1
# What the data or a user's function can cause. Any other error is ours, and ends the study.
_FAILURES = (InputError, ArithmeticError, np.linalg.LinAlgError)


@dataclass(frozen=True, repr=False)
class Significance(MockTest, Record):
    """Of so many `mocks` of the null, those `exceeding` favour a model at least as much as the data do."""

    mocks: int = field()
    exceeding: int = field()

    def summary(self) -> dict[str, Any]:
        return self._test_summary()

    def __repr__(self) -> str:
        return self._test_line()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ComparedFit(Record):
    """The `fit` of the model `title` to the sample named `data`, or None if it failed. `model` is its key in a study.

    `delta_chi2`, `delta_aic` and `log_bayes_factor` are against the null, and above 0 if they favour the model. It has
    `dof` more parameters. Wilks' theorem applies if the null is `nested` in it, and `significance` is from mocks.
    """

    data: str
    model: str
    title: str
    fit: CosmologyFit | None = None
    delta_chi2: float | None = None
    delta_aic: float | None = None
    log_bayes_factor: float | None = None
    dof: int | None = None
    nested: bool = False
    significance: Significance | None = None
    faults: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()

    @property
    def status(self) -> str:
        """It is "ok", "not valid" or "failed"."""
        if self.fit is None:
            return "failed"
        return "ok" if self.fit.valid and not self.faults else "not valid"

    @property
    def notes(self) -> list[str]:
        """Why it failed or is not valid, and what to know before quoting it."""
        return [*self.faults, *(self.fit.notes if self.fit else ()), *self.cautions]

    @property
    def wilks_sigma(self) -> float | None:
        if not self.nested or self.delta_chi2 is None or self.dof is None:
            return None
        return wilks_sigma(self.delta_chi2, self.dof)

    @property
    def sigma(self) -> float | None:
        """From the mocks if there are any, and else by Wilks' theorem if that applies."""
        return self.significance.sigma if self.significance else self.wilks_sigma

    @property
    def is_limit(self) -> bool:
        """Whether no mock is as extreme as the data, so that `sigma` is a lower limit."""
        return bool(self.significance and self.significance.is_limit)

    def __repr__(self) -> str:
        gain = "" if self.delta_chi2 is None else f", Δχ² = {self.delta_chi2:z.2f}"
        return f"{self.title} on {self.data}: {self.status}{gain}"


@dataclass(frozen=True)
class BestOfModels(Record):
    """On the sample `data`, the `model` of least p among those `tried`, and its `significance` as the best of them."""

    data: str
    model: str
    tried: int
    significance: Significance


@dataclass(frozen=True)
class Study:
    """The `samples` and the `theories` by their keys, and how to fit them. Every fit takes the same `seed`."""

    samples: Mapping[str, Sample]
    theories: Mapping[str, Theory]
    null: Theory
    sampling: FitSampling
    mocks: int
    seed: int

    def run(self, progress: bool) -> tuple[list[ComparedFit], list[BestOfModels]]:
        """A row for each model and sample, by model, and with mocks the best of the models on each sample."""
        rivals = [model for model, theory in self.theories.items() if not _are_alike(theory, self.null)]
        # The null's key is "", which no model can have.
        theories = {"": self.null} | {model: self.theories[model] for model in rivals}
        cells = [(data, model) for model in theories for data in self.samples]
        rows: dict[tuple[str, str], ComparedFit] = {}

        def fit_each(start: int, stop: int) -> None:
            for data, model in cells[start:stop]:
                rows[data, model] = self._fitted(data, model, theories[model])

        with progress_bar(progress, "fits", len(cells), " fits") as advance:
            run_chunks(fit_each, len(cells), _FIT_SECONDS, advance, in_turns=True)
        bests = []
        with progress_bar(progress and self.mocks > 0, "mocks", self.mocks * len(self.samples), " mocks") as advance:
            for data in self.samples:
                compared, best = self._compared(rows[data, ""], [rows[data, model] for model in rivals], advance)
                rows |= {(data, row.model): row for row in compared}
                bests += best
        found = [
            rows[data, model] if model in rivals else _as_null(rows[data, ""], model)
            for model in self.theories
            for data in self.samples
        ]
        return found, bests

    def provenance(self, rows: Sequence[ComparedFit]) -> Provenance:
        origins = {row.data: row.fit.provenance for row in rows if row.fit}
        inputs = {f"{data}: {name}": sha for data, each in origins.items() for name, sha in each.inputs.items()}
        settings = {"models": {model: theory.settings for model, theory in self.theories.items()}}
        return Provenance(
            inputs,
            settings | {"null": self.null.settings, "mocks": self.mocks} | self.sampling.settings,
            self.seed,
            any(each.simulated for each in origins.values()),
            notes=tuple(dict.fromkeys(note for each in origins.values() for note in each.notes)),
        )

    def _fitted(self, data: str, model: str, theory: Theory) -> ComparedFit:
        row = ComparedFit(data=data, model=model, title=theory.title)
        try:
            given = self.samples[data](theory)
            taken = within_reach(theory, given)
            fit = fit_likelihoods(given, taken, self.sampling, self.seed)
        except _FAILURES as error:
            return replace(row, faults=(f"the fit failed: {error}",))
        idle = sorted(choices(theory) - choices(taken))
        cautions = [f"these data say nothing of {name}, so what was chosen for it is left out" for name in idle]
        return replace(row, fit=fit, cautions=tuple(cautions))

    def _compared(
        self, null: ComparedFit, rows: list[ComparedFit], advance: Advance
    ) -> tuple[list[ComparedFit], list[BestOfModels]]:
        """The rows of one sample that could be fitted, with their gains over the null."""
        rows = [row for row in rows if row.fit]
        if null.fit is None or not rows:
            return [_noting(row, cautions=[f"{null.title} could not be fitted for comparison"]) for row in rows], []
        given = self.samples[null.data](self.null)
        # The mocks pass from one model to the next, so all need the grid of the one that reaches furthest.
        z_max = LATE if any(each.has_radiation for each in (self.null, *self.theories.values())) else 0.0
        assumed = Side(Combined(given, within_reach(self.null, given), z_max=z_max), {})
        compared, sides = [], {}
        for row in rows:
            try:
                combined = Combined(given, within_reach(self.theories[row.model], given), z_max=z_max)
                compared.append(_against(row, null.fit, _is_nested(assumed.combined.theory, combined)))
                sides[row.model] = Side(combined, {})
            except _FAILURES as error:
                compared.append(_noting(row, faults=[str(error)]))
        if not (self.mocks and sides):
            return compared, []
        tested = [row for row in compared if row.model in sides]
        others = [row for row in compared if row.model not in sides]
        try:
            tested, bests = self._tested(assumed, tested, list(sides.values()), advance)
        except _FAILURES as error:
            return [*others, *(_noting(row, faults=[f"the mocks failed: {error}"]) for row in tested)], []
        return [*others, *tested], bests

    def _tested(
        self, null: Side, rows: list[ComparedFit], sides: list[Side], advance: Advance
    ) -> tuple[list[ComparedFit], list[BestOfModels]]:
        """Every model is fitted to the same mocks, since the best of them depends on how alike they are."""
        truth = null.best(null.combined.start)
        gains, failures = mock_gains(null, sides, truth, self.mocks, np.random.default_rng(self.seed), advance)
        observed = np.array([row.delta_chi2 for row in rows], dtype=np.float64)
        tested = []
        for k, (row, side) in enumerate(zip(rows, sides, strict=True)):
            faults, cautions = unconverged(failures[k], self.mocks)
            if side.combined.data.candles and not is_quadratic(side.combined, truth, side.best_near(null, truth)):
                cautions.append(ROUGH_CANDLES)
            significance = Significance(self.mocks, int(count_reaching(gains[k], observed[k])))
            tested.append(_noting(replace(row, significance=significance), faults, cautions))
        if len(rows) < 2:
            return tested, []
        winner, significance = best_of(gains, observed)
        return tested, [BestOfModels(rows[0].data, rows[winner].model, len(rows), significance)]


def checked_mocks(mocks: object) -> int:
    """None at all, or enough to rank the data among."""
    return checks.count("mocks", mocks, low=0) and enough_mocks(mocks)


def best_of(gains: Floats, observed: Floats) -> tuple[int, Significance]:
    """The model whose `observed` Δχ² ranks highest among its own gains[model, mock], and how often any ranks as high.

    Ranks, and not Δχ², are compared, so that a model with more parameters has no advantage.
    """
    highest = np.full(gains.shape[1] + 1, gains.shape[1] + 1)
    own_ranks = []
    for mocked, seen in zip(gains, observed, strict=True):
        together = np.append(mocked, seen)
        ranks = count_reaching(together, together)
        highest = np.minimum(highest, ranks)
        own_ranks.append(ranks[-1])
    margins = (observed - gains.mean(axis=1)) / np.maximum(gains.std(axis=1), 1e-300)  # They only break ties.
    winner = int(np.lexsort([-margins, own_ranks])[0])
    return winner, Significance(gains.shape[1], int(np.count_nonzero(highest[:-1] <= highest[-1])))


def _are_alike(theory: Theory, null: Theory) -> bool:
    return theory.model is null.model and theory.settings == null.settings


def _as_null(row: ComparedFit, model: str) -> ComparedFit:
    if row.fit is None:
        return replace(row, model=model)
    return replace(row, model=model, delta_chi2=0.0, delta_aic=0.0, log_bayes_factor=0.0, dof=0)


def _is_nested(null: Theory, combined: Combined) -> bool:
    """A prior on one of the model's own parameters adds to its χ² alone, and then Wilks' theorem fails."""
    theory = combined.theory
    if theory.priors != null.priors:
        return False
    inner = replace(null, constraints=theory.beside(null.model).constraints)
    held = embedding(inner, theory, combined.curves.grid.z_max)
    return bool(held and leaves_room(inner, combined, held))


def _against(row: ComparedFit, null: CosmologyFit, is_nested: bool) -> ComparedFit:
    def gain(name: str) -> Any:
        own, other = getattr(row.fit, name), getattr(null, name)
        return None if own is None or other is None else other - own

    evidence = gain("log_evidence")
    compared = replace(
        row,
        delta_chi2=max(gain("chi2_min"), 0.0) if is_nested else gain("chi2_min"),
        delta_aic=gain("aic"),
        log_bayes_factor=None if evidence is None else -evidence,
        dof=-gain("n_parameters"),
        nested=is_nested,
    )
    return compared if null.valid else _noting(compared, cautions=[f"the fit of {null.model} beside it is not valid"])


def _noting(row: ComparedFit, faults: Sequence[str] = (), cautions: Sequence[str] = ()) -> ComparedFit:
    return replace(row, faults=(*row.faults, *faults), cautions=(*row.cautions, *cautions))
