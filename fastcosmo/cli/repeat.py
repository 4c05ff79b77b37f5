"""`fastcosmo repeat`: many calibrations, locally or on a Dask cluster."""

import argparse
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from ..files import atomic_write
from .inputs import add_input_options, read_inputs
from .output import as_json
from .relation_options import add_relation_options, relation_options
from .report import Report

if TYPE_CHECKING:
    from ..studies.repeat.result import Repeats

HELP = "calibrate many bootstrap, jackknife or mock samples"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_options(parser)
    schemes = ("bootstrap", "jackknife", "mocks")
    parser.add_argument("--scheme", choices=schemes, default="bootstrap", help="how samples are made (%(default)s)")
    parser.add_argument("--repeats", type=int, metavar="N", help="how many (10000; for the jackknife, one a candle)")
    parser.add_argument("--omega-m", action="store_true", help="also fit Omega_m0 to each sample's Hubble diagram")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on the Dask cluster with this scheduler")
    add_relation_options(parser)


def run(args: argparse.Namespace) -> Report:
    from ..studies.repeat.api import repeat_calibration

    inputs = read_inputs(args)
    calibrators = inputs.probes if inputs.saved is None else inputs.saved
    settings = {name: getattr(args, name) for name in ("seed", "out", "draws", "extrapolate", "omega_m", "progress")}
    settings |= relation_options(args) | {"trend": not args.no_trend}
    with _connect(args.scheduler) as client:
        table = repeat_calibration(inputs.candles, calibrators, args.scheme, args.repeats, client=client, **settings)
    summary = table.summary()
    if summary["failed"] == len(table):
        raise InputError(f"all {len(table):,} repeats failed, most with {next(iter(summary['reasons']))}")
    report = Report(repr(table).splitlines(), summary)
    if args.out is not None:
        with report.attempt("saving the summary"):
            _describe(table, report, args.out)
        report.lines.append(f"The table is in {args.out}; read that folder with pandas.read_parquet.")
    return report


def _connect(address: str | None) -> AbstractContextManager[Any]:
    if address is None:
        return nullcontext()
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'fastcosmo[dask]'") from None
    try:
        return Client(address, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address!r}: {error}") from error


def _describe(table: "Repeats", report: Report, folder: Path) -> None:
    """Put the summary and the figure beside the rows, under names that Parquet readers pass over."""
    from ..plots.repeats import repeats

    numbers = folder / f"_summary-{len(table)}.json"
    figure = folder / f"_repeats-{len(table)}.pdf"
    if not numbers.exists():
        with atomic_write(numbers) as file:
            file.write(as_json("repeat", table.provenance.seed, report).encode())
    if not figure.exists():
        with atomic_write(figure) as file:
            repeats(table).savefig(file, format="pdf")
