"""`fastcosmo audit`: is a candle standard?"""

import argparse
from typing import Any

import fastcosmo as fc

from .inputs import add_input_options, read_inputs
from .relation_options import add_column_options, relation_options
from .report import Report

HELP = "weigh a drift, a flux limit and scatter in the covariate against the candles' plain relation"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_options(parser)
    group = parser.add_argument_group("the audit", argument_default=argparse.SUPPRESS)
    group.add_argument("--mocks", type=int, default=200, metavar="N", help="for each explanation (%(default)s)")
    add_column_options(group, "test this column's sub-samples for offsets (group, if there is one)")


def run(args: argparse.Namespace) -> Report:
    inputs = read_inputs(args)
    options: dict[str, Any] = {"seed": args.seed, "progress": args.progress}
    expansion = inputs.expansion(draws=args.draws, **options)
    audit = fc.audit(
        inputs.candles, expansion, mocks=args.mocks, extrapolate=args.extrapolate, **relation_options(args), **options
    )
    report = Report([repr(expansion), "", repr(audit)], results={"expansion": expansion, "audit": audit})
    report.numbers = audit.summary() | {"expansion": expansion.summary()}
    report.draw("audit", "audit", audit)
    return report
