"""Threads that take turns to run Python. A turn is only a hint, so nothing may hang on one."""

import multiprocessing
import os
import threading

import numpy as np
import pytest

from fastcosmo.kernels._matrices import matmul
from fastcosmo.kernels._turns import Turns, leave_line
from fastcosmo.kernels.pool import run_chunks

LEFT, RIGHT = np.random.default_rng(1).integers(9, size=(2, 200, 200)).astype(float)  # Enough to release the GIL.


def multiplies():
    assert np.array_equal(matmul(LEFT, RIGHT), LEFT @ RIGHT)


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_every_item_is_done_once(threads, set_threads):
    set_threads(threads)
    done = []

    def task(start, stop):
        multiplies()
        done.extend(range(start, stop))

    run_chunks(task, 60, 1.0, in_turns=True)
    assert sorted(done) == list(range(60))


def test_a_thread_that_waits_in_its_turn_does_not_stop_the_others(set_threads):
    set_threads(4)
    meeting = threading.Barrier(4)

    def task(start, stop):
        for _ in range(3):
            multiplies()
            meeting.wait(30)

    run_chunks(task, 4, 1.0, in_turns=True)
    assert not meeting.broken


def test_a_thread_that_never_left_its_line_can_go_on():
    Turns().__enter__()
    try:
        rubbish = [Turns() for _ in range(100)]
        del rubbish
        multiplies()
    finally:
        leave_line()


def test_an_error_in_a_turn_is_raised_and_the_pool_goes_on(set_threads):
    set_threads(3)
    with pytest.raises(ZeroDivisionError):
        run_chunks(lambda start, stop: (multiplies(), 1 / (start - 7)), 30, 1.0, in_turns=True)
    done = []
    run_chunks(lambda start, stop: (multiplies(), done.append(start)), 9, 1.0)
    assert sorted(done) == list(range(9))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_that_is_forked_in_a_turn_waits_for_no_other(set_threads):
    set_threads(3)
    children = []
    forking = threading.Lock()  # Some libraries refuse two forks at once.

    def in_child():
        matmul(LEFT, RIGHT)
        os._exit(0)  # Python's own exit would join the pool's threads, of which this may be one.

    def task(start, stop):
        matmul(LEFT, RIGHT)
        if start % 10 == 5:
            child = multiprocessing.get_context("fork").Process(target=in_child, daemon=True)
            children.append(child)
            with forking:
                child.start()

    run_chunks(task, 60, 1.0, in_turns=True)
    for child in children:
        child.join(30)
    assert [child.exitcode for child in children] == [0] * 6
