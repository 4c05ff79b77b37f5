"""`fastcosmo calibrate`: calibrate candles, fit a cosmology, and test the relation."""

import argparse
from typing import TYPE_CHECKING, Any

import fastcosmo as fc

from ..errors import InputError
from .inputs import Inputs, add_input_options, read_inputs
from .model_options import add_model_options, model_options
from .relation_options import add_relation_options, relation_options
from .report import Report

if TYPE_CHECKING:
    from ..candles.diagram import HubbleDiagram
    from .candle_report import CandleReport

HELP = "calibrate candles, fit a cosmology with them, and test for a trend in redshift"
_HEADLINE = ("n_candles", "n_quasars", "n_excluded", "effective_size", "simulated")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_options(parser)
    add_relation_options(parser)
    group = parser.add_argument_group("the calibration")
    group.add_argument("--hyperprior", choices=("flat", "log-flat"), default="flat", help="of the GP (%(default)s)")
    group.add_argument("--method", default="auto", help="auto, or emcee as a slow cross-check")
    group = add_model_options(parser, "lcdm")
    group.add_argument("--with-calibrators", action="store_true", help="also fit the calibrators alone")
    group = parser.add_argument_group("further analyses")
    group.add_argument("--reconstruct", action="store_true", help="reconstruct the expansion from the candles")
    group.add_argument("--bins", action="store_true", help="gamma and delta in narrow bins of redshift")
    group.add_argument("--correlation", action="store_true", help="test for residuals correlated in redshift")
    group.add_argument("--linmix", action="store_true", help="cross-check the relation with LINMIX")
    group.add_argument("--joint", action="store_true", help="fit calibrators and candles together, with no cosmology")


def run(args: argparse.Namespace) -> Report:
    if args.expansion is not None and (args.joint or args.with_calibrators):
        raise InputError("--joint and --with-calibrators need the calibrating data themselves, not --expansion")
    return analyse(read_inputs(args), args)


def analyse(inputs: Inputs, args: argparse.Namespace) -> "CandleReport":
    """Calibrate, and then take each later step that can be taken."""
    from ..candles.diagnostics.residuals import FEWEST
    from .candle_report import CandleReport

    candles = inputs.candles
    model = model_options(args)
    options: dict[str, Any] = {"seed": args.seed, "progress": args.progress}
    process: dict[str, Any] = {"draws": args.draws, "hyperprior": args.hyperprior, **options}
    expansion = inputs.expansion(**process)
    relation = relation_options(args)
    calibration = fc.calibrate(
        candles, expansion, **relation, extrapolate=args.extrapolate, method=args.method, **options
    )
    report = CandleReport(candles, inputs.probes, calibration)
    summary = report.numbers["calibration"]
    report.numbers |= {name: summary[name] for name in _HEADLINE if name in summary}

    if calibration.n_candles >= FEWEST:
        with report.attempt("the tests of the residuals"):
            report.add("residuals", fc.residual_tests(calibration))
    diagram = None
    with report.attempt("the Hubble diagram"):
        diagram = calibration.hubble_diagram(candles, trend=not args.no_trend)
        report.add_diagram(diagram)
    if diagram is not None:
        with report.attempt("the cosmological fit"):
            _fit(report, diagram, model | options, args.with_calibrators)
        if args.reconstruct:
            with report.attempt("--reconstruct"):
                report.add_history(fc.reconstruct(diagram, **process))
    if args.bins:
        with report.attempt("--bins"):
            report.add_bins(fc.redshift_bins(candles, expansion, errors=calibration.relation.form.errors))
    if args.correlation:
        with report.attempt("--correlation"):
            report.add_correlation(fc.residual_correlation(calibration, candles, progress=args.progress))
    if args.linmix:
        with report.attempt("--linmix"):
            report.add_linmix(fc.luminosity_relation(candles, **options))
    if args.joint:
        with report.attempt("--joint"):
            report.add_joint(fc.fit_jointly(candles, *inputs.probes, trend=not args.no_trend, **relation, **process))
    with report.attempt("the trend test"):
        _test_trend(report, is_flat_lcdm=model == model_options(defaults()))
    return report


def defaults(**changed: Any) -> argparse.Namespace:
    """The command's own options when none is given, but for those `changed`."""
    add_arguments(parser := argparse.ArgumentParser())
    return parser.parse_args([], argparse.Namespace(**changed))


def _fit(report: "CandleReport", diagram: "HubbleDiagram", options: dict[str, Any], print_alone: bool) -> None:
    fit = fc.fit_cosmology(diagram, **options)
    inside = diagram.z <= report.expansion.z_max
    report.add_cosmology(fit, lambda: fc.fit_cosmology(*report.probes, **options))
    if inside.any() and not inside.all():
        with report.attempt("the fit within the calibrators' redshifts"):
            report.add_inside(fc.fit_cosmology(diagram[inside], **options))
    if print_alone:
        label = report.expansion.label
        name = "cosmology_supernovae" if label == "supernovae" else "cosmology_calibrators"
        report.add(name, fc.fit_cosmology(*report.probes, **options), f"From the {label} alone:")
        report.numbers["cosmology_both"] = report.numbers["cosmology"]
        report.results["cosmology_both"] = fit


def _test_trend(report: "CandleReport", is_flat_lcdm: bool) -> None:
    from ..studies.trend import measure_trend

    fit: Any = report.results.get("cosmology")
    is_known = is_flat_lcdm and fit is not None and "beta_z" in fit
    try:
        report.add_trend(measure_trend(report.calibration, report.candles, fit["Omega_m0"] if is_known else None))
    except InputError as error:  # Too few objects or redshifts, which is no fault of the command.
        report.lines += [f"Trend test: not possible, so the relation is untested: {error}", ""]
        report.numbers["drift"] = {"error": str(error)}
