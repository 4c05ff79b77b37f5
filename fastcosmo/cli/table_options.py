"""The options that commands share for reading users' tables."""

import argparse
from typing import Any

from ..errors import InputError

TABLE_OPTIONS = ("column", "unit", "sheet", "readme")


def add_table_options(parser: argparse.ArgumentParser, description: str | None = None) -> argparse._ArgumentGroup:
    """Add the options that say how to read a table, and return their group."""
    group = parser.add_argument_group("reading your own tables", description)
    add_list(group, "--column", "NAME=HEADER", "take NAME from the column HEADER, as in z=zspec; may be repeated")
    add_list(group, "--unit", "NAME=UNIT", "the unit of NAME, as in distance=kpc; may be repeated")
    add_list(group, "--sheet", "NAME", "which sheet or table to read, of a file that holds several")
    add_list(group, "--readme", "FILE", "the CDS ReadMe that describes the table, if it is not beside it")
    group.add_argument("--drop-bad-rows", action="store_true", help="drop and count rows with missing or bad values")
    group.add_argument(
        "--independent",
        action="store_true",
        help="take rows and sets as independent, though they look like the same objects",
    )
    return group


def table_options(args: argparse.Namespace) -> dict[str, Any]:
    """The keywords for a catalogue's `read`."""
    return {
        "columns": pairs("--column", args.column),
        "units": pairs("--unit", args.unit),
        "sheet": only("--sheet", args.sheet),
        "readme": only("--readme", args.readme),
        "drop_bad_rows": args.drop_bad_rows,
        "independent": args.independent,
    }


def add_list(group: argparse._ArgumentGroup, flag: str, metavar: str, help: str) -> None:
    """Add an option that may be repeated."""
    group.add_argument(flag, action="append", default=[], metavar=metavar, help=help)


def only(flag: str, given: list[str]) -> str | None:
    if len(given) > 1:
        raise InputError(f"{flag} is given {len(given)} times for one table: {', '.join(given)}")
    return given[0] if given else None


def pairs(flag: str, given: list[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for pair in given:
        name, _, value = (part.strip() for part in pair.partition("="))
        if not value or name in found:
            raise InputError(f"{flag} {pair}: give NAME=VALUE, once for each NAME")
        found[name] = value
    return found
