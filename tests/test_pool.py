import os
import subprocess
import sys
import threading
import time

import pytest

import fastcosmo as fc
from fastcosmo.kernels.pool import beside, interruptibly, run_chunks


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize("items", [0, 1, 7, 1000])
def test_every_item_is_done_once(threads, items, set_threads):
    set_threads(threads)
    done, counted = [], []
    run_chunks(lambda i, j: done.extend(range(i, j)), items, 0.01, counted.append)
    assert sorted(done) == list(range(items)) and sum(counted) == items


def test_the_set_number_of_threads_work_at_once_and_nested_calls_stay_put(set_threads):
    set_threads(3)
    meeting, pairs = threading.Barrier(3), []

    def outer(i, j):
        meeting.wait(30)
        mine = threading.get_ident()
        run_chunks(lambda i, j: pairs.append((mine, threading.get_ident())), 4, 1.0)

    run_chunks(outer, 3, 1.0)
    assert all(a == b for a, b in pairs) and len(set(pairs)) == 3


@pytest.mark.parametrize("threads", [1, 2])
def test_a_call_beside_is_made_once_and_raises_in_the_caller(threads, set_threads):
    set_threads(threads)
    made = []
    assert beside(lambda: made.append(1) or 7)() == 7 and made == [1]
    result = beside(lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        result()


def test_a_call_beside_does_not_wait_for_a_busy_pool(set_threads):
    set_threads(2)
    free = threading.Event()
    blockers = [beside(lambda: free.wait(30)) for _ in range(64)]  # More than any earlier test left in the pool.
    assert beside(threading.get_ident)() == threading.get_ident()
    free.set()
    assert all(each() for each in blockers)


def test_an_error_stops_the_work(set_threads):
    set_threads(2)
    started = []

    def task(i, j):
        started.append(i)
        time.sleep(0.001)
        if i == 3:
            raise KeyError(i)

    with pytest.raises(KeyError):
        run_chunks(task, 100_000, 1.0)
    assert len(started) < 50_000
    with pytest.raises(ZeroDivisionError):
        interruptibly(lambda: 1 / 0)


def test_settings(monkeypatch, set_threads):
    monkeypatch.setenv("FASTCOSMO_THREADS", "7")
    assert fc.get_threads() == 7
    set_threads(2)
    assert fc.get_threads() == 2
    set_threads(None)
    monkeypatch.setenv("FASTCOSMO_THREADS", "many")
    with pytest.raises(fc.InputError, match="'many'"):
        fc.get_threads()
    with pytest.raises(fc.InputError, match="threads = 0"):
        set_threads(0)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_the_default_follows_the_affinity(monkeypatch):
    monkeypatch.delenv("FASTCOSMO_THREADS", raising=False)
    script = (
        "import os, fastcosmo; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); print(fastcosmo.get_threads())"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"1"
