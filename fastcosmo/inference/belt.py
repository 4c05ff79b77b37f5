"""The confidence belt of a Neyman construction with likelihood-ratio ordering."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import checks
from ..checks import Floats
from ..errors import InputError
from ..records import Provenance
from ..results import Result
from ..tables.cells import Cell, percent
from ..tables.results import Quoted, quote_interval
from .intervals import Interval, jsonable, wilks
from .posterior import ONE_SIGMA
from .profile import Profile

# A level needs this many mocks on each side of its critical value.
TAIL_MOCKS = 10
# Two fits of the same data agree to this, and discrete data make such ties common.
_TIE = 3e-5


@dataclass(frozen=True, repr=False, kw_only=True)
class BeltInterval(Interval):
    """An Interval with the Monte Carlo error of each end, and the coverage of Wilks' interval at the best fit."""

    lower_error: float
    upper_error: float
    wilks_coverage: float

    def __repr__(self) -> str:
        errors = f"Monte Carlo errors {self.lower_error:.2g} and {self.upper_error:.2g}"
        return f"{super().__repr__()}; {errors}; Wilks' interval covers {self.wilks_coverage:.1%}"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Belt(Quoted, Result):
    """Δχ² of the true value in mocks drawn at each value of `grid`, and the real data's `profile` on that grid.

    Each row of `statistics` ascends, and ends with a NaN for each mock whose fit failed. A value at which the real
    data have no finite cost is `excluded`: it is outside every interval, and its row and its critical value are NaN.
    """

    profile: Profile
    statistics: Floats
    provenance: Provenance

    @property
    def name(self) -> str:
        return self.profile.name

    @property
    def best(self) -> float:
        return self.profile.best

    @property
    def grid(self) -> Floats:
        return self.profile.grid

    @property
    def mocks(self) -> int:
        """The number at each grid value."""
        return self.statistics.shape[1]

    @property
    def excluded(self) -> NDArray[np.bool_]:
        """The grid values that the real data rule out altogether, where no mocks are drawn."""
        return np.isinf(self.profile.delta_chi2)

    @property
    def failed(self) -> NDArray[np.intp]:
        """How many mocks' fits failed at each grid value. They are left out."""
        fitted = np.array([row.searchsorted(np.nan) for row in self.statistics])
        return np.where(self.excluded, 0, self.mocks - fitted)

    def critical(self, cl: float = ONE_SIGMA) -> Floats:
        """At each grid value, the Δχ² that holds the share `cl` of the mocks."""
        if not self.resolves(cl):
            needed = math.ceil(round(TAIL_MOCKS / min(cl, 1 - cl), 6))
            fitted = self.mocks - self.failed.max()
            raise InputError(f"cl = {cl} needs {needed:,} fitted mocks at each grid value, not {fitted:,}; raise mocks")
        return self._quantile(cl)

    def resolves(self, cl: float) -> bool:
        """Whether there are enough mocks for the confidence level `cl`."""
        return bool(min(checks.level(cl), 1 - cl) * (self.mocks - self.failed.max()) >= TAIL_MOCKS - 1e-6)

    def wilks_coverage(self, cl: float = ONE_SIGMA) -> Floats:
        """At each grid value, the share of mocks in which Wilks' interval holds the truth."""
        self.critical(cl)
        held = np.array([row.searchsorted(wilks(cl), "right") for row in self.statistics])
        return np.where(self.excluded, np.nan, held / (self.mocks - self.failed))

    def interval(self, cl: float = ONE_SIGMA) -> BeltInterval:
        """The values whose Δχ² in the real data is at most their critical value."""
        grid = self.grid
        critical = self.critical(cl)
        failed = self.failed
        ends = self._ends(critical)
        if not ends:
            raise InputError(
                f"the {percent(cl)} interval lies off the grid, {grid[0]:g} to {grid[-1]:g}; "
                f"give a grid about the best fit, {self.name} = {self.best:g}, or none"
            )
        fields = self.profile.curve.judge(ends, grid[0], grid[-1], self._between(critical, ends).max())
        spread = math.sqrt(cl * (1 - cl) / (self.mocks - failed.max()))
        narrow, wide = (self._ends(self._quantile(cl + shift)) or ends for shift in (-spread, spread))
        # Next to these, the grid does not say how the critical value runs.
        unknown = self._tied(critical) | self.excluded
        for side, name in ((0, "lower"), (-1, "upper")):
            # The critical value at an end is a weighted mean of those at two grid values, which are independent.
            gap = int(np.clip(grid.searchsorted(ends[side], "left" if side else "right"), 1, len(grid) - 1))
            step = grid[gap] - grid[gap - 1]
            share = (ends[side] - grid[gap - 1]) / step
            error = abs(wide[side] - narrow[side]) / 2 * math.hypot(share, 1 - share)
            if unknown[gap - 1 : gap + 1].any() and fields[f"{name}_kind"] == "crossing":
                error = max(error, step)
            fields[f"{name}_error"] = float(error)
        fields["faults"] += self._interval_faults(ends, cl)
        fields["valid"] &= not fields["faults"]
        coverage = float(self._between(self.wilks_coverage(cl), self.best))
        return BeltInterval(cl=float(cl), wilks_coverage=coverage, **fields)

    def _faults(self) -> list[str]:
        if intervals := self._usual_intervals():
            return [*self.profile.faults, *intervals[0].objections(self.name)]
        if not self.resolves(ONE_SIGMA):
            return [*self.profile.faults, "NOT VALID: too few mocks were fitted for a 68% interval"]
        return [*self.profile.faults, "NOT VALID: the 68% interval lies off the grid"]

    def _cautions(self) -> list[str]:
        cautions = self.profile._cautions()
        if (failed := self.failed).any():
            cautions.append(f"{failed.sum():,} mocks' fits failed, up to {failed.max():,} at one grid value")
        return cautions

    def quotes(self, cl: float | None = None) -> dict[str, Cell]:
        return {self.name: quote_interval(self.best, self.interval, cl)}

    def summary(self) -> dict[str, Any]:
        """The 68% and 95% intervals, as far as the mocks resolve them, as plain values for JSON."""
        intervals = self._usual_intervals()
        ends = {end: jsonable(getattr(each, end)) for each in intervals[:1] for end in ("lower", "upper")}
        return {
            "parameters": {self.name: {"best": self.best} | ends},
            "intervals": [each.summary() for each in intervals],
            "grid_points": len(self.grid),
            "mocks": self.mocks,
            "failed": int(self.failed.sum()),
        } | super().summary()

    def __repr__(self) -> str:
        title = (
            f"Feldman–Cousins belt{self.provenance.tag}: best {self.name} = {self.best:.5g}, "
            f"{len(self.grid)} × {self.mocks:,} mocks, {self.failed.sum():,} failed"
        )
        intervals = self._usual_intervals()
        lines = [each.brief if each.faults == intervals[0].faults else repr(each) for each in intervals]
        return self._printed(title, lines)

    def _usual_intervals(self) -> list[BeltInterval]:
        if not (self.resolves(ONE_SIGMA) and self._ends(self._quantile(ONE_SIGMA))):
            return []
        return [self.interval(cl) for cl in (ONE_SIGMA, 0.95) if self.resolves(cl)]

    def _interval_faults(self, ends: list[float], cl: float) -> tuple[str, ...]:
        faults = []
        near = slice(max(self.grid.searchsorted(ends[0]) - 1, 0), self.grid.searchsorted(ends[-1]) + 1)
        # With fewer, had the failed mocks all been in the tail, they would have changed it by under a tenth.
        if (failed := self.failed[near].max()) > 0.1 * (1 - cl) * self.mocks:
            faults.append(f"the fits of {failed:,} mocks failed at one of its grid values")
        if unfitted := np.count_nonzero(~self.profile.converged[near] & ~self.excluded[near]):
            faults.append(f"the real data's fit did not converge at {unfitted} of its grid values")
        if not self.grid[0] <= self.best <= self.grid[-1]:
            faults.append("the grid does not hold the best fit")
        return tuple(faults)

    def _between(self, values: Floats, points: ArrayLike) -> Floats:
        """Interpolate what is known at the grid values that have mocks."""
        drawn = ~self.excluded
        return np.interp(np.asarray(points, dtype=float), self.grid[drawn], values[drawn])

    def _quantile(self, cl: float) -> Floats:
        # The k-th of M mocks holds the share k / (M + 1) on average.
        fitted = self.mocks - self.failed
        return self.statistics[np.arange(len(fitted)), np.minimum(np.ceil(cl * (fitted + 1)), fitted).astype(int) - 1]

    def _tied(self, critical: Floats) -> NDArray[np.bool_]:
        """Where the real data's own Δχ² is the critical value, and other mocks share it, as discrete data do."""
        rows = zip(self.statistics, critical, strict=True)
        first, stop = np.transpose([row.searchsorted([value - _TIE, value + _TIE]) for row, value in rows])
        is_shared = stop - first > 2 + 1e-3 * self.mocks
        is_the_datas = np.abs(critical - self.profile.delta_chi2) < _TIE
        return is_the_datas & is_shared & (critical > 100 * _TIE)

    def _ends(self, critical: Floats) -> list[float]:
        grid = self.grid
        curve = self.profile.curve
        points = np.union1d(grid, curve.x[(grid[0] < curve.x) & (curve.x < grid[-1])])
        limits = self._between(np.sqrt(critical), points) ** 2 + _TIE
        ends = curve.ends_below(points, limits)
        pieces = list(zip(ends[::2], ends[1::2], strict=True))
        # With discrete data the critical value can be the real data's own Δχ² for a stretch, which ends somewhere
        # before the next grid value. All of that gap is accepted, so that the interval cannot undercover.
        for j in np.flatnonzero(self._tied(critical)).tolist():
            pieces.append((float(grid[max(j - 1, 0)]), float(grid[min(j + 1, len(grid) - 1)])))
        merged: list[float] = []
        for lower, upper in sorted(pieces):
            if merged and lower <= merged[-1]:
                merged[-1] = max(merged[-1], upper)
            else:
                merged += [lower, upper]
        return merged
