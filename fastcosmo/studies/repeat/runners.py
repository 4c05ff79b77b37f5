"""Batches of repeats, in order, from the local threads or from the caller's Dask cluster."""

import pickle
import time
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from typing import Any

from ...errors import InputError
from ...kernels.pool import get_threads
from ...version import __version__
from .rows import Repeatable, Rows, compute

# Long beside the cost of handing out a batch, and short enough that little is lost or idle at the end of a run.
_BATCH_SECONDS = 0.5
_MAX_BATCH = 10_000
# For each thread of the cluster: one batch running, and some ready for while the oldest is awaited.
_IN_FLIGHT = 4
# Dask's client and scheduler manage some hundreds of tasks a second, so a larger cluster gets longer batches.
_TASKS_A_SECOND = 100
# Dask warns of a task above 10 MB, which a supernova covariance can exceed.
_PIECE_BYTES = 4_000_000
# A hole of 24 MB holds the temporary arrays of one repeat; see `_on_worker`.
_HOLE_BLOCKS = 200


class _Batches:
    """Cuts spans of repeats into batches, whose `size` follows the time that earlier ones took."""

    def __init__(self, spans: Sequence[range], size: int) -> None:
        self.spans = spans
        self.size = size
        self.left = sum(map(len, spans))

    def __iter__(self) -> Iterator[range]:
        for span in self.spans:
            while span:
                batch, span = span[: self.size], span[self.size :]
                self.left -= len(batch)
                yield batch

    def resize(self, rows: int, seconds: float, goal: float, least: int = 1) -> None:
        # Growth is limited because a few quick failures say little about the repeats to come.
        self.size = max(least, min(int(rows * goal / max(seconds, 1e-6)), 8 * rows, _MAX_BATCH))


def run_locally(job: Repeatable, spans: Sequence[range]) -> Generator[Rows, None, None]:
    """Compute the repeats in `spans` on the thread pool."""
    threads = get_threads()
    batches = _Batches(spans, threads)
    for span in batches:
        rows, seconds = _timed(job, span, threads)
        batches.resize(len(rows), seconds, _BATCH_SECONDS, least=threads)
        yield rows


def run_on_cluster(job: Repeatable, spans: Sequence[range], client: Any) -> Generator[Rows, None, None]:
    """Compute the repeats in `spans` on a Dask cluster, whose workers may come and go."""
    from distributed import KilledWorker

    shared = _share(job, client)
    batches = _Batches(spans, 1)
    upcoming = iter(batches)
    pending: deque[Any] = deque()
    try:
        while True:
            # Asking costs a message to the scheduler, so it is done about once for each round of batches.
            threads = max(1, sum(client.nthreads().values()))
            for _ in range(threads):
                while len(pending) < _IN_FLIGHT * threads and (span := next(upcoming, None)):
                    pending.append(client.submit(_on_worker, shared, span, pure=False))
                if not pending:
                    return
                rows, seconds = pending[0].result()
                pending.popleft()
                batches.resize(len(rows), seconds, max(_BATCH_SECONDS, threads / _TASKS_A_SECOND))
                batches.size = max(1, min(batches.size, batches.left // (2 * threads)))  # So all finish together.
                yield rows
    except KilledWorker as error:
        raise InputError(
            "every Dask worker that took one batch of repeats died; see the workers' logs and memory limit"
        ) from error
    except CancelledError as error:
        raise InputError("the Dask cluster closed, or cancelled the work, before the run had finished") from error
    finally:
        if pending and client.status == "running":
            client.cancel(list(pending))


def _timed(job: Repeatable, span: range, threads: int) -> tuple[Rows, float]:
    began = time.perf_counter()
    return compute(job, span, threads), time.perf_counter() - began


def _on_worker(job: Repeatable, span: range) -> tuple[Rows, float]:
    # Dask starts workers with MALLOC_TRIM_THRESHOLD_ set. glibc then maps and unmaps every array above 128 kB, and
    # page faults take most of a repeat's time. But it first looks for a hole in the heap, so leave it a large one:
    # free a run of small blocks, all but the highest. The worker's settings stay as they are.
    blocks = [b""] * _HOLE_BLOCKS
    for i in range(_HOLE_BLOCKS):
        blocks[i] = bytes(120_000)
    blocks = [max(blocks, key=id)]
    return _timed(job, span, 1)


def _share(job: Repeatable, client: Any) -> Any:
    """Send the job to the cluster, once.

    Scattered data needs a worker to be up already, and is lost with the workers that hold it. The result of a task
    does not and is not: the scheduler keeps the task, and runs it again.
    """
    import cloudpickle

    try:
        data = cloudpickle.dumps(job)
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(f"the scheme or the model cannot be sent to Dask workers: {error}") from error
    starts = range(0, len(data), _PIECE_BYTES)
    pieces = [client.submit(bytes, data[start : start + _PIECE_BYTES], pure=False) for start in starts]
    return client.submit(_unpack, __version__, *pieces, pure=False)


def _unpack(version: str, *pieces: bytes) -> Repeatable:
    if version != __version__:
        raise InputError(f"a Dask worker has fastcosmo {__version__} and the client has {version}; install the same")
    try:
        return pickle.loads(b"".join(pieces))
    except ImportError as error:
        raise InputError(f"a Dask worker cannot import what the scheme or the model needs: {error}") from error
