"""`fastcosmo demo`: the whole pipeline, with no network and no data folder."""

import argparse

import fastcosmo as fc

from .report import Report

HELP = "run everything on the real megamasers and on simulated supernovae and quasars"
DEFAULT_OUT = "fastcosmo-demo"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has no options of its own."""


def run(args: argparse.Namespace) -> Report:
    from ..fits.trend import measure_trend
    from .candle_report import CandleReport
    from .maser_paper import paper as maser_paper

    masers, _ = maser_paper(args.seed, args.progress)
    supernovae, quasars = fc.simulate.supernovae(seed=3 * args.seed + 1), fc.simulate.quasars(seed=3 * args.seed + 2)
    expansion = fc.reconstruct(supernovae, seed=args.seed, progress=args.progress)
    calibration = fc.calibrate(quasars, expansion, seed=args.seed)
    analysis, diagram = CandleReport(quasars, calibration), calibration.hubble_diagram(quasars)
    fit, trend = fc.fit_cosmology(diagram, seed=args.seed), measure_trend(calibration, quasars)
    analysis.add("residuals", fc.residual_tests(calibration))
    analysis.add_diagram(diagram)
    analysis.add_cosmology(fit, fc.fit_cosmology(diagram[diagram.calibrated], seed=args.seed))
    analysis.add_trend(trend)
    analysis.add_history(fc.reconstruct(diagram, draws=4000, seed=args.seed, progress=args.progress))

    recovered = {name: calibration[name] for name in calibration.names}
    recovered |= {"Omega_m0": fit["Omega_m0"], "beta_z": trend.drifting["beta_z"]}
    truth = {name: fc.simulate.TRUTH.get(name, 0.0) for name in recovered}
    lines = [
        "== Megamasers: the six real galaxies ==",
        *masers.lines,
        "",
        f"== Quasars: {len(quasars):,} simulated quasars, calibrated on {len(supernovae):,} simulated supernovae ==",
        f"{'':10}{'truth':>8}{'recovered':>22}{'off by':>9}",
    ]
    for name, estimate in recovered.items():
        offset = (estimate.mean - truth[name]) / estimate.std
        lines.append(f"{name:10}{truth[name]:8.3f}{estimate.mean:13.4f} ± {estimate.std:.4f}{offset:+8.1f}σ")
    lines += ["", "For the real catalogues, run: fastcosmo reproduce --out results"]

    report = Report(lines, {"parameters": {name: vars(each) for name, each in recovered.items()}, "truth": truth})
    report.numbers["simulated"] = True
    report.include("masers", masers)
    report.include("quasars", analysis, prefix="simulated_")
    return report
