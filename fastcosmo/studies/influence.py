"""How a fit moves without each part of its data."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import checks
from ..candles.likelihood import CandleLikelihood
from ..candles.relation.form import FormOptions
from ..checks import Floats
from ..errors import InputError
from ..fits.combined import Combined
from ..fits.given import Data, Fittable, gather
from ..fits.result import CosmologyFit
from ..fits.solution import FitSampling
from ..inference.chains import EFFECTIVE_SIZE
from ..models.model import Model, Pairs
from ..models.theory import Constraint, Theory
from ..probes.bao import BAO
from ..probes.supernovae import Supernovae
from .compared import ComparedFit, Study, checked_mocks
from .study_table import StudyTable

NOTHING = "nothing"
EDGES = (0.1, 0.4, 0.8, 1.5, 3.0)
# In the order of a Data's labels.
_KINDS = ("probes", "masers", "priors", "candles")
_DECIMAL = re.compile(r"\d+\.\d+")

Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Influence(StudyTable):
    """The fits without each part of the data, whose name is a row's `data`. The first row leaves out "nothing".

    `influence[part]` is one of those fits, and `row(part)` has its comparison with the null.
    """

    @property
    def parts(self) -> list[str]:
        """The name of what each row leaves out."""
        return [row.data for row in self.rows]

    @property
    def full(self) -> CosmologyFit:
        """The fit to all the data."""
        return self[NOTHING]

    def row(self, part: str) -> ComparedFit:
        """The `fit` without this part, and its comparison with the null, as in `FitGrid.row`."""
        return self.rows[self.parts.index(checks.choice("part", part, self.parts))]

    def __iter__(self) -> Iterator[str]:
        return iter(self.parts)

    def __getitem__(self, part: str) -> CosmologyFit:
        return self._fit_of(self.row(part))

    def _title(self) -> str:
        return f"Influence{self.provenance.tag}: {self.full.model} on the {self.full.label}"

    def _heading(self) -> str:
        return "Left out"

    def _place(self, row: ComparedFit) -> str:
        return "with all the data" if row.data == NOTHING else f"without {row.data}"

    def _news(self, row: ComparedFit) -> list[str]:
        """A caution of the fit to all the data is not repeated, with other decimals, for each part."""
        notes = super()._news(row)
        if row.data == NOTHING or row.status != "ok":
            return notes
        said = {_DECIMAL.sub("", note) for note in self.rows[0].notes}
        return [note for note in notes if _DECIMAL.sub("", note) not in said]

    def _keys(self, row: ComparedFit) -> dict[str, Any]:
        return {"left_out": row.data, "n_points": row.fit.n_points if row.fit else None}

    def _further(self, row: ComparedFit) -> dict[str, Any]:
        """NAME_shift is how far a mean moves, in standard deviations of the fit to all the data."""
        full = self.full
        fit = row.fit
        return {
            f"{name}_shift": (fit[name].mean - full[name].mean) / full[name].std if fit and name in fit else None
            for name in full.cosmological_names
        }


@checks.keywords(FormOptions)
def influence(
    *data: Fittable,
    model: str | Model = "lcdm",
    null: str | Model = "lcdm",
    edges: ArrayLike = EDGES,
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
) -> Influence:
    """Fit a model without each data set, each redshift of BAO, and each range of redshift of supernovae or candles.

    The ranges lie between the `edges`. Each fit is compared with the flat `null` on the same data, by Wilks' theorem
    or by so many `mocks`. The other options are those of `fit_cosmology`.
    """
    theory = Theory.checked(model, curved, bounds, priors, fixed, constraint)
    cuts = np.unique(checks.redshifts(edges))
    given = gather("influence", data, theory, trend, two_sided, form)
    Combined(given, theory).integrator  # noqa: B018 (What the fit to all the data would refuse is no mere row.)
    parts = {name: cache(make) for name, make in _parts(given, cuts)}
    if len(parts) == 1:
        raise InputError(f"the {given.label} have no part to leave out; give more data sets, or other edges")
    study = Study(
        samples={name: partial(_sample, make) for name, make in parts.items()},
        theories={theory.model.name: theory},
        null=theory.beside(null),
        sampling=FitSampling(effective_size=effective_size),
        mocks=checked_mocks(mocks),
        seed=checks.seed(seed),
    )
    rows, _ = study.run(progress)
    if rows[0].fit is None:
        raise InputError(rows[0].faults[0])
    provenance = replace(study.provenance(rows), inputs=rows[0].fit.provenance.inputs)
    return Influence(rows=tuple(rows), null=study.null.title, provenance=provenance)


def _sample(make: Callable[[], Data], theory: Theory) -> Data:
    data = make()
    for name in data.measured - {*theory.parameters}:
        raise InputError(f"a prior measures {name}, which {theory.title} does not have")
    return data


def _parts(data: Data, edges: Floats) -> Iterator[tuple[str, Callable[[], Data]]]:
    """The name of each part, and what makes the data without it."""
    yield NOTHING, lambda: data
    places = [(kind, k) for kind in _KINDS for k in range(len(getattr(data, kind)))]
    for label, (kind, k) in zip(data.labels, places, strict=True):
        own = getattr(data, kind)
        if len(places) > 1:
            yield label, partial(replace, data, **{kind: own[:k] + own[k + 1 :]})
        if isinstance(own[k], CandleLikelihood):
            pieces = _ranges(own[k].candles.z, edges)
            without = _without_candles
        else:
            pieces = _pieces(data.catalogs.get(own[k].digest), edges)
            without = _without_rows
        for name, rows in pieces.items():
            if rows.any() and not rows.all():
                yield f"{label}, {name}", partial(without, data, k, rows)


def _pieces(probe: object, edges: Floats) -> dict[str, Mask]:
    """Supernovae whose hosts have Cepheids measure no redshift's distance, so they are a part of their own."""
    if isinstance(probe, BAO):
        return {f"z = {z:g}": probe.z == z for z in np.unique(probe.z)}
    if not isinstance(probe, Supernovae):
        return {}
    ranges = {name: rows & ~probe.has_host for name, rows in _ranges(probe.z, edges).items()}
    return {"Cepheid hosts": probe.has_host} | ranges


def _ranges(z: Floats, edges: Floats) -> dict[str, Mask]:
    """The lowest and the highest range that hold any objects are open."""
    cuts: Sequence[float] = edges[(z.min() < edges) & (edges <= z.max())].tolist()
    if not cuts:
        return {}
    between = {f"z {low:g} to {high:g}": (low <= z) & (z < high) for low, high in pairwise(cuts)}
    return {f"z < {cuts[0]:g}": z < cuts[0], **between, f"z > {cuts[-1]:g}": z >= cuts[-1]}


def _without_rows(data: Data, k: int, rows: Mask) -> Data:
    rest = data.catalogs[data.probes[k].digest][~rows]
    probes = (*data.probes[:k], rest.likelihood(), *data.probes[k + 1 :])
    return replace(data, probes=probes, catalogs=data.catalogs | {rest.digest: rest})


def _without_candles(data: Data, k: int, rows: Mask) -> Data:
    whole: Any = data.candles[k]
    rest = CandleLikelihood.of(whole.candles[~rows], whole.form, trend=whole.trend)
    return replace(data, candles=(*data.candles[:k], rest, *data.candles[k + 1 :]))
