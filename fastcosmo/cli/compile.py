"""`fastcosmo compile`: fill the cache of kernels, by running every kind of analysis on a small simulated sample."""

import argparse
from collections import Counter

import fastcosmo as fc

from ..errors import InputError
from .report import Report

HELP = "compile every kernel now, for a container image or before a cluster job"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has no options of its own."""


def run(args: argparse.Namespace) -> Report:
    from ..kernels import cache
    from ..progress import progress_bar

    paths = _masers, _candles
    with progress_bar(args.progress, "compiling", len(paths), " analyses") as advance:
        for path in paths:
            path()
            advance(1)
    counts = Counter(cache.places.values())
    if None in counts:
        tried = " or ".join(map(str, cache.folders()))
        raise InputError(f"cannot write kernels to {tried}; set NUMBA_CACHE_DIR to a folder that has room")
    lines = [f"{count} kernels for this kind of CPU are in {folder}" for folder, count in counts.items()]
    return Report(lines, {"kernels": {str(folder): count for folder, count in counts.items()}})


def _masers() -> None:
    masers = fc.datasets.megamasers()
    fc.profile_h0(masers)
    fc.sample_h0(masers, seed=1)


def _candles() -> None:
    expansion = fc.reconstruct(fc.simulate.supernovae(200, seed=1), seed=1)
    fc.calibrate(fc.simulate.quasars(300, seed=2), expansion, seed=1)
