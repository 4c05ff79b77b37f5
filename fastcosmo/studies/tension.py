"""Whether two independent groups of data agree in a model, judged by mocks of their joint best fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import checks
from ..candles.relation.form import FormOptions
from ..checks import Floats
from ..errors import InputError
from ..fits.combined import Combined
from ..fits.given import Data, Fittable
from ..fits.goodness import early_faults
from ..fits.mocks import carried, mock_tables
from ..fits.posterior import fit_likelihoods
from ..fits.refits import ROUGH_CANDLES, Piece, Side, is_quadratic, refit
from ..fits.result import CosmologyFit
from ..fits.search import Best
from ..fits.significance import MOCKS, SIGMA, GainTest, enough_mocks, unconverged, wilks_sigma
from ..fits.solution import FitSampling
from ..inference.chains import EFFECTIVE_SIZE
from ..kernels.fits.chi2 import Quadratic, Tables
from ..models.model import Model, Pairs
from ..models.theory import Constraint, Theory
from ..probes.labels import numbered
from ..progress import Advance, progress_bar
from ..records import Provenance
from ..results import Result
from ..tables import cells
from ..tables.results import validity_tag
from ..tables.table import Table
from .parts import Gatherer, within_reach

if TYPE_CHECKING:
    import pandas

# If the data and nearly all mocks gain less than this apart, the groups measure nothing in common.
_NO_GAIN = 0.01


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Tension(GainTest, Result):
    """How much better two groups of data fit the `model` apart than together: χ²(both) − χ²(first) − χ²(second).

    `first` and `second` are the groups' own fits, and `best` is the joint one, whose mocks gain `mock_delta_chi2`.
    """

    model: str
    first: CosmologyFit
    second: CosmologyFit
    best: dict[str, float]
    chi2_min: float
    delta_chi2: float
    mock_delta_chi2: Floats
    faults: tuple[str, ...]
    cautions: tuple[str, ...]
    provenance: Provenance

    @property
    def labels(self) -> list[str]:
        """The two groups, as in "supernovae" and "BAO and CMB"."""
        return _labels(self.first, self.second)

    @property
    def dof(self) -> int:
        """How many parameters both groups measure, by the mocks' mean Δχ²."""
        return round(float(self.mock_delta_chi2.mean()))

    @property
    def wilks_sigma(self) -> float | None:
        """What a χ² law of `dof` degrees gives, as a guide beyond the mocks' reach. None where no such law holds."""
        has_law = self.dof > 0 and not self.provenance.settings["priors"]
        return wilks_sigma(self.delta_chi2, self.dof) if has_law else None

    def summary(self) -> dict[str, Any]:
        groups = [
            {"data": label, "chi2_min": fit.chi2_min, "best": fit.best}
            for label, fit in zip(self.labels, (self.first, self.second), strict=True)
        ]
        own = {name: getattr(self, name) for name in ("model", "best", "chi2_min", "delta_chi2", "dof", "wilks_sigma")}
        return own | self._test_summary() | {"groups": groups} | super().summary()

    def to_pandas(self) -> "pandas.DataFrame":
        """One row, so that several tensions can be joined by `pandas.concat`."""
        import pandas

        first, second = self.labels
        row = {"first": first, "second": second, "model": self.model, "delta_chi2": self.delta_chi2}
        return pandas.DataFrame([row | self._test_summary() | {"valid": self.valid}])

    def to_latex(self) -> str:
        """The test as a LaTeX `tabular`."""
        header = [cells.text(f"Data{self.provenance.tag}"), *map(cells.parameter, ("delta_chi2", "p_value")), SIGMA]
        groups = " against ".join(self.labels) + validity_tag(self)
        row = [cells.text(groups), cells.number(self.delta_chi2, ".2f"), *self._test_cells()]
        return Table(header, [row], f"in {self.model}, from {self.mocks:,} mocks", self.notes).latex()

    def __repr__(self) -> str:
        title = "Tension{}: the {} against the {}, in {}".format(self.provenance.tag, *self.labels, self.model)
        lines = [f"Δχ² = {self.delta_chi2:z.2f} when fitted apart", self._test_line()]
        if self.is_limit and self.wilks_sigma:
            lines.append(f"a χ² law with the mocks' mean, {self.dof}, gives {self.wilks_sigma:.1f}σ")
        return self._printed(title, lines)

    def _cautions(self) -> list[str]:
        return [*self._limit_notes(), *self.cautions]


@checks.keywords(FormOptions)
def tension(
    first: Fittable | Sequence[Fittable],
    second: Fittable | Sequence[Fittable],
    *,
    model: str | Model = "lcdm",
    curved: bool = False,
    mocks: int = MOCKS,
    bounds: Pairs | None = None,
    priors: Pairs | None = None,
    fixed: Mapping[str, float] | None = None,
    constraint: Constraint = None,
    trend: bool | None = None,
    two_sided: bool = True,
    effective_size: int = EFFECTIVE_SIZE,
    seed: int | None = None,
    progress: bool = False,
    **form: Any,
) -> Tension:
    """Test whether two independent groups of data agree in a model, by fitting `mocks` of their joint best fit.

    The options are those of `fit_cosmology`. They hold for the joint fit and for each group that has the parameter,
    so a measurement that belongs to one group alone is a `GaussianPrior` in that group.
    """
    theory = Theory.checked(model, curved, bounds, priors, fixed, constraint)
    mocks = enough_mocks(mocks)
    seed = checks.seed(seed)
    sampling = FitSampling(effective_size=effective_size, progress=progress)
    gatherer = Gatherer("tension", trend, two_sided, form)
    sets = gatherer.listed("first", first), gatherer.listed("second", second)
    gatherer.refuse_unused_form(sets[0] + sets[1])
    given = gatherer(sets[0] + sets[1], theory)
    groups = [gatherer(each, theory) for each in sets]
    _refuse_dependent(given, groups)

    joint = Side(Combined(given, theory), {})
    z_max = joint.combined.curves.grid.z_max
    theories = [within_reach(theory, each) for each in groups]
    apart = [Side(Combined(*pair, z_max=z_max), {}) for pair in zip(groups, theories, strict=True)]
    truth = joint.best(joint.combined.start)
    bests = [side.best_near(joint, truth) for side in apart]
    delta_chi2 = truth.chi2 - sum(best.chi2 for best in bests)
    fits = [fit_likelihoods(*pair, sampling, seed, z_max) for pair in zip(groups, theories, strict=True)]

    truths = [replace(truth, quadratic=side.combined.curves.near(truth.shape)) for side in apart]
    with progress_bar(progress, "mocks", mocks, " mocks") as advance:
        gains, failures = _mock_gains(joint, apart, truths, mocks, np.random.default_rng(seed), advance)
    faults, cautions = unconverged(failures, mocks)
    faults += early_faults(joint.combined, truth.point[None])
    if not truth.converged:
        faults.append("the joint fit did not converge")
    for label, fit, side, own_truth, best in zip(_labels(*fits), fits, apart, truths, bests, strict=True):
        # Where one group's posterior is doubtful, its least χ² is still what the mocks are compared with.
        faults += [] if best.converged else [f"the fit of the {label} did not converge"]
        cautions += [f"the {label} alone: {note}" for note in (*fit.faults, *fit.cautions)]
        if side.combined.data.candles and not is_quadratic(side.combined, own_truth, best):
            cautions.append(ROUGH_CANDLES)
    if delta_chi2 < _NO_GAIN and np.mean(gains < _NO_GAIN) > 0.9:
        cautions.append("these groups measure nothing in common in this model, so they could not have disagreed")
    for name in {*theories[0].priors} & {*theories[1].priors}:
        cautions.append(f"the prior on {name} counts in both groups, which lowers Δχ² in the data and the mocks alike")
    theory = joint.combined.theory
    return Tension(
        model=theory.title,
        first=fits[0],
        second=fits[1],
        best=joint.combined.values(truth.point),
        chi2_min=truth.chi2,
        delta_chi2=delta_chi2,
        mock_delta_chi2=gains,
        faults=tuple(faults),
        cautions=tuple(cautions),
        provenance=given.provenance(theory.settings | {"mocks": mocks}, seed),
    )


def _labels(*fits: CosmologyFit) -> list[str]:
    return numbered([fit.label for fit in fits])


def _refuse_dependent(given: Data, groups: Sequence[Data]) -> None:
    """`gather` has refused shared objects. That leaves a diagram whose calibrators may be in the other group."""
    first, second, both = (
        sorted(each.digest for each in (*data.probes, *data.masers, *data.priors, *data.candles))
        for data in (*groups, given)
    )
    if {*first} & {*second} or sorted(first + second) != both:
        raise InputError(
            f"the {groups[0].label} and the {groups[1].label} are not independent, since both hold one measurement, "
            "or data that calibrated a diagram; in place of a diagram, give its `candles`"
        )


def _mock_gains(
    joint: Side, apart: Sequence[Side], truths: Sequence[Best], mocks: int, rng: np.random.Generator, advance: Advance
) -> tuple[Floats, int]:
    """Each mock's Δχ², and the number whose fits did not converge. `truths` have each group's own quadratic."""

    def draw(count: int) -> list[Tables]:
        # Supernovae and candles enter as one sum, so each group's are drawn apart. The rest come from the first draw.
        tables, other = (mock_tables(joint.combined, truth, count, rng) for truth in truths)
        quadratics = tables.quadratic, other.quadratic
        own = [
            carried(tables._replace(quadratic=quadratic), joint.combined, side.combined)
            for quadratic, side in zip(quadratics, apart, strict=True)
        ]
        return [tables._replace(quadratic=_added(*quadratics)), *own]

    gains = np.empty(mocks)
    failures = 0

    def keep(piece: Piece) -> None:
        nonlocal failures
        rows, chi2, converged = piece
        gains[rows] = chi2[0] - chi2[1] - chi2[2]
        failures += int(np.count_nonzero(~converged.all(axis=0)))
        advance(chi2.shape[1])

    refit([joint, *apart], truths[0].point, draw, mocks, keep)
    return gains, failures


def _added(first: Quadratic, second: Quadratic) -> Quadratic:
    if not (len(first.fisher) and len(second.fisher)):
        return first if len(first.fisher) else second
    return Quadratic(*map(np.add, first, second))
