"""Parse the command line, run one command, and print and save its report."""

import argparse
import functools
import io
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

from ..errors import InputError
from ..version import __version__
from . import audit, calibrate, compile, data, demo, fit, grid, masers, output, repeat, reproduce
from .console import say, show
from .report import Report

_COMMANDS = {
    "demo": demo,
    "reproduce": reproduce,
    "fit": fit,
    "grid": grid,
    "masers": masers,
    "calibrate": calibrate,
    "audit": audit,
    "repeat": repeat,
    "data": data,
    "compile": compile,
}
_WITHOUT_RESULTS = ("data", "compile")
_DEFAULT_SEED = 1
# Any other error is a fault of ours, and keeps its traceback.
_EXPECTED = (InputError, OSError, MemoryError)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message}; see `{self.prog} --help`\n")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="fastcosmo", description="Fast calibration of cosmic distance probes. Try `fastcosmo demo`.")
    parser.add_argument("--version", action="version", version=f"fastcosmo {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in _COMMANDS.items():
        command = commands.add_parser(name, help=module.HELP, description=module.HELP)
        command.add_argument("--json", action="store_true", help="print JSON alone on standard output")
        command.set_defaults(seed=None, out=None, threads=None)
        if name not in _WITHOUT_RESULTS:
            # A run that resumes a folder takes that folder's seed.
            seed = None if module is repeat else _DEFAULT_SEED
            out = getattr(module, "DEFAULT_OUT", None)
            command.add_argument("--seed", type=int, default=seed, metavar="N", help=f"random seed ({seed or 'new'})")
            command.add_argument(
                "--out", type=Path, default=out, metavar="DIR", help=f"where to save ({out or 'nowhere'})"
            )
            command.add_argument("--threads", type=int, metavar="N", help="how many threads (the CPUs available)")
        module.add_arguments(command)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # A console without Greek letters still gets the numbers.
    args = _parser().parse_args(argv)
    args.progress = sys.stderr.isatty()
    try:
        with warnings.catch_warnings(), _saying_when_compiling():
            warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
            report = _run(args)
    except _EXPECTED as error:
        say(f"error: {output.cause(error)}")
        return 1
    except KeyboardInterrupt:
        say("interrupted")
        return 130
    for step, failure in report.failures.items():
        say(f"error: {step} failed: {output.cause(failure)}")
    for failure in report.failures.values():
        if not isinstance(failure, _EXPECTED):
            raise failure
    return 1 if report.failures else 0


def _run(args: argparse.Namespace) -> Report:
    from .. import checks
    from ..kernels.pool import set_threads

    module = _COMMANDS[args.command]
    saves = args.out is not None and module is not repeat  # There --out is the dataset, which the command writes.
    if args.seed is not None:
        checks.seed(args.seed)
    if args.threads is not None:
        set_threads(args.threads)
    if saves:
        output.prepare(args.out)
    report: Report = module.run(args)
    numbers = output.as_json(args.command, args.seed, report)
    with report.attempt("printing"):
        show(numbers if args.json else "\n".join(report.lines).rstrip() + "\n")
    if saves:
        with report.attempt("saving"):
            count = output.save(args.out, args.command, numbers, report, args.progress)
            say(f"wrote {count} files in {args.out}")
    return report


@contextmanager
def _saying_when_compiling() -> Iterator[None]:
    from ..kernels import cache

    notice = "compiling kernels for this machine; they are cached, so later runs start at once"
    cache.on_miss.append(functools.cache(lambda: say(notice)))  # It says so once.
    try:
        yield
    finally:
        cache.on_miss.pop()
