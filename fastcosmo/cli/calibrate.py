"""`fastcosmo calibrate`: calibrate quasars on supernovae, fit a cosmology, and test the relation."""

import argparse

import fastcosmo as fc

from ..errors import InputError
from .inputs import add_input_options, read_inputs
from .report import Report

HELP = "calibrate quasars on supernovae, fit a cosmology to them, and test for drift"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_options(parser)
    group = parser.add_argument_group("the calibration")
    group.add_argument("--draws", type=int, default=1000, metavar="N", help="of each new reconstruction (%(default)s)")
    group.add_argument("--hyperprior", choices=("flat", "log-flat"), default="flat", help="of the GP (%(default)s)")
    group.add_argument("--method", choices=("quadrature", "emcee"), default="quadrature", help="(%(default)s)")
    group.add_argument("--evolve", action="append", default=[], choices=("beta", "gamma"), help="let it drift with z")
    group.add_argument("--quadratic", action="store_true", help="add a quadratic term to the relation")
    group.add_argument("--scatter", choices=("gaussian", "student"), default="gaussian", help="(%(default)s)")
    group.add_argument("--extrapolate", action="store_true", help="keep quasars beyond the supernovae's redshifts")
    group = parser.add_argument_group("the cosmology")
    group.add_argument(
        "--model", type=str.lower, choices=("lcdm", "wcdm", "w0wacdm"), default="lcdm", help="(%(default)s)"
    )
    group.add_argument("--curved", action="store_true", help="free the curvature")
    group.add_argument(
        "--with-supernovae", action="store_true", help="also fit the supernovae, alone and with the quasars"
    )
    group = parser.add_argument_group("further analyses")
    group.add_argument("--reconstruct", action="store_true", help="reconstruct the expansion from the quasars")
    group.add_argument("--bins", action="store_true", help="gamma and delta in narrow bins of redshift")
    group.add_argument("--correlation", action="store_true", help="test for residuals correlated in redshift")
    group.add_argument("--linmix", action="store_true", help="cross-check the relation with LINMIX")
    group.add_argument("--joint", action="store_true", help="fit supernovae and quasars together, with no cosmology")


def run(args: argparse.Namespace) -> Report:
    from ..candles.residuals import FEWEST
    from ..fits.trend import measure_trend
    from .candle_report import CandleReport

    quasars, supernovae = read_inputs(args)
    process, model = {"draws": args.draws, "hyperprior": args.hyperprior}, {"model": args.model, "curved": args.curved}
    if args.joint and (args.quadratic or args.scatter != "gaussian" or "gamma" in args.evolve):
        raise InputError("--joint takes the plain relation or --evolve beta, and no other form")
    if isinstance(supernovae, fc.Supernovae):
        expansion = fc.reconstruct(supernovae, **process, seed=args.seed, progress=args.progress)
    elif args.joint or args.with_supernovae:
        raise InputError("--joint and --with-supernovae need the supernovae themselves, not --expansion")
    else:
        expansion = supernovae
    settings = {name: getattr(args, name) for name in ("method", "evolve", "quadratic", "scatter", "extrapolate")}
    options = {"seed": args.seed, "progress": args.progress}
    calibration = fc.calibrate(quasars, expansion, **settings, **options)
    report, diagram = CandleReport(quasars, calibration), calibration.hubble_diagram(quasars)
    if calibration.n_candles >= FEWEST:
        report.add("residuals", fc.residual_tests(calibration))
    report.add_diagram(diagram)
    inside = diagram.z <= expansion.z_max
    near = None if inside.all() or not inside.any() else fc.fit_cosmology(diagram[inside], **model, **options)
    report.add_cosmology(fc.fit_cosmology(diagram, **model, **options), near)
    if args.with_supernovae and isinstance(supernovae, fc.Supernovae):
        report.add("cosmology_supernovae", fc.fit_cosmology(supernovae, **model, **options), "From the supernovae:")
        report.add("cosmology_both", fc.fit_cosmology(supernovae, diagram, **model, **options), "From both:")
    if args.reconstruct:
        report.add_history(fc.reconstruct(diagram, **process, **options))
    if args.bins:
        report.add_bins(fc.redshift_bins(quasars, expansion))
    if args.correlation:
        report.add_correlation(fc.residual_correlation(calibration, quasars, progress=args.progress))
    if args.linmix:
        report.add_linmix(fc.luminosity_relation(quasars, **options))
    if args.joint and isinstance(supernovae, fc.Supernovae):
        report.add_joint(fc.fit_jointly(quasars, supernovae, evolve=args.evolve, **process, **options))
    report.add_trend(measure_trend(calibration, quasars))
    summary = report.numbers["calibration"]
    report.numbers |= {name: summary[name] for name in ("n_quasars", "n_excluded", "effective_size", "simulated")}
    report.numbers["notes"] = [*quasars.notes, *getattr(supernovae, "notes", ())]
    return report
