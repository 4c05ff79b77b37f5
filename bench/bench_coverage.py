"""The coverage table: whether intervals hold the truth as often as they say, in mocks like the real samples."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import audit_mocks
import coverage_candles
import coverage_masers
import coverage_probes
import pytest
from coverage_candles import FALSE_ALARM, LEVELS
from mock_candles import fetched

MOCKS = 1000
ROWS = coverage_candles.ROWS | coverage_probes.ROWS | coverage_masers.ROWS
LEAST_BAND, MOST_ALARMS = 0.62, 0.02
SYMBOLS = {"gamma": "γ", "Omega_m0": "Ωm", "Omega_k0": "Ωk"}
TABLE = Path(__file__).parent / "results" / "coverage.md"


@pytest.fixture
def processes(monkeypatch):
    """One a core, each with one thread."""
    for name in "FASTCOSMO_THREADS", "OPENBLAS_NUM_THREADS":
        monkeypatch.setenv(name, "1")
    with ProcessPoolExecutor(os.cpu_count(), multiprocessing.get_context("spawn")) as pool:
        yield pool


def measure(row):
    return ROWS[row](MOCKS)


def sigmas(share, level):
    return (share - level) / (level * (1 - level) / MOCKS) ** 0.5


def cell(name, shares):
    """In per cent. A share that is 3 binomial σ off has an arrow."""
    if name == FALSE_ALARM:
        return f"{name} in {100 * shares[0]:.1f}"
    marks = [
        "↑" if (off := sigmas(*each)) > 3 else "↓" if off < -3 else "" for each in zip(shares, LEVELS, strict=True)
    ]
    return f"{SYMBOLS.get(name, name)} " + " / ".join(f"{100 * s:.1f}{m}" for s, m in zip(shares, marks, strict=True))


@pytest.mark.slow
def test_coverage(bench, processes):
    table = dict(zip(ROWS, processes.map(measure, ROWS), strict=True))
    lines = ["| Mocks | Covered at 68.3% / 95% |", "|---|---|"]
    intervals, bands, alarms = [], [], []
    for row, found in table.items():
        band = [shares[0] for name, shares in found.items() if name.startswith("band")]
        cells = [cell(name, shares) for name, shares in found.items() if not name.startswith("band")]
        cells += [f"68% band {', '.join(f'{100 * share:.0f}' for share in band)}"] if band else []
        lines.append(f"| {row} | {'; '.join(cells)} |")
        bands, alarms = bands + band, alarms + list(found.get(FALSE_ALARM, ()))
        intervals += [shares for name, shares in found.items() if name != FALSE_ALARM and not name.startswith("band")]
    TABLE.parent.mkdir(exist_ok=True)
    TABLE.write_text("\n".join([*lines, ""]), encoding="utf-8")

    note = f"mocks of {'the real' if fetched() else 'simulated'} samples; the table is in {TABLE.name}"
    low = sum(sigmas(*each) < -3 for shares in intervals for each in zip(shares, LEVELS, strict=True))
    bench.figure(f"intervals that cover 3σ too seldom, of {2 * len(intervals)}", low, "", at_most=0, note=note)
    bench.figure("the 68% band's lowest coverage", 100 * min(bands), "%", at_least=100 * LEAST_BAND)
    bench.figure("most ΛCDM mocks with ln B > 3", 100 * max(alarms), "%", at_most=100 * MOST_ALARMS)


@pytest.mark.slow
def test_audits(bench, processes):
    trials = audit_mocks.TRIALS
    counts = processes.map(audit_mocks.judged, trials, [samples for samples, _ in trials.values()])
    for (truth, (samples, least)), (survived, rejected) in zip(trials.items(), counts, strict=True):
        bench.figure(f"audits of {samples} mocks with truth {truth}: it survives", survived, "", at_least=least)
        if truth != "plain":
            bench.figure("  and the plain relation is rejected", rejected, "", at_least=round(0.94 * samples))
