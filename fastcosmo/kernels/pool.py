"""The one thread pool, on which `nogil` kernels run over chunks of their work."""

import math
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from typing import TypeVar

from .. import checks
from ..progress import Advance
from ._turns import Turns, leave_line

T = TypeVar("T")

# Waking a thread takes some 50 µs, so a shorter job stays on the calling thread.
_INLINE_SECONDS = 2e-4
# Several chunks a thread make up for items of uneven cost, and for a thread that starts late or runs slowly.
_CHUNKS_A_THREAD = 4
_SHORTEST_SECONDS = 1e-4
# A kernel cannot be interrupted, so this bounds the wait after Ctrl-C.
_LONGEST_SECONDS = 0.05

_requested: int | None = None
_executor: tuple[int, ThreadPoolExecutor] | None = None
_lock = threading.Lock()
_local = threading.local()


@checks.keywords()
def set_threads(threads: int | None) -> None:
    """Set how many threads fastcosmo's kernels use, the caller's included. None restores the default."""
    global _requested
    _requested = None if threads is None else checks.count("threads", threads, high=4096)


def get_threads() -> int:
    """The number of threads in use: from `set_threads`, else FASTCOSMO_THREADS, else the CPUs open to this process."""
    if _requested is not None:
        return _requested
    if text := os.environ.get("FASTCOSMO_THREADS", "").strip():
        return checks.count("FASTCOSMO_THREADS", int(text) if text.isdecimal() else text, high=4096)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_chunks(
    task: Callable[[int, int], object],
    items: int,
    seconds_each: float,
    advance: Advance | None = None,
    threads: int | None = None,
    *,
    in_turns: bool = False,
) -> None:
    """Call `task(start, stop)` over chunks that cover `range(items)`, on the calling thread and the pool.

    `seconds_each` is a rough cost of one item, from which the chunks are sized. Where they are cut depends on the
    number of threads, so an item's result must not depend on its chunk. A call from inside a task stays on that
    task's thread; `threads=1` asks for the same from outside. The first error stops the work and is raised.

    Tasks that alternate between Python and the Cython kernels should run `in_turns`, as csrc/_turns.pyx explains.
    """
    if items * seconds_each < _INLINE_SECONDS and advance is None:
        task(0, items)
        return
    nested = getattr(_local, "busy", False)
    threads = 1 if nested else threads or get_threads()
    size = _chunk_size(items, seconds_each, threads)
    starts = iter(range(0, items, size))
    turns = Turns() if in_turns and threads > 1 else nullcontext()
    has_failed = False

    def next_start() -> int | None:
        with _lock:
            return None if has_failed else next(starts, None)

    def work() -> None:
        """Apart from `drain`, since in Python 3.13 a Ctrl-C at the end of a loop can miss the handlers around it."""
        for start in iter(next_start, None):
            stop = min(start + size, items)
            task(start, stop)
            if advance is not None:
                advance(stop - start)

    def drain() -> None:
        nonlocal has_failed
        was_busy = getattr(_local, "busy", False)
        _local.busy = True
        try:
            with turns:
                work()
        except BaseException:
            has_failed = True
            raise
        finally:
            _local.busy = was_busy

    helpers = [_pool(threads - 1).submit(drain) for _ in range(min(threads, math.ceil(items / size)) - 1)]
    try:
        drain()
    finally:
        # A helper that is still queued behind another caller's work has nothing left to do.
        started = [helper for helper in helpers if not helper.cancel()]
    for helper in started:
        helper.result()


def beside(call: Callable[[], T]) -> Callable[[], T]:
    """Start `call`, which should release the GIL, on a spare thread of the pool. Returns what to call for its result.

    That makes the call itself if no thread has begun it.
    """
    if getattr(_local, "busy", False) or (threads := get_threads()) == 1:
        return call
    future = _pool(threads - 1).submit(call)
    return lambda: call() if future.cancel() else future.result()


def interruptibly(call: Callable[[], T]) -> T:
    """Run one long library call that releases the GIL, such as a large inversion, so that Ctrl-C gets through."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome.result()


def _chunk_size(items: int, seconds_each: float, threads: int) -> int:
    share = math.ceil(items / threads)
    wanted = share if threads == 1 else max(share // _CHUNKS_A_THREAD, math.ceil(_SHORTEST_SECONDS / seconds_each))
    return max(1, min(wanted, share, int(_LONGEST_SECONDS / seconds_each)))


def _pool(helpers: int) -> ThreadPoolExecutor:
    global _executor
    with _lock:
        if _executor is None or _executor[0] < helpers:
            _executor = helpers, ThreadPoolExecutor(helpers, thread_name_prefix="fastcosmo")
        return _executor[1]


def _forget_pool() -> None:
    """A forked child inherits the pool and its locks, but none of the threads."""
    global _executor, _lock
    _executor = None
    _lock = threading.Lock()
    leave_line()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_pool)
