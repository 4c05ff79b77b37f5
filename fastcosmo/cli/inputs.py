"""The quasars, and what calibrates them, as the command line names them."""

import argparse
import sys
from typing import TYPE_CHECKING

from ..errors import InputError
from .tables import add_supernova_options, add_table_options, read_supernovae, table_options

if TYPE_CHECKING:
    from ..catalogs import Quasars
    from ..expansion.reconstruction import Reconstruction
    from ..probes.supernovae import Supernovae


def add_input_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", metavar="FILE", help="your own quasars (Lusso et al. 2020)")
    parser.add_argument("--expansion", metavar="FILE", help="a saved reconstruction, in place of the supernovae")
    add_table_options(parser)
    add_supernova_options(parser)


def read_inputs(args: argparse.Namespace) -> tuple["Quasars", "Supernovae | Reconstruction"]:
    """The two, after saying on standard error what reading them assumed or dropped."""
    from .. import datasets, records
    from ..catalogs import Quasars
    from ..expansion.reconstruction import Reconstruction

    options = table_options(args)
    quasars = datasets.lusso2020(progress=args.progress) if args.file is None else Quasars.read(args.file, **options)
    if args.expansion is None:
        calibrator = read_supernovae(args)
    else:
        if args.supernovae != "pantheon" or args.covariance or args.supernova_min_z is not None:
            raise InputError("--expansion takes the place of the supernovae; give one or the other")
        calibrator = records.read(args.expansion)
        if not isinstance(calibrator, Reconstruction):
            raise InputError(f"{args.expansion} holds a {type(calibrator).__name__}, not a Reconstruction")
    for name, each in ("quasars", quasars), ("supernovae", calibrator):
        for note in getattr(each, "notes", ()):
            print(f"fastcosmo: {name}: {note}", file=sys.stderr)
    return quasars, calibrator
