"""Every model on every combination of data."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from .. import checks
from ..candles.relation.form import FormOptions
from ..errors import InputError
from ..fits.given import Fittable
from ..fits.result import CosmologyFit
from ..fits.solution import FitSampling
from ..inference.chains import EFFECTIVE_SIZE
from ..models.builtin import named_model
from ..models.formula import argument_names
from ..models.model import Model, Pairs
from ..models.theory import Constraint, Theory
from ..tables.cells import Cell
from ..tables.results import model_cell
from .compared import BestOfModels, ComparedFit, Study, checked_mocks
from .parts import Gatherer
from .study_table import BLANK, StudyTable, heading, sigma_cell

MODELS = ("lcdm", "wcdm", "w0wacdm")
Entry = str | Model | Mapping[str, Any]

_BY_NAME = ("bounds", "priors", "fixed")
_OPTIONS = ("model", "curved", *_BY_NAME, "constraint")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FitGrid(StudyTable):
    """`grid[data, model]` is a fit, and `row(data, model)` has its comparison with the null.

    With mocks and several models, `best` has for each combination of data the significance of the best of them.
    """

    best: dict[str, BestOfModels]

    @property
    def data(self) -> list[str]:
        """The names of the combinations."""
        return list(dict.fromkeys(row.data for row in self.rows))

    @property
    def models(self) -> list[str]:
        """The names of the models."""
        return list(dict.fromkeys(row.model for row in self.rows))

    def row(self, data: str, model: str | Model) -> ComparedFit:
        """One fit's comparison with the null: its `delta_chi2`, `delta_aic`, `log_bayes_factor` and `sigma`."""
        key = checks.choice("data", data, self.data), self._model_key(model)
        return next(row for row in self.rows if (row.data, row.model) == key)

    def fits(self, model: str | Model) -> dict[str, CosmologyFit]:
        """One model's fits that did not fail, by their data, as `plots.contours` and `plots.corner` take them."""
        key = self._model_key(model)
        return {row.data: row.fit for row in self.rows if row.model == key and row.fit}

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return ((row.data, row.model) for row in self.rows)

    def __getitem__(self, key: tuple[str, str | Model]) -> CosmologyFit:
        if not isinstance(key, tuple) or len(key) != 2:
            raise InputError(
                f"a grid takes data and a model, as in grid{list(next(iter(self)))}, and was given {key!r}"
            )
        return self._fit_of(self.row(*key))

    def summary(self) -> dict[str, Any]:
        best = {
            data: {"model": each.model, "tried": each.tried} | each.significance.summary()
            for data, each in self.best.items()
        }
        return super().summary() | {"best": best}

    def _model_key(self, model: str | Model) -> str:
        return checks.choice("model", model.name if isinstance(model, Model) else model, self.models)

    def _title(self) -> str:
        failed = sum(row.fit is None for row in self.rows)
        return f"FitGrid{self.provenance.tag}: {len(self):,} fit{'s' * (len(self) > 1)}, {failed:,} failed"

    def _heading(self) -> str:
        return "Model and data" if len(self.models) > 1 else f"Data, in {self.rows[0].title}"

    def _place(self, row: ComparedFit) -> str:
        return f"{self._name(row)} on {row.data}"

    def _keys(self, row: ComparedFit) -> dict[str, Any]:
        return {"model": row.model, "data": row.data}

    def _further(self, row: ComparedFit) -> dict[str, Any]:
        """The significance of the best model, given that the others were tried, is in that model's row."""
        if not self.best:
            return {}
        best = self.best.get(row.data)
        significance = best.significance if best and best.model == row.model else None
        return {f"global_{name}": getattr(significance, name, None) for name in ("p_value", "sigma")}

    def _last_rows(self, width: int) -> list[list[Cell]]:
        rows = [[heading("The best of those tried")]] if self.best else []
        for data, best in self.best.items():
            winner = self.row(data, best.model)
            # Where no mock reaches the winner, the mocks that top another model's still count against it.
            sigma = sigma_cell(best.significance.sigma, winner.is_limit)
            rows.append([model_cell(data), model_cell(self._name(winner)), *[BLANK] * (width - 3), sigma])
        return rows


@checks.keywords(FormOptions)
def fit_grid(
    data: Mapping[str, Fittable | Sequence[Fittable]],
    models: Sequence[str | Model] | Mapping[str, Entry] = MODELS,
    *,
    null: str | Model = "lcdm",
    mocks: int = 0,
    curved: bool = False,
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
) -> FitGrid:
    """Fit each of the `models` to each named combination of `data`, and compare it with the flat `null` on the same.

    With `mocks` of the null, each model gets its significance, and so does the best of them. A fit that fails is a
    marked row. The other options are those of `fit_cosmology`, and each fit takes those that name its own parameters.
    For options of one model alone, name the models: {"open": {"model": "lcdm", "curved": True}, "flat": "lcdm"}.
    """
    if not isinstance(data, Mapping) or not data or not all(isinstance(name, str) for name in data):
        raise InputError('fit_grid takes a dict of named combinations of data, as in {"DESI+CMB": [bao, cmb]}')
    gatherer = Gatherer("fit_grid", trend, two_sided, form)
    combinations = {name: gatherer.listed(repr(name), sets) for name, sets in data.items()}
    gatherer.refuse_unused_form([each for sets in combinations.values() for each in sets])
    shared = {"bounds": bounds, "priors": priors, "fixed": fixed, "constraint": constraint}
    for option in _BY_NAME:
        if not isinstance(shared[option], Mapping | None):
            raise InputError(f"{option} = {shared[option]!r} must be a dict, with parameters' names as its keys")
    theories = {key: _theory(shared, {"curved": curved} | own) for key, own in _entries(models).items()}
    _refuse_unused(shared, list(theories.values()))
    study = Study(
        samples={name: partial(gatherer, sets) for name, sets in combinations.items()},
        theories=theories,
        null=_theory(shared, {"model": named_model(null, "null")}, is_null=True),
        sampling=FitSampling(effective_size=effective_size),
        mocks=checked_mocks(mocks),
        seed=checks.seed(seed),
    )
    rows, bests = study.run(progress)
    return FitGrid(
        rows=tuple(rows),
        null=study.null.title,
        best={each.data: each for each in bests},
        provenance=study.provenance(rows),
    )


def _entries(models: Any) -> dict[str, dict[str, Any]]:
    """Each model's own options, by its key."""
    if not isinstance(models, Mapping):
        listed = [named_model(each) for each in (models if isinstance(models, list | tuple) else [models])]
        names = [each.name for each in listed]
        for name in {name for name in names if names.count(name) > 1}:
            raise InputError(f"two of the models are called {name}; rename one, or give the models as a dict")
        models = dict(zip(names, listed, strict=True))
    if not models or not all(isinstance(key, str) and key for key in models):
        raise InputError("models must hold at least one model, and if it is a dict, have their names as its keys")
    entries = {key: dict(each) if isinstance(each, Mapping) else {"model": each} for key, each in models.items()}
    for key, options in entries.items():
        for option in options:
            checks.choice(f"an option of the model {key!r}", option, _OPTIONS)
        options["model"] = named_model(options.get("model", "lcdm"))
    return entries


def _theory(shared: dict[str, Any], own: dict[str, Any], is_null: bool = False) -> Theory:
    """With a model's `own` options, and those of the `shared` ones that name its parameters."""
    has_curvature = not is_null and "Omega_k0" in own["model"].parameters and "Omega_k0" in (shared["fixed"] or {})
    options = dict(own)
    if has_curvature:
        options["curved"] = True
    parameters = Theory.checked(**options).parameters
    for option in _BY_NAME:
        given = {name: value for name, value in (shared[option] or {}).items() if name in parameters}
        options[option] = given | dict(own.get(option) or {})
    if {*_constrained(shared)} <= {*parameters}:
        options.setdefault("constraint", shared["constraint"])
    return Theory.checked(**options)


def _constrained(shared: dict[str, Any]) -> tuple[str, ...]:
    constraint = shared["constraint"]
    return () if constraint is None or constraint is False else argument_names("constraint", constraint)


def _refuse_unused(shared: dict[str, Any], theories: Sequence[Theory]) -> None:
    """A mistyped name would else be left out of every fit."""
    known = dict.fromkeys(name for theory in theories for name in theory.parameters)
    for option in _BY_NAME:
        for name in shared[option] or {}:
            checks.choice(f"a name in {option}", name, known)
    if not any({*_constrained(shared)} <= {*theory.parameters} for theory in theories):
        raise InputError(f"none of the models has all that the constraint takes: {', '.join(_constrained(shared))}")
