"""A cost with its data and parameters, ready for the fitting engine."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

from ..checks import Floats
from ..errors import InputError
from ..kernels.optimiser._engine import Fitter
from ..kernels.pool import interruptibly
from .parameters import Parameters

T = TypeVar("T")
Cost = Callable[[Floats, Any], float]


class Objective:
    """What the kernels need to minimise a cost, whose calls take so many `seconds`. It serves one public call."""

    compiled = True

    def __init__(self, data: Any, parameters: Parameters, seconds: float, threads: int | None) -> None:
        self.data = data
        self.parameters = parameters
        self.seconds = seconds
        self.threads = threads
        self.halted = np.zeros(1, dtype=bool)
        self._attached: tuple[Floats, int] | None = None  # A link to the data, and the entry, for every fitter.
        self._raised: tuple[Floats, BaseException | None] | None = None

    def point_at(self, fitter: Fitter, data: Any) -> None:
        """Give a fitter the cost of `data`, which the caller keeps alive."""
        raise NotImplementedError

    def exception(self) -> InputError | None:
        """The first exception that the cost has raised in a fit, if any, with the parameters there."""
        return None

    @contextmanager
    def fitter(self, free: list[int]) -> Iterator[Fitter]:
        """Yield an engine for one thread. To it, a point where the cost raises an exception has no finite cost."""
        fitter = Fitter(self.parameters.box, free, self.halted)
        if self._attached:
            fitter.attach(self._attached[0].copy(), self._attached[1])
        else:
            self.point_at(fitter, self.data)
            self._attached = (fitter.link.copy(), fitter.entry) if self.compiled else None
        yield fitter
        if self.halted[0]:
            raise fitter.error or KeyboardInterrupt
        if self._raised is None and fitter.raised_at is not None:
            self._raised = fitter.raised_at, fitter.error

    def run(self, work: Callable[[], T]) -> T:
        """Do `work` in such a way that Ctrl-C ends it on every thread."""
        try:
            if self.compiled:
                return work()
            # On another thread, what a signal's handler raises cannot pass for an exception of the cost's. The search
            # visits wild points on purpose, so NumPy's warnings about them are noise.
            return interruptibly(np.errstate(all="ignore")(work))
        except BaseException:
            self.halted[0] = True
            raise

    def calls_per_fit(self, free: list[int]) -> int:
        """Roughly, from a warm start."""
        return 1 + max(len(free) - 1, 0) * (4 + len(free) // 4)


class Installed(Objective):
    """One of the package's own, which was compiled at install. `link_to(data, size)` makes what its `entry` takes."""

    def __init__(
        self,
        entry: int,
        link_to: Callable[[Any, int], Floats],
        data: Any,
        parameters: Parameters,
        seconds: float,
        threads: int | None = None,
    ) -> None:
        super().__init__(data, parameters, seconds, threads)
        self._entry = entry
        self._link_to = link_to

    def point_at(self, fitter: Fitter, data: Any) -> None:
        fitter.attach(self._link_to(data, len(self.parameters.names)), self._entry)
