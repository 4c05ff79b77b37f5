"""The options that commands share for choosing a candle's relation and a cosmological model."""

import argparse
from typing import Any

from ..errors import InputError
from .table_options import add_list, pairs

MODELS = ("lcdm", "wcdm", "w0wacdm")
_RELATION = (
    "errors",
    "evolve",
    "quadratic",
    "scatter",
    "covariates",
    "groups",
    "flux_limit",
    "limit_width",
    "covariate_scatter",
)


def add_relation_options(parser: argparse.ArgumentParser) -> None:
    """Those of `calibrate`, under the same names. One that is not given is left to the library's default."""
    group = parser.add_argument_group("the candles' relation", argument_default=argparse.SUPPRESS)
    group.add_argument("--errors", choices=("latent", "propagated"), help="how errors in x are treated (latent)")
    group.add_argument("--evolve", action="append", choices=("beta", "gamma", "delta"), help="let it drift with z")
    group.add_argument("--quadratic", action="store_true", help="add a quadratic term")
    group.add_argument("--scatter", choices=("gaussian", "student"), help="the law of the scatter (gaussian)")
    add_column_options(group, "give each value of this column an offset")
    group.add_argument(
        "--flux-limit", type=_number_or_word, metavar="X", help="a limit on y: a number, a column's name, or 'fit'"
    )
    group.add_argument("--limit-width", type=_number_or_word, metavar="X", help="in dex; 0 is a hard cut (fit)")
    group.add_argument("--covariate-scatter", action="store_true", help="fit a scatter in x beyond its errors")
    group.add_argument(
        "--no-trend", action="store_true", default=False, help="marginalise no trend in redshift for the cosmology"
    )


def add_column_options(group: argparse._ArgumentGroup, groups_help: str) -> None:
    """The options that name a catalogue's other columns."""
    group.add_argument(
        "--covariates", nargs="+", action="extend", metavar="COLUMN", help="give each of these columns a slope"
    )
    group.add_argument("--groups", metavar="COLUMN", help=groups_help)


def relation_options(args: argparse.Namespace) -> dict[str, Any]:
    """The keywords for `calibrate` that were given."""
    return {name: getattr(args, name) for name in _RELATION if name in args}


def add_two_sided_option(group: argparse._ArgumentGroup) -> None:
    text = "keep the skewed errors of masers' distances (the default), or take the mean of each pair"
    group.add_argument("--two-sided", action=argparse.BooleanOptionalAction, default=True, help=text)


def add_model_options(parser: argparse.ArgumentParser, default: str) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("the cosmology")
    group.add_argument("--model", type=str.lower, choices=MODELS, help=f"({default})")
    group.add_argument("--curved", action="store_true", help="free the curvature")
    add_list(group, "--prior", "NAME=MEAN,SD", "a Gaussian prior, as in Omega_m0=0.315,0.007; may be repeated")
    add_list(group, "--bounds", "NAME=LOW,HIGH", "the range of a flat prior, as in wa=-3,2; may be repeated")
    return group


def model_options(args: argparse.Namespace, default: str = "lcdm") -> dict[str, Any]:
    """The keywords for `fit_cosmology`."""
    return {
        "model": args.model or default,
        "curved": args.curved,
        "priors": _number_pairs("--prior", args.prior, "MEAN,SD"),
        "bounds": _number_pairs("--bounds", args.bounds, "LOW,HIGH"),
    }


def _number_or_word(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _number_pairs(flag: str, given: list[str], form: str) -> dict[str, tuple[float, float]]:
    found = {}
    for name, text in pairs(flag, given).items():
        try:
            first, second = map(float, text.split(","))
        except ValueError:
            raise InputError(f"{flag} {name}={text}: give two numbers, as {name}={form}") from None
        found[name] = first, second
    return found
