"""`fastcosmo reproduce`: both papers on the real catalogues, beside their published values."""

import argparse
import textwrap

from ..papers.published_row import Row
from .report import Report

HELP = "run both papers on the real catalogues, and compare with the published values"
DEFAULT_OUT = "fastcosmo-results"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has no options of its own."""


def run(args: argparse.Namespace) -> Report:
    from .maser_paper import paper as maser_paper
    from .quasar_paper import paper as quasar_paper

    # The quasars go first, so that a missing catalogue is reported at once.
    quasars = quasar_paper(args.seed, args.progress)
    masers = maser_paper(args.seed, args.progress)
    report = Report()
    tables = []
    comparison = {}
    papers = ("masers", "Megamasers: Barua et al. (2025)", masers), ("quasars", "Quasars: Li et al. (2021)", quasars)
    for name, title, (part, rows) in papers:
        report.include(name, part)
        report.lines += [f"== {title} ==", *_as_text(rows), *part.warnings(), ""]
        tables += [f"## {title}", "", *_as_markdown(rows), "", *(f"{line}\n" for line in part.warnings())]
        comparison[name] = [vars(row) for row in rows]
    report.lines.pop()
    headline = masers[0].numbers["parameters"] | quasars[0].numbers["parameters"]
    report.numbers = {"parameters": headline, "comparison": comparison} | report.numbers
    report.texts["comparison.md"] = lambda: "\n".join(["# Our results beside the published ones", "", *tables])
    return report


def _as_text(rows: list[Row]) -> list[str]:
    lines = []
    for row in rows:
        lines.append(f"{row.quantity}: {row.ours}   (published: {row.published})")
        lines += textwrap.wrap(row.reason, 110, initial_indent="    ", subsequent_indent="    ")
    return lines


def _as_markdown(rows: list[Row]) -> list[str]:
    cells = [("Quantity", "Published", "Ours", "Why they differ"), ("---",) * 4, *(vars(row).values() for row in rows)]
    return ["| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in cells]
