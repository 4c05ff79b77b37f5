"""The `bench` fixture. A benchmark is a test function in a file bench_*.py:

    def test_work(bench):
        peers = {"NumPy": numpy_form}
        if jax := bench.peer("jax"):
            peers["JAX"] = jax_form(jax)
        bench.compare("the work", ours, peers, target=20, error=measured_error)

A missed speed target is marked in the table and fails nothing, since it depends on the machine. Assert accuracy.
"""

import importlib
import time
import timeit
from contextlib import contextmanager, nullcontext

import pytest
from results import Results, Row

import fastcosmo as fc

RESULTS = pytest.StashKey[Results]()


def _settle():
    """Wait until this process is idle: BLAS and OpenMP threads spin after a call, on the cores that the next needs."""
    for _ in range(50):
        used = time.process_time()
        time.sleep(0.02)
        if time.process_time() - used < 0.004:
            return


def _plan(call, budget):
    """Warm `call` up. Return the rounds, and the calls in each, that take about `budget` seconds."""
    _settle()
    once = timeit.timeit(call, number=1)
    if once < budget:  # The first call may have paid for cold caches.
        once = timeit.timeit(call, number=1)
    calls = max(1, int(min(0.01, budget / 10) / once))
    return max(3, int(budget / (calls * once))), calls


class Bench:
    def __init__(self, results, benchmark):
        self._results, self._benchmark = results, benchmark

    def peer(self, module):
        """Import a peer. If it is missing, return None, and name it below the table."""
        try:
            return importlib.import_module(module)
        except ImportError:
            self._results.skipped.add(module.partition(".")[0])
            return None

    @contextmanager
    def threads(self, count):
        """Hold both fastcosmo and the peers' BLAS and OpenMP to `count` threads."""
        control = self.peer("threadpoolctl")
        before = fc.get_threads()
        fc.set_threads(count)
        try:
            with control.threadpool_limits(count) if control else nullcontext():
                yield
        finally:
            fc.set_threads(before)

    def time(self, call, budget=0.4):
        """Seconds a call: the best of at least three rounds after a warm-up, in about `budget` seconds."""
        rounds, calls = _plan(call, budget)
        return min(timeit.repeat(call, number=calls, repeat=rounds)) / calls

    def compare(self, work, ours, peers, *, target=None, error=None, peer_errors=None, per=1, budget=0.4, note=""):
        """Time `ours` and each of `peers` ({name: call}), and add a row for each peer. Return our seconds.

        In place of any call, give the seconds that you measured. All times are divided by `per`, the items in a call.
        `target` is the least ratio to the fastest peer, or {name: least ratio}. `error` is ours, and `peer_errors`
        is {name: error}.
        """
        seconds = (self._time_ours(ours, budget) if callable(ours) else ours) / per
        times = {name: (self.time(call, budget) if callable(call) else call) / per for name, call in peers.items()}
        ranked = sorted(times, key=times.get)
        targets = target if isinstance(target, dict) else dict.fromkeys(ranked[:1], target)
        for name in ranked:
            measured = {"value": times[name] / seconds, "unit": "×", "at_least": targets.get(name)}
            peer = {"peer": name, "peer_seconds": times[name], "peer_error": (peer_errors or {}).get(name)}
            self._results.rows.append(Row(work, seconds=seconds, error=error, note=note, **measured, **peer))
        if not peers:
            self._results.rows.append(Row(work, seconds=seconds, error=error, note=note))
        return seconds

    def figure(self, work, value, unit, *, at_least=None, at_most=None, note=""):
        """Add a row with no peer: a growth factor (unit "×"), a time ("s"), memory ("MB"), a share ("%"), a count."""
        self._results.rows.append(
            Row(work, value=float(value), unit=unit, at_least=at_least, at_most=at_most, note=note)
        )

    def series(self, panel, label, sizes, seconds, *, xlabel):
        """Add a line of seconds against size to one panel of the scaling plot."""
        line = {"label": label, "sizes": [float(each) for each in sizes], "seconds": [float(each) for each in seconds]}
        self._results.panels.setdefault(panel, {"xlabel": xlabel, "lines": []})["lines"].append(line)

    def _time_ours(self, call, budget):
        # pytest-benchmark takes one measurement a test, which --benchmark-save and --benchmark-compare then track.
        if self._benchmark.stats or self._benchmark.disabled:
            return self.time(call, budget)
        rounds, calls = _plan(call, budget)
        self._benchmark.pedantic(call, rounds=rounds, iterations=calls)
        return self._benchmark.stats.stats.min


@pytest.fixture
def bench(request, benchmark):
    yield Bench(request.config.stash[RESULTS], benchmark)
    benchmark.skipped = not benchmark.stats  # Else it warns of a test that records only figures.


def pytest_configure(config):
    config.stash[RESULTS] = Results()


def pytest_terminal_summary(terminalreporter, config):
    results = config.stash[RESULTS]
    if results.rows or results.panels or results.skipped:
        terminalreporter.section("fastcosmo benchmarks")
        terminalreporter.write_line(results.table())
        for path in results.save(config.rootpath / "results"):
            terminalreporter.write_line(f"Saved {path}")
