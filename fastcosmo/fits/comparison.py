"""The significance of a cosmological model against a simpler one, from fits to mocks."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import checks
from ..candles.relation.form import FormOptions
from ..checks import Floats
from ..errors import InputError
from ..inference.goodness import chi2_tail
from ..models.builtin import named_model
from ..models.model import Model, Pairs
from ..models.nesting import embedding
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
from .refits import ROUGH_CANDLES, Side, is_quadratic, leaves_room, mock_gains
from .significance import MOCKS, SIGMA, GainTest, enough_mocks, unconverged, wilks_sigma


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ModelComparison(GainTest, Result):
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
        """The null's least χ² less the model's."""
        gain = self.null_chi2 - self.chi2_min
        return max(gain, 0.0) if self.nested else gain

    @property
    def wilks_p_value(self) -> float | None:
        """What Wilks' theorem gives, which holds for Gaussian parameters far from their bounds. None unless nested."""
        return chi2_tail(self.delta_chi2, self.dof) if self.nested else None

    @property
    def wilks_sigma(self) -> float | None:
        """The Gaussian deviation whose two tails hold `wilks_p_value`."""
        return wilks_sigma(self.delta_chi2, self.dof) if self.nested else None

    def _cautions(self) -> list[str]:
        return [*self._limit_notes(), *self.cautions]

    def summary(self) -> dict[str, Any]:
        names = ["null", "model", "nested", "dof", "null_best", "best", "null_chi2", "chi2_min", "delta_chi2"]
        names += ["wilks_p_value", "wilks_sigma"]
        own = {name: getattr(self, name) for name in names}
        return own | self._test_summary() | {"data": used(self.provenance)} | super().summary()

    def to_latex(self) -> str:
        """The test as a LaTeX `tabular`."""
        gain = cells.number(self.delta_chi2, ".2f")
        header = [cells.text(self.provenance.tag.strip()), cells.parameter("delta_chi2"), cells.parameter("p_value")]
        rows = [[cells.text(f"{self.mocks:,} mocks"), gain, *self._test_cells()]]
        if self.wilks_p_value is not None and self.wilks_sigma is not None:
            wilks = cells.number(self.wilks_p_value), cells.number(self.wilks_sigma, ".2f")
            rows.append([cells.text("Wilks"), gain, *wilks])
        title = f"{self.model} against {self.null}, on the {self.label}"
        return Table([*header, SIGMA], rows, title, self.notes).latex()

    def __repr__(self) -> str:
        more = f"{abs(self.dof) or 'no'} {'fewer' if self.dof < 0 else 'more'} parameter{'s' * (abs(self.dof) != 1)}"
        title = f"ModelComparison{self.provenance.tag}: {self.model} against {self.null}, on the {self.label}"
        lines = [
            f"Δχ² = {self.delta_chi2:.2f} for {more}",
            self._test_line(),
            f"Wilks' theorem: p = {self.wilks_p_value:#.3g}, {self.wilks_sigma:.2f}σ"
            if self.nested
            else "Wilks' theorem does not apply, since the null is not a special case of the model",
        ]
        return self._printed(title, lines)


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
    mocks = enough_mocks(mocks)
    seed = checks.seed(seed)
    given = gather("compare_models", data, theory, trend, two_sided, form)
    tested = Side(Combined(given, theory), {})
    theory = tested.combined.theory
    simple = theory.beside(null)
    assumed = _null_side(simple, tested.combined)

    truth = assumed.best(assumed.combined.start)
    best = tested.best_near(assumed, truth)
    verdict = judge(tested.combined, best)
    faults = [*verdict.faults]
    cautions = [*verdict.cautions, *on_edges(tested.combined, best), *given.cautions]
    faults += [fault for fault in early_faults(assumed.combined, truth.point[None]) if fault not in faults]
    if not assumed.held:
        faults += check_distances(assumed.combined, truth)
        cautions += assumed.combined.integrator.cautions
    if not truth.converged:
        faults.append(f"the fit of {simple.title} did not converge")

    with progress_bar(progress, "mocks", mocks, " mocks") as advance:
        (gains,), (failures,) = mock_gains(assumed, [tested], truth, mocks, np.random.default_rng(seed), advance)
    if assumed.held:
        np.maximum(gains, 0, out=gains)
    grave, mild = unconverged(failures, mocks)
    faults += grave
    cautions += mild
    if given.candles and not is_quadratic(tested.combined, truth, best):
        cautions.append(ROUGH_CANDLES)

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


def _null_side(simple: Theory, combined: Combined) -> Side:
    """The null as a special case of the tested theory if it is one, and else on its own."""
    theory = combined.theory
    z_max = combined.curves.grid.z_max
    held = embedding(simple, theory, z_max)
    if held == {} or (held is None and embedding(theory, simple, z_max) is not None):
        raise InputError(
            f"{theory.title} adds no parameter to the null, {simple.title}; choose a wider model or curved=True"
        )
    for name, value in (held or {}).items():
        low, high = theory.range(name)
        if name in theory.bounds and not low <= value <= high:
            raise InputError(f"bounds[{name!r}] = ({low:g}, {high:g}) leaves out the null's {value:g}")
    if held and leaves_room(simple, combined, held):
        return Side(combined, held)
    for name in {*theory.priors, *combined.data.measured} - {*simple.parameters}:
        raise InputError(
            f"a prior counts as a measurement of {name}, which {simple.title} does not predict; leave it out, "
            "or compare the two fits' evidences"
        )
    return Side(Combined(combined.data, simple), {})
