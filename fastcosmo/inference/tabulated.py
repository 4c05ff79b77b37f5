"""A χ² in one bounded parameter, tabulated finely enough to stand for itself."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..checks import Floats

_POINTS = 161
_STEPS = np.linspace(0, 1, _POINTS)
_SIMPSON = np.array([1, *[4, 2] * (_POINTS // 2 - 1), 4, 1]) / 3
# What lies further above the minimum holds less than 1e-9 of the posterior.
_REACH = 40.0
_PARABOLA_ERROR = 5e-5


@dataclass(frozen=True, eq=False)
class Tabulated:
    """χ² on an even grid. Under a flat prior, the posterior is proportional to exp(−χ²/2)."""

    grid: Floats
    chi2: Floats

    @classmethod
    def scan(cls, chi2: Callable[[Floats], Floats], low: float, high: float) -> "Tabulated":
        """Zoom in from [low, high] until the part that matters fills the grid."""
        while True:
            grid = low + (high - low) * _STEPS
            grid[-1] = high
            values = chi2(grid)
            (near,) = (values <= values.min() + _REACH).nonzero()
            first, last = max(near[0] - 1, 0), min(near[-1] + 1, _POINTS - 1)
            if last - first > _POINTS // 2:
                return cls(grid, values)
            low, high = grid[first], grid[last]

    @cached_property
    def minimum(self) -> tuple[float, float]:
        """The best value and its χ², from the parabola through the lowest three points."""
        k = min(max(int(np.argmin(self.chi2)), 1), _POINTS - 2)
        left, middle, right = self.chi2[k - 1 : k + 2].tolist()
        slope = (right - left) / 2
        bend = left - 2 * middle + right
        x = min(max(-slope / bend, -1.0), 1.0) if bend > 0 else -float(np.sign(slope))
        return float(self.grid[k] + x * (self.grid[1] - self.grid[0])), middle + x * slope + x * x * bend / 2

    def true_minimum(self, chi2: Callable[[Floats], Floats]) -> tuple[float, float]:
        """The same, but from a finer grid if the tabulated function does not follow that parabola."""
        best, lowest = self.minimum
        if abs(chi2(np.array([best]))[0] - lowest) < _PARABOLA_ERROR:
            return best, lowest
        k = int(np.argmin(self.chi2))
        grid = np.linspace(self.grid[max(k - 1, 0)], self.grid[min(k + 1, _POINTS - 1)], _POINTS)
        return Tabulated(grid, chi2(grid)).minimum

    def dips(self, most: int) -> Floats:
        """The points of the grid that are lower than their neighbours: at most so many, and the lowest first."""
        padded = np.pad(self.chi2, 1, constant_values=np.inf)
        rows = np.flatnonzero((self.chi2 < padded[:-2]) & (self.chi2 <= padded[2:]))
        return self.grid[rows[np.argsort(self.chi2[rows])[:most]]]

    def interval(self, delta_chi2: float) -> tuple[float, float]:
        """Where χ² has risen by this much, or the bounds if it has not."""
        best, lowest = self.minimum
        # The signed root of Δχ² is nearly straight, and so interpolates well.
        root = np.sign(self.grid - best) * np.sqrt(np.maximum(self.chi2 - lowest, 0))
        lower, upper = np.interp([-(delta_chi2**0.5), delta_chi2**0.5], root, self.grid).tolist()
        return lower, upper

    @cached_property
    def _density(self) -> Floats:
        return np.exp(-0.5 * (self.chi2 - self.chi2.min()))

    @cached_property
    def _masses(self) -> Floats:
        return self._density * _SIMPSON * (self.grid[1] - self.grid[0])

    @property
    def log_integral(self) -> float:
        """ln ∫ exp(−χ²/2) dx."""
        return float(np.log(self._masses.sum()) - 0.5 * self.chi2.min())

    def moments(self) -> tuple[float, float]:
        """The posterior's mean and variance."""
        shares = self._masses / self._masses.sum()
        mean = float((shares * self.grid).sum())
        return mean, float((shares * (self.grid - mean) ** 2).sum())

    def samples(self, size: int, rng: np.random.Generator) -> Floats:
        """From the posterior. They are stratified, so their quantiles have no noise."""
        return np.interp((rng.permutation(size) + 0.5) / size, self.cumulative(), self.grid)

    def share_below(self, value: float) -> float:
        return float(np.interp(value, self.grid, self.cumulative()))

    def cumulative(self) -> Floats:
        """The posterior probability below each point of the grid."""
        below = np.cumsum(self._density) - (self._density + self._density[0]) / 2
        return np.maximum.accumulate(below / below[-1])
