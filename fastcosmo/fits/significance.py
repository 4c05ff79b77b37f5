"""A p-value from the count of mocks that are as extreme as the data."""

import math
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import checks
from ..checks import Floats
from ..inference.goodness import chi2_tail
from ..tables import cells
from ..tables.cells import Cell

MOCKS = 10_000
SIGMA = Cell(r"$\sigma$", "σ")

# Fits agree to about this, so a Δχ² that is closer than it to the data's is a tie.
_TIE = 1e-4


class MockTest:
    """A test in which, of some `mocks`, those `exceeding` are at least as extreme as the data."""

    if TYPE_CHECKING:

        @property
        def mocks(self) -> int: ...
        @property
        def exceeding(self) -> int: ...

    @property
    def is_limit(self) -> bool:
        """Whether no mock is as extreme. `p_value` is then a 95% upper limit, and `sigma` a lower one."""
        return not self.exceeding

    @property
    def p_value(self) -> float:
        """The chance of a result this extreme if the mocks' model is true. The data count as one more mock."""
        if self.is_limit:
            return 1 - (1 - cells.LIMIT_LEVEL) ** (1 / self.mocks)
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
        """The Monte Carlo standard error of `sigma`."""
        return self.p_value_error / (2 * NormalDist().pdf(self.sigma))

    def _test_summary(self) -> dict[str, Any]:
        names = ["mocks", "exceeding", "p_value", "p_value_error", "is_limit", "sigma", "sigma_error"]
        return {name: getattr(self, name) for name in names}

    def _test_cells(self) -> list[Cell]:
        """p and σ."""
        if self.is_limit:
            return [cells.limit("<", self.p_value, self.p_value), cells.limit(">", self.sigma, 0.1)]
        return [cells.measurement(self.p_value, self.p_value_error), cells.measurement(self.sigma, self.sigma_error)]

    def _test_line(self) -> str:
        if self.is_limit:
            return f"{self.mocks:,} mocks: p < {self.p_value:.2g}, over {self.sigma:.2f}σ"
        p_value = f"p = {self.p_value:#.3g} ± {self.p_value_error:#.2g}"
        return f"{self.mocks:,} mocks: {p_value}, {self.sigma:.2f}σ ± {self.sigma_error:.2f}"

    def _limit_notes(self) -> list[str]:
        note = f"none of the {self.mocks:,} mocks is as extreme, so p is a 95% limit; more mocks would tighten it"
        return [note] if self.is_limit else []


class GainTest(MockTest):
    """One that keeps the `delta_chi2` that the data gain, and each mock's."""

    mock_delta_chi2: Floats

    if TYPE_CHECKING:

        @property
        def delta_chi2(self) -> float: ...

    @property
    def mocks(self) -> int:
        """How many mocks were fitted."""
        return len(self.mock_delta_chi2)

    @property
    def exceeding(self) -> int:
        """How many mocks gain at least as much as the data do."""
        return int(count_reaching(self.mock_delta_chi2, self.delta_chi2))


def enough_mocks(mocks: object) -> int:
    """Enough to rank the data among."""
    return checks.count("mocks", mocks, low=10, high=10**8)


def count_reaching(statistics: Floats, values: Floats | float) -> Any:
    """How many of the Δχ² in `statistics` are at least each of the `values`. A NaN counts, against significance."""
    least = np.subtract(values, _TIE)
    # One value needs no sorted copy, which would double the memory of many mocks.
    below = np.sort(statistics).searchsorted(least) if least.ndim else np.count_nonzero(statistics < least)
    return len(statistics) - below


def wilks_sigma(delta_chi2: float, dof: int) -> float:
    """The significance by Wilks' theorem, which holds for Gaussian parameters far from their bounds."""
    p_value = chi2_tail(delta_chi2, dof)
    # Beyond the smallest float, the number of parameters hardly matters.
    return _sigma(p_value) if p_value > 1e-300 else math.sqrt(delta_chi2)


def unconverged(failures: int, mocks: int) -> tuple[list[str], list[str]]:
    """The faults and the cautions that so many mocks give, whose fits did not converge."""
    notes = [f"the fits of {failures:,} mocks did not converge"] if failures > 0.001 * mocks else []
    return (notes, []) if failures > 0.02 * mocks else ([], notes)


def _sigma(p_value: float) -> float:
    return abs(NormalDist().inv_cdf(p_value / 2))
