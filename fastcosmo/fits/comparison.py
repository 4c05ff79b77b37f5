"""The significance of a cosmological model against a simpler one, from fits to mocks."""

import math
from dataclasses import dataclass
from itertools import pairwise
from statistics import NormalDist
from typing import Any

import numpy as np

from .. import checks
from ..checks import Floats
from ..errors import InputError
from ..inference.goodness import chi2_tail
from ..probes.labels import phrase
from ..progress import progress_bar
from ..records import Provenance, Record
from ..tables import cells
from ..tables.table import Table
from .combined import Combined
from .given import Fittable, gather, used
from .goodness import judge, on_edges
from .mocks import MockFitter, mock_tables
from .models import MODELS, STANDARD, CosmologicalModel, Pairs
from .search import Best, ManyStarts

MOCKS = 10_000

_PILOT, _BLOCK = (8, 64), 2000
_LIMIT_CL = 0.95
# Fits agree to about this, so a Δχ² that is closer than it to the data's is a tie.
_TIE = 1e-4


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ModelComparison(Record):
    """How much better `model`, with `dof` more parameters, fits the data than `null` does.

    `mock_delta_chi2` is the same gain for mocks drawn from the null's best fit. `faults` are reasons not to use the
    result, and `cautions` are things to know before quoting it.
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

    @property
    def label(self) -> str:
        """The data that were used, as in "supernovae and BAO"."""
        return phrase(used(self.provenance))

    @property
    def delta_chi2(self) -> float:
        return max(self.null_chi2 - self.chi2_min, 0.0)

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
    def wilks_p_value(self) -> float:
        """What Wilks' theorem gives, which holds for Gaussian parameters far from their bounds."""
        return chi2_tail(self.delta_chi2, self.dof)

    @property
    def wilks_sigma(self) -> float:
        # Beyond the smallest float, the number of parameters hardly matters.
        return _sigma(self.wilks_p_value) if self.wilks_p_value > 1e-300 else math.sqrt(self.delta_chi2)

    @property
    def valid(self) -> bool:
        return not self.faults

    @property
    def notes(self) -> list[str]:
        limit = [f"none of the {self.mocks:,} mocks is as extreme, so p is a 95% limit; more mocks would tighten it"]
        return [*self.faults, *(limit if self.is_limit else []), *self.cautions]

    def summary(self) -> dict[str, Any]:
        """The significance and how far to trust it, as plain values for JSON."""
        names = ["null", "model", "dof", "null_best", "best", "null_chi2", "chi2_min", "delta_chi2"]
        names += ["mocks", "exceeding", "p_value", "p_value_error", "is_limit", "sigma", "sigma_error"]
        names += ["wilks_p_value", "wilks_sigma"]
        origin = {"data": used(self.provenance), "simulated": self.provenance.simulated}
        return {name: getattr(self, name) for name in [*names, "valid", "notes"]} | origin

    def to_latex(self) -> str:
        """The test as a LaTeX `tabular`."""
        if self.is_limit:
            p_value, sigma = cells.limit("<", self.p_value, self.p_value), cells.limit(">", self.sigma, 0.1)
        else:
            p_value = cells.measurement(self.p_value, self.p_value_error)
            sigma = cells.measurement(self.sigma, self.sigma_error)
        gain = cells.number(self.delta_chi2, ".2f")
        header = [cells.text(self.provenance.tag.strip()), cells.parameter("delta_chi2"), cells.parameter("p_value")]
        rows = [
            [cells.text(f"{self.mocks:,} mocks"), gain, p_value, sigma],
            [cells.text("Wilks"), gain, cells.number(self.wilks_p_value), cells.number(self.wilks_sigma, ".2f")],
        ]
        title = f"{self.model} against {self.null}, on the {self.label}"
        return Table([*header, cells.Cell(r"$\sigma$", "σ")], rows, title, self.notes).latex()

    def __repr__(self) -> str:
        state = "" if self.valid else ", NOT VALID"
        if self.is_limit:
            found = f"p < {self.p_value:.2g}, over {self.sigma:.2f}σ"
        else:
            found = f"p = {self.p_value:#.3g} ± {self.p_value_error:#.2g}, {self.sigma:.2f}σ ± {self.sigma_error:.2f}"
        lines = [
            f"ModelComparison{self.provenance.tag}: {self.model} against {self.null}, on the {self.label}{state}",
            f"Δχ² = {self.delta_chi2:.2f} for {self.dof} more parameter{'s' * (self.dof > 1)}",
            f"{self.mocks:,} mocks: {found}",
            f"Wilks' theorem: p = {self.wilks_p_value:#.3g}, {self.wilks_sigma:.2f}σ",
        ]
        return "\n  ".join([*lines, *self.notes])


def compare_models(
    *data: Fittable,
    null: str = "lcdm",
    model: str | None = None,
    curved: bool = False,
    mocks: int = MOCKS,
    bounds: Pairs | None = None,
    priors: Pairs | None = None,
    trend: bool | None = None,
    two_sided: bool = True,
    seed: int | None = None,
    progress: bool = False,
    **form: Any,
) -> ModelComparison:
    """Test `model`, flat or `curved`, against the flat model `null`, by fitting both to mocks of the null's best fit.

    `model` is by default "w0wacdm", or the null's own if `curved`. The other options are those of `fit_cosmology`.
    """
    simple = CosmologicalModel.checked(checks.choice("null", str(null).lower(), MODELS), False, None, None)
    default = simple.name if checks.flag("curved", curved) else "w0wacdm"
    full = CosmologicalModel.checked(model or default, curved, bounds, priors, two_sided)
    extra = _extra_names(simple, full)
    mocks, seed = checks.count("mocks", mocks, low=10, high=10**8), checks.seed(seed)
    given = gather("compare_models", data, full, trend, form)
    combined = Combined(given, full)

    start = combined.start.copy()
    for name in extra:
        start[combined.names.index(name)] = STANDARD[name]
    truth = ManyStarts(combined, start, extra).best()
    best = ManyStarts(combined, truth.point).best()
    gains, failures = _mock_gains(combined, truth, extra, mocks, np.random.default_rng(seed), progress)

    verdict = judge(combined, best)
    faults, cautions = list(verdict.faults), [*verdict.cautions, *on_edges(combined, best), *filter(None, [given.note])]
    if not truth.converged:
        faults.append(f"the fit of {simple.title} did not converge")
    if failures > 0.001 * mocks:
        (faults if failures > 0.02 * mocks else cautions).append(f"the fits of {failures:,} mocks did not converge")
    if given.candles and not _is_quadratic(combined, truth, best):
        cautions.append("the mocks take the candles' likelihood as Gaussian, which is rough here, and so p is too")

    return ModelComparison(
        null=simple.title,
        model=full.title,
        dof=len(extra),
        null_best={name: value for name, value in combined.values(truth.point).items() if name not in extra},
        best=combined.values(best.point),
        null_chi2=truth.chi2,
        chi2_min=best.chi2,
        mock_delta_chi2=gains,
        faults=tuple(faults),
        cautions=tuple(cautions),
        provenance=given.provenance(full.settings | {"null": simple.name, "mocks": mocks}, seed),
    )


def _extra_names(simple: CosmologicalModel, full: CosmologicalModel) -> tuple[str, ...]:
    if not {*simple.names} < {*full.names}:
        raise InputError(
            f"{full.title} adds no parameter to the null, {simple.title}; choose a wider model or curved=True"
        )
    extra = tuple(name for name in full.names if name not in simple.names)
    for name in extra:
        low, high = full.range(name)
        if not low <= STANDARD[name] <= high:
            raise InputError(f"bounds[{name!r}] = ({low:g}, {high:g}) leaves out the null's {STANDARD[name]:g}")
    return extra


def _mock_gains(
    combined: Combined, truth: Best, extra: tuple[str, ...], mocks: int, rng: np.random.Generator, progress: bool
) -> tuple[Floats, int]:
    """Each mock's Δχ², and the number whose fits did not converge."""
    pilot = mock_tables(combined, truth, int(np.clip(mocks // 16, *_PILOT)), rng)
    simple, full = MockFitter(combined, truth.point, extra, pilot), MockFitter(combined, truth.point, (), pilot)
    gains, failures = np.empty(mocks), 0
    edges = [*range(0, mocks - 1, _BLOCK), mocks]  # No block has only one mock, which would be taken for real data.
    with progress_bar(progress, "mocks", mocks, " mocks") as advance:
        for start, stop in pairwise(edges):
            tables = mock_tables(combined, truth, stop - start, rng)
            points, null_chi2, null_converged = simple.fit(tables, np.tile(truth.point, (stop - start, 1)))
            _, chi2, converged = full.fit(tables, points)
            gains[start:stop] = np.maximum(null_chi2 - chi2, 0)
            failures += int(np.count_nonzero(~(null_converged & converged)))
            advance(stop - start)
    return gains, failures


def _is_quadratic(combined: Combined, truth: Best, best: Best) -> bool:
    """Whether the expansion about the null, which the mocks use, gives the data's own Δχ²."""
    expanded = combined.evaluate(combined.tables(truth.quadratic), best.point[None]).chi2[0]
    return bool(abs(expanded - best.chi2) < 0.05 * max(truth.chi2 - best.chi2, 2))


def _sigma(p_value: float) -> float:
    return abs(NormalDist().inv_cdf(p_value / 2))
