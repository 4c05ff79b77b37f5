"""`fastcosmo grid`: every model on every combination of data."""

import argparse

import fastcosmo as fc

from ..errors import InputError
from .model_options import add_model_options, add_two_sided_option, data_options, model_named, parameter_options
from .relation_options import add_relation_options
from .report import Report
from .sources import ANY_DATA, KINDS, DataArgument, add_source_options, read_sources

HELP = "fit every model to every combination of data, and compare each with the null"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    text = f"data joined by commas, after any name, as in desi,cmb or 'DESI+CMB=desi,cmb'; each is {ANY_DATA}"
    parser.add_argument("data", nargs="+", metavar="[NAME=]DATA,...", help=text)
    group = add_model_options(parser, "lcdm wcdm w0wacdm", several=True)
    add_two_sided_option(group)
    group = parser.add_argument_group("the comparison")
    group.add_argument("--null", default="lcdm", metavar="MODEL", help="as for --model (lcdm)")
    group.add_argument("--mocks", type=int, default=0, metavar="N", help="take each significance from so many (none)")
    add_relation_options(parser)
    add_source_options(parser, KINDS)


def run(args: argparse.Namespace) -> Report:
    from ..studies.grid import MODELS

    combinations: dict[str, list[str]] = {}
    for argument in args.data:
        name, words = _combination(argument)
        if name in combinations:
            raise InputError(f"two combinations of data are called {name}; name each, as in NAME={','.join(words)}")
        combinations[name] = words
    words = list(dict.fromkeys(word for each in combinations.values() for word in each))
    catalogs = dict(zip(words, read_sources(args, [DataArgument.of(word, args.kind) for word in words]), strict=True))
    models = [model_named(word) for word in args.models or MODELS]
    grid = fc.fit_grid(
        {name: [catalogs[word] for word in each] for name, each in combinations.items()},
        models,
        null=model_named(args.null),
        mocks=args.mocks,
        seed=args.seed,
        progress=args.progress,
        **parameter_options(args),
        **data_options(args),
    )
    report = Report()
    report.add("grid", grid)
    report.texts["grid.csv"] = lambda: _csv(grid)
    for rank, model in enumerate(models, 1):
        if fits := grid.fits(model):
            _draw(report, f"grid_model_{rank}", model, fits)
    if failed := [row for row in grid.rows if row.fit is None]:
        report.failures[f"{len(failed)} of the {len(grid)} fits"] = InputError(failed[0].faults[0])
    return report


def _combination(argument: str) -> tuple[str, list[str]]:
    name, is_named, listed = argument.partition("=")
    words = (listed if is_named else argument).split(",")
    if not name or not all(words):
        raise InputError(f"{argument} is no combination of data; write one as desi,cmb or as NAME=desi,cmb")
    return name if is_named else " + ".join(words), words


def _csv(grid: "fc.FitGrid") -> str:
    from ..tables.escapes import in_spreadsheet

    frame = grid.to_pandas().map(lambda cell: in_spreadsheet(cell) if isinstance(cell, str) else cell)
    return frame.to_csv(index=False)


def _draw(report: Report, stem: str, model: "fc.Model", fits: dict[str, "fc.CosmologyFit"]) -> None:
    """The last two of the model's own parameters that every fit has, or the only one."""
    first, *_ = fits.values()
    own = [name for name in first.provenance.settings["parameters"] if all(name in fit for fit in fits.values())]
    if len(own) > 1:
        marks = {"ΛCDM": model.lcdm} if {*own[-2:]} & {*model.lcdm} else None
        report.draw(stem, "contours", fits, names=own[-2:], marks=marks)
    elif own:
        report.draw(stem, "marginals", fits, own[0])
