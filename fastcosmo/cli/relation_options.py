"""The options that commands share for choosing a candle's relation."""

import argparse
from typing import Any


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
    from ..candles.relation.form import FormOptions

    return {name: getattr(args, name) for name in FormOptions.__annotations__ if name in args}


def _number_or_word(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text
