"""The options that commands share for choosing a cosmological model, and how data are fitted with it."""

import argparse
import runpy
from pathlib import Path
from typing import TYPE_CHECKING, Any

import fastcosmo as fc

from ..errors import InputError
from .relation_options import relation_options
from .table_options import add_list, pairs

if TYPE_CHECKING:
    from ..models.model import Model


def add_two_sided_option(group: argparse._ArgumentGroup) -> None:
    text = "keep the skewed errors of masers' distances (the default), or take the mean of each pair"
    group.add_argument("--two-sided", action=argparse.BooleanOptionalAction, default=True, help=text)


def add_model_options(parser: argparse.ArgumentParser, default: str, several: bool = False) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("the cosmology")
    kinds = "lcdm, wcdm, w0wacdm or another built-in model, or FILE.py:NAME for a Model of your own"
    if several:
        text = f"each is {kinds} ({default})"
        group.add_argument("--models", "--model", nargs="+", action="extend", metavar="MODEL", help=text)
    else:
        group.add_argument("--model", metavar="MODEL", help=f"{kinds} ({default})")
    group.add_argument("--curved", action="store_true", help="free the curvature")
    add_list(group, "--prior", "NAME=MEAN,SD", "a Gaussian prior, as in Omega_m0=0.315,0.007; may be repeated")
    add_list(group, "--bounds", "NAME=LOW,HIGH", "the range of a flat prior, as in wa=-3,2; may be repeated")
    add_list(group, "--fix", "NAME=VALUE", "hold a parameter, as in w0=-1; may be repeated")
    group.add_argument("--no-constraint", action="store_true", help="lift the model's own, such as w0 + wa < 0")
    return group


def model_options(args: argparse.Namespace, default: "str | Model" = "lcdm") -> dict[str, Any]:
    """The keywords for `fit_cosmology`."""
    return {"model": model_named(args.model or default)} | parameter_options(args)


def parameter_options(args: argparse.Namespace) -> dict[str, Any]:
    """Those of them that would suit any model."""
    return {
        "curved": args.curved,
        "priors": _number_pairs("--prior", args.prior, "MEAN,SD"),
        "bounds": _number_pairs("--bounds", args.bounds, "LOW,HIGH"),
        "fixed": {name: _number("--fix", name, text) for name, text in pairs("--fix", args.fix).items()},
        "constraint": False if args.no_constraint else None,
    }


def data_options(args: argparse.Namespace) -> dict[str, Any]:
    """The keywords that say how a fit treats candles and masers."""
    return relation_options(args) | {"trend": False if args.no_trend else None, "two_sided": args.two_sided}


def model_named(word: "str | Model") -> "Model":
    """A built-in model, or the one that FILE.py:NAME names. That file is run."""
    if not isinstance(word, str) or ".py" not in word.lower():
        return fc.named_model(word)
    file, _, name = word.rpartition(":")
    if not file.lower().endswith(".py"):
        raise InputError(f"the model {word} needs its name in that file, as in {word}:NAME")
    path = Path(file).expanduser()
    if not path.is_file():
        raise InputError(f"there is no file {path} to take the model {name} from")
    try:
        variables = runpy.run_path(str(path))
    except Exception as error:
        raise InputError(f"{path} raised {type(error).__name__}: {error}") from error
    models = {key: value for key, value in variables.items() if isinstance(value, fc.Model)}
    if name not in models:
        raise InputError(f"{path} has no fastcosmo.Model in the variable {name}; it has {', '.join(models) or 'none'}")
    return models[name]


def _number(flag: str, name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{flag} {name}={text}: give a number") from None


def _number_pairs(flag: str, given: list[str], form: str) -> dict[str, tuple[float, float]]:
    found = {}
    for name, text in pairs(flag, given).items():
        try:
            first, second = map(float, text.split(","))
        except ValueError:
            raise InputError(f"{flag} {name}={text}: give two numbers, as {name}={form}") from None
        found[name] = first, second
    return found
