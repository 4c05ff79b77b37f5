"""DATA on a command line: a published set's name, KIND:FILE, a bare FILE, or a saved catalogue."""

import argparse
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import fastcosmo as fc

from ..datasets.named import PUBLISHED, Published, published
from ..errors import InputError
from .console import say
from .table_options import TABLE_OPTIONS, add_list, add_table_options, only, table_options

CANDLE_KINDS = ("quasars", "bursts", "hii", "candles")
PROBE_KINDS = ("supernovae", "bao", "chronometers")
KINDS = (*PROBE_KINDS, "masers", *CANDLE_KINDS)
_MATRIX_OPTIONS = ("covariance", "covariance_holds")
_SUPERNOVA_OPTIONS = ("column", "unit", "sheet")


@dataclass(eq=False)
class DataArgument:
    """A `known` published set, or else the file `word`, with the `options` that were given for it."""

    word: str
    kind: str | None
    known: Published | None = None
    options: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, word: str, kind: str | None = None) -> "DataArgument":
        """`kind` is that of a bare file."""
        if known := published(word):
            if Path(word).is_file():
                raise InputError(f"{word} is both a published set and a file here; write ./{word}, or rename the file")
            return cls(word, known.kind, known)
        prefix, _, path = word.partition(":")
        source = cls(path, prefix.lower()) if path and prefix.lower() in KINDS else cls(word, kind)
        if not Path(source.word).expanduser().exists():
            raise InputError(f"{word} is no file, and no published set; those are {', '.join(PUBLISHED)}")
        return source

    @property
    def names(self) -> set[str]:
        """What an option may call the file: as it was given, or without some or all of its folders."""
        parts = Path(self.word).parts
        return {self.word, *(str(Path(*parts[start:])) for start in range(len(parts)))}

    @property
    def is_table(self) -> bool:
        return self.known is None and not self.word.lower().endswith(".fcz")


def names(kinds: Sequence[str]) -> str:
    """The published sets of these kinds, for a help text."""
    return ", ".join(name for name, each in PUBLISHED.items() if each.kind in kinds)


ANY_DATA = f"any of {names((*KINDS, 'prior'))}, or your own as KIND:FILE"


def add_source_options(parser: argparse.ArgumentParser, kinds: Sequence[str]) -> None:
    """Add the options that describe users' tables. A bare FILE may be of these `kinds`."""
    several = "With several tables, begin a value with its table's kind or file name, as in --covariance bao:cov.txt."
    group = add_table_options(parser, several)
    group.add_argument(
        "--kind", type=str.lower, choices=kinds, help="what a bare FILE holds (the candles that it has headers for)"
    )
    group.add_argument("--y-power", type=float, metavar="P", help="in a table of y and x, y's power of the distance")
    group.add_argument("--x-power", type=float, nargs="+", metavar="P", help="each x's power of the distance")
    add_list(group, "--covariance", "FILE", "the covariance matrix of supernovae, BAO or chronometers")
    add_list(group, "--covariance-holds", "total|systematic", "whether the matrix holds the statistical errors too")
    group.add_argument("--supernova-min-z", type=float, metavar="Z", help="keep only supernovae above this redshift")
    group.add_argument("--cepheids", action="store_true", help="read the moduli of supernovae's hosts, which fix H0")
    for name in _SUPERNOVA_OPTIONS:
        add_list(group, f"--supernova-{name}", "X", f"the same as --{name} supernovae:X")


def read_sources(
    args: argparse.Namespace, sources: Sequence[DataArgument], main: DataArgument | None = None
) -> list[Any]:
    """The catalogues, after saying on standard error what reading them assumed or dropped.

    A table option that names no table belongs to `main`, or else to the only one that it could describe.
    """
    tables = [each for each in sources if each.is_table]
    if args.kind and not any(each.kind == args.kind for each in sources):
        raise InputError(f"--kind {args.kind} says what a bare FILE holds, and none was given")
    if (args.y_power is not None or args.x_power) and not any(each.kind in (None, "candles") for each in tables):
        raise InputError("--y-power and --x-power describe your own table of y and x, and none was given")
    if args.cepheids and not any(each.kind == "supernovae" for each in tables):
        raise InputError("--cepheids describes your own table of supernovae; the published set is pantheon+shoes")
    for name in TABLE_OPTIONS:
        for value in getattr(args, name):
            _assign(name, value, tables, main)
    for name in _SUPERNOVA_OPTIONS:
        for value in getattr(args, f"supernova_{name}"):
            _assign(name, f"supernovae:{value}", tables)
    for name in _MATRIX_OPTIONS:
        for value in getattr(args, name):
            _assign(name, value, [each for each in tables if each.kind in PROBE_KINDS])

    catalogs = [_read(args, each, _prefix(each, tables, main)) for each in sources]
    if args.supernova_min_z is not None and not any(isinstance(each, fc.Supernovae) for each in catalogs):
        raise InputError("--supernova-min-z cuts supernovae, and none were given")
    for source, catalog in zip(sources, catalogs, strict=True):
        for note in getattr(catalog, "notes", ()):
            say(f"{source.word}: {note}")
    return catalogs


def _assign(name: str, value: str, tables: list[DataArgument], main: DataArgument | None = None) -> None:
    """Give an option's value to the table that it is for."""
    flag = "--" + name.replace("_", "-")
    kind = value.partition(":")[0].lower()
    named = [(each, f"{file}:") for each in tables for file in each.names if value.startswith(f"{file}:")]
    exact = [(each, prefix) for each, prefix in named if prefix == f"{each.word}:"]
    prefix = ""
    if named and (exact or kind not in KINDS):
        takers = [each for each, _ in exact or named]
        prefix = (exact or named)[0][1]
    elif ":" in value and kind in KINDS:
        takers = [each for each in tables if each.kind == kind]
        prefix = f"{kind}:"
    else:
        takers = [main] if main in tables else tables
    if not takers:
        raise InputError(f"{flag} {value} describes a table of your own, and none that it could be for was given")
    if len(takers) > 1:
        example = f"{flag} {takers[0].word}:{value[len(prefix) :]}"
        files = " or ".join(each.word for each in takers)
        raise InputError(f"{flag} {value} could be for {files}; say which, as in {example}")
    takers[0].options.setdefault(name, []).append(value[len(prefix) :])


def _prefix(source: DataArgument, tables: list[DataArgument], main: DataArgument | None) -> str:
    """What an option's value must begin with to reach this table."""
    if len(tables) == 1 or source is main:
        return ""
    is_alone = source.kind and sum(each.kind == source.kind for each in tables) == 1
    return f"{source.kind if is_alone else source.word}:"


def _read(args: argparse.Namespace, source: DataArgument, prefix: str) -> Any:
    if not source.is_table:
        catalog = source.known.load(args.progress) if source.known else fc.load(source.word)
        if args.independent and hasattr(catalog, "independent"):
            catalog = replace(catalog, independent=True)
        is_cut = args.supernova_min_z is not None and isinstance(catalog, fc.Supernovae)
        return catalog[(catalog.z > args.supernova_min_z) | catalog.has_host] if is_cut else catalog
    try:
        return _read_table(args, source)
    except InputError as error:
        if not prefix:
            raise
        # The reader's remedies name the options as they are given for a lone table.
        flags = r"\((--(?:column|unit|sheet|covariance|covariance-holds))(?: |(?=\)))"
        raise InputError(re.sub(flags, lambda flag: f"({flag[1]} {prefix}", str(error))) from None


def _read_table(args: argparse.Namespace, source: DataArgument) -> Any:
    given = {name: source.options.get(name, []) for name in (*TABLE_OPTIONS, *_MATRIX_OPTIONS)}
    options = table_options(argparse.Namespace(**vars(args) | given))
    covariance = only("--covariance", given["covariance"])
    holds = only("--covariance-holds", given["covariance_holds"])
    match source.kind:
        case "supernovae":
            own = {"covariance_holds": holds, "min_z": args.supernova_min_z, "cepheids": args.cepheids}
            return fc.Supernovae.read(source.word, covariance, **own, **options)
        case "chronometers":
            return fc.Chronometers.read(source.word, covariance, covariance_holds=holds, **options)
        case "bao" if holds not in (None, "total"):
            raise InputError(f"--covariance-holds {holds}: a covariance of BAO must be the total one")
        case "bao":
            return fc.BAO.read(source.word, covariance, **options)
        case "masers":
            return fc.Masers.read(source.word, **options)
        case "quasars" | "bursts" | "hii":
            return fc.Candles.read(source.word, source.kind, **options)
    x_power = args.x_power[0] if args.x_power and len(args.x_power) == 1 else args.x_power
    return fc.Candles.read(source.word, source.kind, y_power=args.y_power, x_power=x_power, **options)
