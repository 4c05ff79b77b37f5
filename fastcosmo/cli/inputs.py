"""Candles, and what calibrates them, as the command line names them."""

import argparse
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import fastcosmo as fc

from ..datasets.named import PUBLISHED, published
from ..errors import InputError
from .sources import CANDLE_KINDS, PROBE_KINDS, DataArgument, add_source_options, names, read_sources

if TYPE_CHECKING:
    from ..catalogs import Candles
    from ..expansion.reconstruction import Reconstruction
    from ..probes.probe import Probe


@dataclass(frozen=True)
class Inputs:
    """There are either `probes`, or a `saved` reconstruction."""

    candles: "Candles"
    probes: "tuple[Probe, ...]" = ()
    saved: "Reconstruction | None" = None

    def expansion(self, **options: Any) -> "Reconstruction":
        """The saved reconstruction, or one of the probes with these options of `reconstruct`."""
        return fc.reconstruct(*self.probes, **options) if self.saved is None else self.saved


def add_input_options(parser: argparse.ArgumentParser) -> None:
    candles = f"your own candles, or one of {names(CANDLE_KINDS)} (quasars)"
    parser.add_argument("file", nargs="?", metavar="FILE", help=candles)
    group = parser.add_argument_group("the calibrators")
    group.add_argument(
        "--on",
        nargs="+",
        action="extend",
        default=[],
        metavar="DATA",
        help=f"any of {names(PROBE_KINDS)}, or your own as supernovae:FILE, bao:FILE or chronometers:FILE (pantheon)",
    )
    group.add_argument("--supernovae", metavar="NAME|FILE", help="like --on, for one set of supernovae")
    group.add_argument("--expansion", metavar="FILE", help="a saved reconstruction, in place of those")
    group.add_argument("--draws", type=int, default=1000, metavar="N", help="of each new reconstruction (%(default)s)")
    group.add_argument("--extrapolate", action="store_true", help="keep candles beyond the calibrators' redshifts")
    add_source_options(parser, CANDLE_KINDS)


def read_inputs(args: argparse.Namespace) -> Inputs:
    from .. import records
    from ..expansion.reconstruction import Reconstruction
    from ..probes.probe import Probe

    main = _default("quasars") if args.file is None else DataArgument.of(args.file, args.kind)
    if main.kind not in (None, *CANDLE_KINDS):
        raise InputError(f"{args.file} is no set of candles; name calibrators after --on, or use `fastcosmo fit`")
    candles, *probes = read_sources(args, [main, *_calibrators(args)], main)
    if not isinstance(candles, fc.Candles):
        raise InputError(f"{args.file} holds a {type(candles).__name__}, not candles")
    for probe in probes:
        if not isinstance(probe, Probe):
            raise InputError(f"--on was given a saved {type(probe).__name__}; a reconstruction goes after --expansion")
    if args.expansion is None:
        return Inputs(candles, tuple(probes))
    saved = records.read(args.expansion)
    if not isinstance(saved, Reconstruction):
        raise InputError(f"{args.expansion} holds a {type(saved).__name__}, not a Reconstruction")
    return Inputs(candles, saved=saved)


def _default(name: str) -> DataArgument:
    return DataArgument(name, PUBLISHED[name].kind, PUBLISHED[name])


def _calibrators(args: argparse.Namespace) -> list[DataArgument]:
    if args.expansion is not None:
        if args.on or args.supernovae is not None:
            raise InputError("--expansion takes the place of --on and --supernovae; give one or the other")
        return []
    sources = [DataArgument.of(word) for word in args.on]
    for word, source in zip(args.on, sources, strict=True):
        if source.kind is None and source.is_table:
            raise InputError(
                f"--on {word}: say its kind, as in bao:{word}; if it holds the candles, put it before --on"
            )
        if source.kind not in (None, *PROBE_KINDS):
            raise InputError(f"--on {word}: only supernovae, BAO and chronometers calibrate; put candles before --on")
    if args.supernovae is not None:
        known = published(args.supernovae)
        sources.insert(0, DataArgument(args.supernovae, known.kind if known else "supernovae", known))
        if sources[0].kind != "supernovae":
            raise InputError(f"{args.supernovae} is not a set of supernovae; name it after --on")
    return sources or [_default("pantheon")]
