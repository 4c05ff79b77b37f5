"""`fastcosmo fit`: a cosmological model on any mix of data."""

import argparse
from typing import TYPE_CHECKING, Any

import fastcosmo as fc

from ..errors import InputError
from ..parameter import OF_DATA
from .model_options import add_model_options, add_two_sided_option, data_options, model_named, model_options
from .relation_options import add_relation_options
from .report import Report
from .sources import ANY_DATA, KINDS, DataArgument, add_source_options, read_sources

if TYPE_CHECKING:
    from ..fits.result import CosmologyFit
    from ..models.model import Model

HELP = "fit a cosmological model to any of supernovae, BAO, chronometers, masers, the CMB, BBN and candles"
_DEFAULT_MOCKS = 10_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    data = f"{ANY_DATA}, where KIND is one of {', '.join(KINDS)}"
    parser.add_argument("data", nargs="+", metavar="DATA", help=data)
    group = add_model_options(parser, "lcdm; w0wacdm if --compare has nothing else to test")
    add_two_sided_option(group)
    group.add_argument("--method", default="auto", help="auto, or emcee as a slow cross-check")
    group = parser.add_argument_group("further analyses")
    group.add_argument("--compare", action="store_true", help="the model's significance against the null, from mocks")
    group.add_argument("--null", metavar="MODEL", help="as for --model (lcdm); implies --compare")
    group.add_argument("--mocks", type=int, metavar="N", help=f"how many ({_DEFAULT_MOCKS}); implies --compare")
    group.add_argument("--profile", nargs="+", metavar="NAME", help="one parameter's profile, or the contours of two")
    add_relation_options(parser)
    add_source_options(parser, KINDS)


def run(args: argparse.Namespace) -> Report:
    null = model_named(args.null or "lcdm")
    compares = args.compare or args.null is not None or args.mocks is not None
    model = model_options(args, "w0wacdm" if compares and not args.curved else null)
    if args.profile and len(args.profile) > 2:
        raise InputError(f"--profile {' '.join(args.profile)}: give one name or two, and put DATA before it")
    sources = [DataArgument.of(word, args.kind) for word in args.data]
    data = _read(args, sources)
    shared = model | data_options(args) | {"progress": args.progress}
    fit = fc.fit_cosmology(*data, **shared, method=args.method, seed=args.seed)

    report = fit_report(fit)
    if args.profile:
        with report.attempt("--profile"):
            is_pair = len(args.profile) == 2
            profile = fc.profile_cosmology(*data, scan=args.profile if is_pair else args.profile[0], **shared)
            report.add("profile", profile)
            report.draw("fit_profile", "contours" if is_pair else "delta_chi2", profile)
    if compares:
        with report.attempt("--compare"):
            mocks = _DEFAULT_MOCKS if args.mocks is None else args.mocks
            test = fc.compare_models(*data, null=null, mocks=mocks, **shared, seed=args.seed)
            simple = fc.fit_cosmology(*data, **_for_null(shared, null), method=args.method, seed=args.seed)
            report.add("null_fit", simple, "The null:")
            report.add("comparison", test)
            report.draw("fit_comparison", "model_comparison", test)
            report.texts["comparison_table.tex"] = lambda: simple.to_latex(fit)
    return report


def fit_report(fit: "CosmologyFit") -> Report:
    """The fit, with the figures of its data and of its cosmological parameters."""
    report = Report()
    report.add("fit", fit)
    report.numbers |= {name: report.numbers["fit"][name] for name in ("parameters", "simulated")}
    if shown := _corner_names(fit):
        report.draw("fit_corner", "corner", fit, shown)
    if any(len(each.z) for each in fit.data):
        report.draw("fit_data", "data_and_residuals", fit)
    report.draw("fit_history", "expansion_history", fit)
    if {"w0", "wa"} <= set(fit.names):
        report.draw("fit_dark_energy", "contours", fit, names=("w0", "wa"))
    return report


def _corner_names(fit: "CosmologyFit") -> list[str]:
    """With radiation, the model, H0 and omega_b give the rest, which would only crowd the figure."""
    derived = {*OF_DATA} - {"H0", "omega_b"} if "theta_star" in fit else set()
    return [name for name in fit.cosmological_names if name not in derived]


def _read(args: argparse.Namespace, sources: list[DataArgument]) -> list[Any]:
    try:
        return read_sources(args, sources)
    except InputError as error:
        if bare := next((each.word for each in sources if each.is_table and each.kind is None), None):
            raise InputError(f"{error}; unless {bare} holds candles, say its kind, as in supernovae:{bare}") from None
        raise


def _for_null(options: dict[str, Any], null: "Model") -> dict[str, Any]:
    """The same options, less those for the parameters that the null lacks."""
    kept = null.names + OF_DATA
    own = {
        key: {name: each for name, each in options[key].items() if name in kept}
        for key in ("priors", "bounds", "fixed")
    }
    return options | own | {"model": null, "curved": False}
