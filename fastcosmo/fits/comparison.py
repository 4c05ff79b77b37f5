"""The significance of a cosmological model against a simpler one, from fits to mocks."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from .. import checks
from ..candles.relation.form import FormOptions
from ..checks import Floats
from ..errors import InputError
from ..inference.goodness import chi2_tail
from ..kernels.fits.chi2 import Tables
from ..models.builtin import named_model
from ..models.model import Model, Pairs
from ..models.nesting import embedding
from ..models.prior import allowed_share
from ..models.theory import Constraint, Theory
from ..probes.labels import phrase
from ..progress import progress_bar
from ..records import Provenance
from ..results import Result
from ..tables import cells
from ..tables.table import Table
from .accuracy import check_distances
from .combined import Combined
from .given import Fittable, gather, used
from .goodness import early_faults, judge, on_edges
from .mock_fits import MockFitter
from .mocks import handed_over, mock_tables
from .search import Best, ManyStarts

MOCKS = 10_000

_PILOT, _BLOCK = (8, 64), 2000
_LIMIT_CL = 0.95
# Fits agree to about this, so a Δχ² that is closer than it to the data's is a tie.
_TIE = 1e-4


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ModelComparison(Result):
    """How much better `model`, with `dof` more parameters, fits the data than `null` does.

    The gain can be negative unless the null is `nested` in the model, and only then does Wilks' theorem apply.
    `mock_delta_chi2` is the same gain for mocks drawn from the null's best fit.
    """

    null: str
    model: str
    dof: int
    null_best: dict[str, float]
    best: dict[str, float]
    null_chi2: float
    chi2_min: float
    mock_delta_chi2: Floats
    faults: tuple[str, ...]
    cautions: tuple[str, ...]
    provenance: Provenance
    nested: bool = True

    @property
    def label(self) -> str:
        """The data that were used, as in "supernovae and BAO"."""
        return phrase(used(self.provenance))

    @property
    def delta_chi2(self) -> float:
        gain = self.null_chi2 - self.chi2_min
        return max(gain, 0.0) if self.nested else gain

    @property
    def mocks(self) -> int:
        return len(self.mock_delta_chi2)

    @property
    def exceeding(self) -> int:
        """How many mocks gain at least as much as the data do."""
        return int(np.count_nonzero(self.mock_delta_chi2 >= self.delta_chi2 - _TIE))

    @property
    def is_limit(self) -> bool:
        """Whether no mock is as extreme. `p_value` is then a 95% upper limit, and `sigma` a lower one."""
        return not self.exceeding

    @property
    def p_value(self) -> float:
        """The chance of a gain this large if the null is true. The data count as one more mock."""
        if self.is_limit:
            return 1 - (1 - _LIMIT_CL) ** (1 / self.mocks)
        return (self.exceeding + 1) / (self.mocks + 1)

    @property
    def p_value_error(self) -> float:
        """Its Monte Carlo standard error."""
        return math.sqrt(self.p_value * (1 - self.p_value) / self.mocks)

    @property
    def sigma(self) -> float:
        """The Gaussian deviation whose two tails hold `p_value`."""
        return _sigma(self.p_value)

    @property
    def sigma_error(self) -> float:
        return self.p_value_error / (2 * NormalDist().pdf(self.sigma))

    @property
    def wilks_p_value(self) -> float | None:
        """What Wilks' theorem gives, which holds for Gaussian parameters far from their bounds. None unless nested."""
        return chi2_tail(self.delta_chi2, self.dof) if self.nested else None

    @property
    def wilks_sigma(self) -> float | None:
        if self.wilks_p_value is None:
            return None
        # Beyond the smallest float, the number of parameters hardly matters.
        return _sigma(self.wilks_p_value) if self.wilks_p_value > 1e-300 else math.sqrt(self.delta_chi2)

    def _cautions(self) -> list[str]:
        limit = [f"none of the {self.mocks:,} mocks is as extreme, so p is a 95% limit; more mocks would tighten it"]
        return [*(limit if self.is_limit else []), *self.cautions]

    def summary(self) -> dict[str, Any]:
        names = ["null", "model", "nested", "dof", "null_best", "best", "null_chi2", "chi2_min", "delta_chi2"]
        names += ["mocks", "exceeding", "p_value", "p_value_error", "is_limit", "sigma", "sigma_error"]
        names += ["wilks_p_value", "wilks_sigma"]
        return {name: getattr(self, name) for name in names} | {"data": used(self.provenance)} | super().summary()

    def to_latex(self) -> str:
        """The test as a LaTeX `tabular`."""
        if self.is_limit:
            p_value, sigma = cells.limit("<", self.p_value, self.p_value), cells.limit(">", self.sigma, 0.1)
        else:
            p_value = cells.measurement(self.p_value, self.p_value_error)
            sigma = cells.measurement(self.sigma, self.sigma_error)
        gain = cells.number(self.delta_chi2, ".2f")
        header = [cells.text(self.provenance.tag.strip()), cells.parameter("delta_chi2"), cells.parameter("p_value")]
        rows = [[cells.text(f"{self.mocks:,} mocks"), gain, p_value, sigma]]
        if self.wilks_p_value is not None and self.wilks_sigma is not None:
            wilks = cells.number(self.wilks_p_value), cells.number(self.wilks_sigma, ".2f")
            rows.append([cells.text("Wilks"), gain, *wilks])
        title = f"{self.model} against {self.null}, on the {self.label}"
        return Table([*header, cells.Cell(r"$\sigma$", "σ")], rows, title, self.notes).latex()

    def __repr__(self) -> str:
        if self.is_limit:
            found = f"p < {self.p_value:.2g}, over {self.sigma:.2f}σ"
        else:
            found = f"p = {self.p_value:#.3g} ± {self.p_value_error:#.2g}, {self.sigma:.2f}σ ± {self.sigma_error:.2f}"
        more = f"{abs(self.dof) or 'no'} {'fewer' if self.dof < 0 else 'more'} parameter{'s' * (abs(self.dof) != 1)}"
        title = f"ModelComparison{self.provenance.tag}: {self.model} against {self.null}, on the {self.label}"
        lines = [
            f"Δχ² = {self.delta_chi2:.2f} for {more}",
            f"{self.mocks:,} mocks: {found}",
            f"Wilks' theorem: p = {self.wilks_p_value:#.3g}, {self.wilks_sigma:.2f}σ"
            if self.nested
            else "Wilks' theorem does not apply, since the null is not a special case of the model",
        ]
        return self._printed(title, lines)


class _Side(NamedTuple):
    """A model as it is fitted: by its own likelihood, or by a wider model's with some parameters `held` at values."""

    combined: Combined
    held: dict[str, float]

    def start_from(self, other: "_Side", points: Floats) -> Floats:
        """Rows of this side's parameters, as near as can be to the other's points."""
        starts = np.tile(self.combined.start, (len(points), 1))
        for k, name in enumerate(self.combined.names):
            if name in other.combined.names:
                starts[:, k] = np.clip(points[:, other.combined.names.index(name)], *self.combined.box[:, k])
        return starts

    def best(self, start: Floats) -> Best:
        start = np.array([self.held.get(*each) for each in zip(self.combined.names, start, strict=True)])
        return ManyStarts(self.combined, start, self.held).best()


@checks.keywords(FormOptions)
def compare_models(
    *data: Fittable,
    null: str | Model = "lcdm",
    model: str | Model | None = None,
    curved: bool = False,
    mocks: int = MOCKS,
    bounds: Pairs | None = None,
    priors: Pairs | None = None,
    fixed: Mapping[str, float] | None = None,
    constraint: Constraint = None,
    trend: bool | None = None,
    two_sided: bool = True,
    seed: int | None = None,
    progress: bool = False,
    **form: Any,
) -> ModelComparison:
    """Test `model`, flat or `curved`, against the flat model `null`, by fitting both to mocks of the null's best fit.

    `model` is by default "w0wacdm", or the null's own if `curved`. The other options are those of `fit_cosmology`, and
    the null takes those that name its own parameters.
    """
    default = named_model(null, "null") if checks.flag("curved", curved) else "w0wacdm"
    theory = Theory.checked(default if model is None else model, curved, bounds, priors, fixed, constraint)
    mocks = checks.count("mocks", mocks, low=10, high=10**8)
    seed = checks.seed(seed)
    given = gather("compare_models", data, theory, trend, two_sided, form)
    tested = _Side(Combined(given, theory), {})
    theory = tested.combined.theory
    simple = theory.beside(null)
    assumed = _null_side(simple, tested.combined)

    truth = assumed.best(assumed.combined.start)
    best = tested.best(tested.start_from(assumed, truth.point[None])[0])
    verdict = judge(tested.combined, best)
    faults = [*verdict.faults]
    cautions = [*verdict.cautions, *on_edges(tested.combined, best), *given.cautions]
    faults += [fault for fault in early_faults(assumed.combined, truth.point[None]) if fault not in faults]
    if not assumed.held:
        faults += check_distances(assumed.combined, truth)
        cautions += assumed.combined.integrator.cautions
    if not truth.converged:
        faults.append(f"the fit of {simple.title} did not converge")

    gains, failures = _mock_gains(assumed, tested, truth, mocks, np.random.default_rng(seed), progress)
    if failures > 0.001 * mocks:
        (faults if failures > 0.02 * mocks else cautions).append(f"the fits of {failures:,} mocks did not converge")
    if given.candles and not _is_quadratic(tested.combined, truth, best):
        cautions.append("the mocks take the candles' likelihood as Gaussian, which is rough here, and so p is too")

    null_values = assumed.combined.values(truth.point)
    return ModelComparison(
        null=simple.title,
        model=theory.title,
        nested=bool(assumed.held),
        dof=len(theory.names) - len(simple.names),
        null_best={name: value for name, value in null_values.items() if name in simple.parameters},
        best=tested.combined.values(best.point),
        null_chi2=truth.chi2,
        chi2_min=best.chi2,
        mock_delta_chi2=gains,
        faults=tuple(faults),
        cautions=tuple(cautions),
        provenance=given.provenance(theory.settings | {"null": simple.model.name, "mocks": mocks}, seed),
    )


def _null_side(simple: Theory, combined: Combined) -> _Side:
    """The null as a special case of the tested theory if it is one, and else on its own."""
    theory, z_max = combined.theory, combined.curves.grid.z_max
    held = embedding(simple, theory, z_max)
    if held == {} or (held is None and embedding(theory, simple, z_max) is not None):
        raise InputError(
            f"{theory.title} adds no parameter to the null, {simple.title}; choose a wider model or curved=True"
        )
    outside = [
        name for name, value in (held or {}).items() if not theory.range(name)[0] <= value <= theory.range(name)[1]
    ]
    for name in {*outside} & {*theory.bounds}:
        low, high = theory.range(name)
        raise InputError(f"bounds[{name!r}] = ({low:g}, {high:g}) leaves out the null's {(held or {})[name]:g}")
    if held and not outside and _is_allowed(combined, held):
        return _Side(combined, held)
    for name in {*theory.priors, *combined.data.measured} - {*simple.parameters}:
        raise InputError(
            f"a prior counts as a measurement of {name}, which {simple.title} does not predict; leave it out, "
            "or compare the two fits' evidences"
        )
    return _Side(Combined(combined.data, simple), {})


def _is_allowed(combined: Combined, held: dict[str, float]) -> bool:
    """Whether the constraints leave the null any room."""
    theory = combined.theory
    held_there = replace(theory, fixed={**theory.fixed, **held}, priors={})
    return not theory.constraints or allowed_share(held_there, combined.integrator)[0] > 1e-3


def _mock_gains(
    null: _Side, tested: _Side, truth: Best, mocks: int, rng: np.random.Generator, progress: bool
) -> tuple[Floats, int]:
    """Each mock's Δχ², and the number whose fits did not converge."""

    def draw(count: int) -> tuple[Tables, Tables]:
        tables = mock_tables(null.combined, truth, count, rng)
        return tables, handed_over(tables, null.combined, tested.combined)

    own, other = draw(int(np.clip(mocks // 16, *_PILOT)))
    simple = MockFitter(null.combined, truth.point, null.held, own)
    full = MockFitter(tested.combined, tested.start_from(null, truth.point[None])[0], (), other)
    gains, failures = np.empty(mocks), 0
    with progress_bar(progress, "mocks", mocks, " mocks") as advance:
        for start, stop in pairwise([*range(0, mocks, _BLOCK), mocks]):
            own, other = draw(stop - start)
            points, null_chi2, null_converged = simple.fit(own, np.tile(truth.point, (stop - start, 1)))
            _, chi2, converged = full.fit(other, tested.start_from(null, points))
            gains[start:stop] = np.maximum(null_chi2 - chi2, 0) if null.held else null_chi2 - chi2
            failures += int(np.count_nonzero(~(null_converged & converged)))
            advance(stop - start)
    return gains, failures


def _is_quadratic(combined: Combined, truth: Best, best: Best) -> bool:
    """Whether the expansion about the null, which the mocks use, gives the data's own Δχ²."""
    expanded = combined.evaluate(combined.tables(truth.quadratic), best.point[None]).chi2[0]
    return bool(abs(expanded - best.chi2) < 0.05 * max(abs(truth.chi2 - best.chi2), 2))


def _sigma(p_value: float) -> float:
    return abs(NormalDist().inv_cdf(p_value / 2))
