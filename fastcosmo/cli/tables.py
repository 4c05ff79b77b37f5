"""The options that commands share for reading users' tables."""

import argparse
import re
from typing import TYPE_CHECKING, Any

from ..errors import InputError

if TYPE_CHECKING:
    from ..probes.supernovae import Supernovae

_PUBLISHED = {"pantheon": "pantheon", "pantheon+": "pantheon_plus", "pantheon_plus": "pantheon_plus"}


def add_table_options(parser: argparse.ArgumentParser) -> None:
    """Add the options for the table that a command takes as FILE."""
    group = parser.add_argument_group("reading FILE")
    _add_pairs(group, "--column", "NAME=HEADER", "take NAME from the column HEADER, as in z=zspec; may be repeated")
    _add_pairs(group, "--unit", "NAME=UNIT", "the unit of NAME, as in distance=kpc; may be repeated")
    group.add_argument("--sheet", metavar="NAME", help="which sheet or table to read, of a file that holds several")
    group.add_argument("--readme", metavar="FILE", help="the CDS ReadMe that describes FILE, if it is not beside it")
    group.add_argument("--drop-bad-rows", action="store_true", help="drop and count rows with missing or bad values")


def table_options(args: argparse.Namespace) -> dict[str, Any]:
    """The keywords for a catalogue's `read`."""
    if args.file is None and (args.column or args.unit or args.sheet or args.readme):
        raise InputError("--column, --unit, --sheet and --readme describe FILE, and no FILE was given")
    return {
        "columns": _pairs("--column", args.column),
        "units": _pairs("--unit", args.unit),
        "sheet": args.sheet,
        "readme": args.readme,
        "drop_bad_rows": args.drop_bad_rows,
    }


def add_supernova_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that choose the calibrating supernovae."""
    group = parser.add_argument_group("supernovae")
    group.add_argument(
        "--supernovae", default="pantheon", metavar="NAME|FILE", help="pantheon (default), pantheon+, or your own table"
    )
    group.add_argument("--covariance", metavar="FILE", help="the covariance matrix of your own table")
    group.add_argument(
        "--covariance-holds",
        choices=("total", "systematic"),
        help="whether the matrix already holds the statistical errors, where the files leave it open",
    )
    group.add_argument("--supernova-min-z", type=float, metavar="Z", help="keep only supernovae above this redshift")
    _add_pairs(group, "--supernova-column", "NAME=HEADER", "like --column, for your own supernovae")
    _add_pairs(group, "--supernova-unit", "NAME=UNIT", "like --unit")
    group.add_argument("--supernova-sheet", metavar="NAME", help="like --sheet")


def read_supernovae(args: argparse.Namespace) -> "Supernovae":
    """The supernovae that the options of `add_supernova_options` name."""
    from .. import datasets
    from ..probes.supernovae import Supernovae

    if published := _PUBLISHED.get(args.supernovae.lower()):
        if args.covariance or args.covariance_holds or args.supernova_column or args.supernova_unit:
            raise InputError(
                f"{args.supernovae} has its own columns and covariance; give --supernovae FILE to use yours"
            )
        supernovae = getattr(datasets, published)(progress=args.progress)
        return supernovae if args.supernova_min_z is None else supernovae[supernovae.z > args.supernova_min_z]
    try:
        return Supernovae.read(
            args.supernovae,
            covariance=args.covariance,
            covariance_holds=args.covariance_holds,
            min_z=args.supernova_min_z,
            columns=_pairs("--supernova-column", args.supernova_column),
            units=_pairs("--supernova-unit", args.supernova_unit),
            sheet=args.supernova_sheet,
            drop_bad_rows=getattr(args, "drop_bad_rows", False),
        )
    except InputError as error:
        # The reader's remedies name the options of FILE.
        raise InputError(re.sub(r"\(--(column|unit|sheet)", r"(--supernova-\1", str(error))) from None


def _add_pairs(group: argparse._ArgumentGroup, flag: str, metavar: str, help: str) -> None:
    group.add_argument(flag, action="append", default=[], metavar=metavar, help=help)


def _pairs(flag: str, given: list[str]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for pair in given:
        name, _, value = (part.strip() for part in pair.partition("="))
        if not value or name in pairs:
            raise InputError(f"{flag} {pair}: give NAME=VALUE, once for each NAME")
        pairs[name] = value
    return pairs
