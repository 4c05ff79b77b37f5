"""`fastcosmo compile`: fill the cache of kernels, by running every kind of analysis on a small simulated sample."""

import argparse
import warnings
from collections import Counter

import fastcosmo as fc

from ..errors import ConvergenceWarning, InputError
from .report import Report

HELP = "compile every kernel now, for a container image or before a cluster job"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has no options of its own."""


def run(args: argparse.Namespace) -> Report:
    from ..kernels import cache
    from ..progress import progress_bar

    paths = _candles, _cosmology, _distance_tables
    with (
        # No result is used, and whether a fit to so few data converges can hang on the compiler's rounding.
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        progress_bar(args.progress, "compiling", len(paths), " analyses") as advance,
    ):
        for path in paths:
            path()
            advance(1)
    counts = Counter(cache.places.values())
    if None in counts:
        tried = " or ".join(map(str, cache.folders()))
        raise InputError(f"cannot write kernels to {tried}; set NUMBA_CACHE_DIR to a folder that has room")
    lines = [f"{count} kernels for this kind of CPU are in {folder}" for folder, count in counts.items()]
    return Report(lines, {"kernels": {str(folder): count for folder, count in counts.items()}})


def _candles() -> None:
    quasars = fc.simulate.quasars(300, seed=1)
    expansion = fc.reconstruct(fc.simulate.supernovae(100, seed=2), seed=1)
    fc.calibrate(quasars, expansion, effective_size=100, seed=1).hubble_diagram(quasars)
    fc.calibrate(quasars, expansion, scatter="student", effective_size=100, seed=1)
    best = [fc.simulate.TRUTH[name] for name in ("gamma", "beta", "delta")]
    for draws in expansion, expansion.log_distance(quasars.z)[:20]:
        likelihood = fc.QuasarLikelihood(quasars, draws)
        likelihood(best)
        likelihood([best, best])
        likelihood.exact(best)


def _cosmology() -> None:
    from ..models.builtin import MODELS

    probes = fc.simulate.supernovae(100, seed=1), fc.simulate.bao(seed=2), fc.datasets.megamasers()
    fc.fit_cosmology(*probes, effective_size=100, seed=1)
    fc.profile_cosmology(*probes)
    fc.compare_models(*probes[:2], model="wcdm", mocks=100, seed=1)
    fc.fit_cosmology(probes[1], model="w0wacdm", effective_size=100, seed=1)
    fc.fit_cosmology(probes[1], fc.datasets.cmb(), effective_size=100, seed=1)
    for model in MODELS.values():
        fc.profile_cosmology(probes[1], model=model, scan="h_rd", restarts=0)


def _distance_tables() -> None:
    """What users' own Numba code calls. It may ask for other types of argument too."""
    compiled = fc.compiled
    table = compiled.distance_table(1.0, 70.0, 0.3)
    compiled.model_reaches(1.0, 0.3)
    compiled.comoving_distance(table, 1.0)
    compiled.transverse_comoving_distance(table, 1.0)
    compiled.angular_diameter_distance(table, 1.0)
    compiled.luminosity_distance(table, 1.0)
