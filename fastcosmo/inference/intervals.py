"""A traced Δχ² curve, and the confidence intervals that are cut from it."""

import math
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import checks
from ..checks import Floats
from ..errors import InputError
from ..kernels.optimiser._engine import HIGHEST_DELTA_CHI2, interpolate, roots
from ..records import Record
from ..tables.cells import percent

_REMARKS = {
    "bound": "is a bound",
    "open": "was not bracketed",
    "undefined": "is where the cost stops being finite",
}


def wilks(cl: float) -> float:
    """The Δχ² of one degree of freedom that holds the probability `cl`."""
    return NormalDist().inv_cdf((1 - checks.level(cl)) / 2) ** 2


def jsonable(value: float) -> float | None:
    """JSON has no infinity."""
    return value if math.isfinite(value) else None


@dataclass(frozen=True, repr=False, kw_only=True)
class Interval(Record):
    """A confidence interval. `lower` and `upper` are the outermost ends of its `pieces`, of which there is mostly one.

    An end's kind is "crossing", "bound", "open" (not bracketed, so the end is the bound, or infinite) or "undefined"
    (the cost is not finite beyond it). `valid` means that the ends are of the first two kinds, and that every fit on
    which they rest converged. Where it is false, the kinds or the `faults` say why.
    """

    cl: float
    lower: float
    upper: float
    lower_kind: str
    upper_kind: str
    pieces: tuple[tuple[float, float], ...]
    valid: bool
    faults: tuple[str, ...] = ()

    @property
    def notes(self) -> list[str]:
        """Whatever is unusual about it."""
        kinds = {"lower": self.lower_kind, "upper": self.upper_kind}
        notes = [f"the {side} end {_REMARKS[kind]}" for side, kind in kinds.items() if kind in _REMARKS]
        if len(self.pieces) > 1:
            notes.append(f"it has {len(self.pieces)} separate pieces")
        return notes if self.valid else [*notes, *self.faults, "NOT VALID"]

    @property
    def places(self) -> int:
        """The decimal places that give its half-width three figures."""
        half = (self.upper - self.lower) / 2
        if half == math.inf:
            half = min(abs(self.lower), abs(self.upper))
        return max(0, 2 - math.floor(math.log10(half))) if 0 < half < math.inf else 4

    def summary(self) -> dict[str, Any]:
        """Plain values for JSON. An infinite end is None."""
        pieces = [[jsonable(end) for end in piece] for piece in self.pieces]
        ends = {"lower": jsonable(self.lower), "upper": jsonable(self.upper), "pieces": pieces}
        return self.__getstate__() | ends | {"faults": list(self.faults)}

    def objections(self, name: str) -> list[str]:
        """Why it is not valid, as notes for the result that it comes from."""
        kinds = {"lower": self.lower_kind, "upper": self.upper_kind}
        ends = [f"its {side} end {_REMARKS[kind]}" for side, kind in kinds.items() if kind in ("open", "undefined")]
        reasons = "; ".join([*ends, *self.faults])
        return [] if self.valid else [f"the {percent(self.cl)} interval of {name} is NOT VALID: {reasons}"]

    @property
    def brief(self) -> str:
        """Its line without the faults, for a result that gives them in its own notes."""
        return repr(replace(self, faults=()))

    def __repr__(self) -> str:
        ends = f"[{self.lower:z.{self.places}f}, {self.upper:z.{self.places}f}]"
        return "; ".join([f"{percent(self.cl)}: {ends}", *self.notes])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Curve(Record):
    """Δχ² at nodes `x` so close that the cubic between them is good to 2e-5 (1 + Δχ²), up to the `ceiling`.

    `width` is the scale of the minimum at `best`. `sound` means that the best fit converged and that the nodes
    reached that accuracy, and otherwise `fault` says what went wrong. `remarks` are notes that leave it valid.
    Calling it gives Δχ² anywhere between its ends, and inf where the cost is undefined.
    """

    x: Floats
    delta_chi2: Floats
    converged: NDArray[np.bool_]
    best: float
    width: float
    bounds: tuple[float, float]
    sound: bool
    fault: str = "the best fit failed, or the curve is too rough to trace"
    ceiling: float = HIGHEST_DELTA_CHI2
    remarks: tuple[str, ...] = ()

    def __call__(self, values: ArrayLike) -> Floats:
        points = checks.finite("values", values)
        checks.require((self.x[0] <= points) & (points <= self.x[-1]), "values", points, "is beyond the traced curve")
        out = np.empty(points.size)
        interpolate(self.x, self.delta_chi2, points.flatten(), out)
        return np.maximum(out, 0).reshape(points.shape)

    def ends(self, limit: float) -> list[float]:
        """The ends, in pairs, of the stretches where Δχ² is at most `limit`."""
        return self.ends_below(self.x, np.full(len(self.x), float(limit))) or [self.best, self.best]

    def ends_below(self, points: Floats, limits: Floats) -> list[float]:
        """The same for a limit that is linear between ascending `points`."""
        return roots(self.x, self.delta_chi2, points, limits)

    def interval(self, cl: float) -> Interval:
        """Wilks' interval."""
        limit = wilks(cl)
        if limit > HIGHEST_DELTA_CHI2:
            raise InputError(f"cl = {cl} is beyond the {math.sqrt(HIGHEST_DELTA_CHI2):g}σ to which a profile is traced")
        return Interval(cl=float(cl), **self.judge(self.ends(limit), self.x[0], self.x[-1], limit))

    def judge(self, ends: list[float], first: float, last: float, limit: float) -> dict[str, Any]:
        """The fields of an Interval, but for its level, from `ends` up to Δχ² = `limit`, in `first` to `last`."""
        start, stop = self.x.searchsorted((ends[0], ends[-1])).tolist()
        stop += stop < len(self.x) and float(self.x[stop]) == ends[-1]
        faults = self._faults(ends, limit)
        ends = ends.copy()
        kinds = []
        for side, edge, beyond in ((0, first, start - 1), (-1, last, stop)):
            kind = "crossing"
            bound = self.bounds[side]
            if ends[side] == edge:
                kind = "bound" if edge == bound else "open"
            elif not 0 <= beyond < len(self.x):
                kind = "open"
            elif self.delta_chi2[beyond] == math.inf:
                kind = "bound" if abs(ends[side] - bound) < 1e-5 * self.width else "undefined"
            if kind in ("bound", "open"):
                ends[side] = bound
            kinds.append(kind)
        return {
            "lower": ends[0],
            "upper": ends[-1],
            "lower_kind": kinds[0],
            "upper_kind": kinds[1],
            "pieces": tuple(zip(ends[::2], ends[1::2], strict=True)),
            "valid": not faults and {"crossing", "bound"}.issuperset(kinds),
            "faults": faults,
        }

    def _faults(self, ends: list[float], limit: float) -> tuple[str, ...]:
        """What is wrong with the fits that an interval needs: those inside it, and the two beyond each end."""
        if not self.sound:
            return (self.fault,)
        if limit > self.ceiling:
            return (f"fits fail, or the curve is too rough to trace, above Δχ² = {self.ceiling:.3g}",)
        if self.converged.all():
            return ()
        needed = np.zeros(len(self.x), dtype=bool)
        for lower, upper in zip(ends[::2], ends[1::2], strict=True):
            needed[max(self.x.searchsorted(lower) - 2, 0) : self.x.searchsorted(upper, "right") + 2] = True
        failed = self.x[needed & ~self.converged & np.isfinite(self.delta_chi2)]
        if not len(failed):
            return ()
        return (f"{len(failed)} of its fits did not converge, between {failed[0]:g} and {failed[-1]:g}",)

    def span(self, limit: float) -> tuple[float, float]:
        """A range that shows the curve up to Δχ² = `limit`, or as much as is of interest where it never gets there."""
        span = []
        for side, sign in ((0, -1), (-1, 1)):
            edge = float(self.x[side])
            end = self.ends(limit)[side]
            if end == edge != self.bounds[side]:
                bracketed = [each for level in (1, 4) if (each := self.ends(level)[side]) != edge]
                reach = 3 * abs(bracketed[-1] - self.best) if bracketed else 10 * self.width
                end = self.best + sign * min(reach, abs(edge - self.best))
            span.append(end)
        return span[0], span[1]
