"""Before a run adds to stored rows or returns them, it shows that it would have computed the same ones.

Nothing else can tell: a function may read its own attributes, the environment or a file.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ...checks import Floats
from ...errors import InputError
from ...version import __version__
from .rows import Batched, Plan, Repeatable, Rows

if TYPE_CHECKING:
    from .parquet import Dataset

# A function may change at any one repeat. Our own schemes change only with the version, and then at all of them.
_FUNCTION_ROWS = 200
_SCHEME_ROWS = 8
# Far below what one object in a million changes in a count, and above what another processor changes.
_TOLERANCE = 1e-6
# A rank is counted among 2000 samples, or read between the points of a table. Either can move it by a part in 1000
# while the mean stays as it was.
_RANK_TOLERANCE = 2e-3


@dataclass(frozen=True, eq=False)
class _Chosen:
    """A job whose row i is another's row `repeats[i]`. It takes the same route, since each rounds in its own way."""

    job: Repeatable
    repeats: NDArray[np.int64]

    @property
    def columns(self) -> tuple[str, ...]:
        return self.job.columns

    def row(self, i: int) -> Floats:
        return self.job.row(int(self.repeats[i]))

    @property
    def batch(self) -> int:
        return self.job.batch if isinstance(self.job, Batched) else 0

    def rows(self, places: Sequence[int]) -> Floats:
        assert isinstance(self.job, Batched)
        return self.job.rows(self.repeats.take(places).tolist())


def recheck(job: Repeatable, stored: Plan, dataset: "Dataset", compute: Callable[[Repeatable, int], Rows]) -> None:
    """Refuse the folder unless `compute`, which gives a job's first rows, reproduces a spread of those in it."""
    is_function = stored.scheme == "function"
    spans = dataset.finished()
    if not dataset.missing():
        if not (is_function or _has_own_model(stored)):
            return
        spans = [range(dataset.count)]
    if not spans:
        return
    repeats = spread(spans, _FUNCTION_ROWS if is_function else _SCHEME_ROWS)
    before = dataset.take(repeats, job.columns)
    now = compute(_Chosen(job, repeats), len(repeats))
    floors = np.array([[_RANK_TOLERANCE if name.endswith("_rank") else 1e-12] for name in job.columns])
    differs = ~np.isclose(now.values, before, rtol=_TOLERANCE, atol=floors, equal_nan=True).all(axis=0)
    if not differs.any():
        return
    first = int(differs.argmax())
    version = stored.provenance.version
    if now.reasons[first]:
        outcome = f"now fails with {now.reasons[first]}"
    else:
        outcome = "failed then and does not now" if np.isnan(before[0, first]) else "now gives other numbers"
    if version != __version__:
        cause = f"fastcosmo {version}, whose rows this version does not reproduce"
        remedy = "that version"
    elif is_function:
        cause, remedy = "another function, or by this one with other values", "the same, drawing only from `rng`"
    elif _has_own_model(stored):
        cause, remedy = "a model or a constraint whose function gave other values", "the same"
    else:
        cause, remedy = "an installation whose rows this one does not reproduce", "that one"
    raise InputError(
        f"{dataset.folder} was made by {cause}: repeat {repeats[first]:,} {outcome}; use {remedy}, or a new folder"
    )


def _has_own_model(plan: Plan) -> bool:
    """Whether a fit or its truth has a function that may be the user's. That would change every row."""
    settings = plan.provenance.settings
    return any("source" in each or each.get("constraints") for each in (settings, settings.get("truth", {})))


def spread(spans: list[range], most: int) -> NDArray[np.int64]:
    """All the repeats in `spans`, or if there are more than `most`, one from each of that many equal stretches.

    The first and the last are among them. The others lie anywhere in theirs, since a function may cycle through cases.
    """
    ends = np.cumsum([len(span) for span in spans])
    count = min(int(ends[-1]), most)
    edges = np.arange(count + 1) * ends[-1] // count
    places = np.random.default_rng(0).integers(edges[:-1], edges[1:])
    places[[0, -1]] = 0, ends[-1] - 1
    within = np.searchsorted(ends, places, side="right")
    return places + (np.array([span.stop for span in spans]) - ends)[within]
