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
    from .quasar_report import QuasarRun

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
    analysis = QuasarRun.start(quasars, expansion, args.seed, args.progress, **settings)
    fit, _ = analysis.fit_cosmology(**model)
    if args.with_supernovae and isinstance(supernovae, fc.Supernovae):
        alone = fc.fit_cosmology(supernovae, **model, **analysis.options)
        both = fc.fit_cosmology(supernovae, analysis.diagram, **model, **analysis.options)
        analysis.add("cosmology_supernovae", alone, "From the supernovae:")
        analysis.add("cosmology_both", both, "From both:")
    if args.reconstruct:
        analysis.reconstruct(**process)
    for name in "bins", "correlation", "linmix":
        if getattr(args, name):
            getattr(analysis, name)()
    if args.joint and isinstance(supernovae, fc.Supernovae):
        analysis.joint(supernovae, evolve=args.evolve, **process)
    analysis.test_drift()

    report, calibration = analysis.report, analysis.calibration.summary()
    report.lines.pop()
    headline = {name: calibration[name] for name in ("n_quasars", "n_excluded", "effective_size", "simulated")}
    headline["notes"] = [*quasars.notes, *getattr(supernovae, "notes", ())]
    report.numbers = {"parameters": calibration["parameters"] | fit.summary()["parameters"]} | headline | report.numbers
    return report
