"""`fastcosmo demo`: the whole pipeline, with no network and no data folder."""

import argparse
from typing import Any

import fastcosmo as fc

from . import calibrate
from .fit import fit_report
from .inputs import Inputs
from .report import Report

HELP = "run everything on the real megamasers, BAO and CMB, and on simulated supernovae and quasars"
DEFAULT_OUT = "fastcosmo-demo"
_MOCKS = 1000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has no options of its own."""


def run(args: argparse.Namespace) -> Report:
    from .maser_paper import paper as maser_paper

    masers, _ = maser_paper(args.seed, args.progress)
    report = Report(["== Megamasers: the six real galaxies ==", *masers.lines, ""])
    report.include("masers", masers)

    both = fc.fit_cosmology(fc.datasets.desi_dr2(), fc.datasets.megamasers(), seed=args.seed, progress=args.progress)
    horizon = fit_report(both)
    report.lines += ["== The sound horizon r_d in Mpc, from those and DESI's real BAO, with no CMB ==", *horizon.lines]
    report.include("desi_and_masers", horizon, prefix="desi_and_masers_")

    with report.attempt("DESI and the CMB"):
        _dark_energy(report, args.seed, args.progress)
    with report.attempt("the simulated quasars"):
        _recover(report, args.seed, args.progress)
    report.lines.append("For the real catalogues, run: fastcosmo reproduce --out results")
    return report


def _dark_energy(report: Report, seed: int, progress: bool) -> None:
    data = fc.datasets.desi_dr2(), fc.datasets.cmb()
    evolving = fit_report(fc.fit_cosmology(*data, model="w0wacdm", seed=seed, progress=progress))
    test = fc.compare_models(*data, model="w0wacdm", mocks=_MOCKS, seed=seed, progress=progress)
    evolving.add("comparison", test)
    evolving.draw("fit_comparison", "model_comparison", test)
    command = f"fastcosmo fit desi cmb --model w0wacdm --compare --mocks {_MOCKS}"
    report.lines += [f"== Does dark energy evolve? {command} ==", *evolving.lines]
    report.include("desi_and_cmb", evolving, prefix="desi_and_cmb_")


def _recover(report: Report, seed: int, progress: bool) -> None:
    """Calibrate simulated quasars as `calibrate` does, and set what comes out beside the truth."""
    supernovae = fc.simulate.supernovae(seed=3 * seed + 1)
    quasars = fc.simulate.quasars(seed=3 * seed + 2)
    options = calibrate.defaults(seed=seed, progress=progress, reconstruct=True, draws=4000)
    analysis = calibrate.analyse(Inputs(quasars, (supernovae,)), options)
    report.include("quasars", analysis, prefix="simulated_")

    recovered: dict[str, Any] = dict(analysis.numbers["parameters"])
    recovered["beta_z"] = analysis.numbers["drift"]["parameters"]["beta_z"]
    truth = {name: fc.simulate.TRUTH.get(name, 0.0) for name in recovered}
    report.numbers |= {"parameters": recovered, "truth": truth, "simulated": True}
    report.lines += [
        f"== Quasars: {len(quasars):,} simulated quasars, calibrated on {len(supernovae):,} simulated supernovae ==",
        f"{'':10}{'truth':>8}{'recovered':>22}{'off by':>9}",
    ]
    for name, estimate in recovered.items():
        mean, std = estimate["mean"], estimate["std"]
        report.lines.append(f"{name:10}{truth[name]:8.3f}{mean:13.4f} ± {std:.4f}{(mean - truth[name]) / std:+8.1f}σ")
    report.lines += [*analysis.warnings(), ""]
