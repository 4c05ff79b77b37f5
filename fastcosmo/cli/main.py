"""Parse the command line, run one command, and print and save its report."""

import argparse
import io
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

from ..errors import InputError
from ..version import __version__
from . import calibrate, data, demo, masers, output, repeat, reproduce

_COMMANDS = {
    "demo": demo,
    "reproduce": reproduce,
    "masers": masers,
    "calibrate": calibrate,
    "repeat": repeat,
    "data": data,
}
_DEFAULT_SEED = 1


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
        if module is not data:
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
            warnings.showwarning = lambda message, *_, **__: _say(f"warning: {message}")
            _run(args)
    except (InputError, OSError, MemoryError) as error:
        _say(f"error: {' '.join(str(error).split()) or type(error).__name__}")
        return 1
    except KeyboardInterrupt:
        _say("interrupted")
        return 130
    return 0


def _run(args: argparse.Namespace) -> None:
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
    report = module.run(args)
    numbers = output.as_json(args.command, args.seed, report)
    print(numbers if args.json else "\n".join(report.lines) + "\n", end="", flush=True)
    if saves:
        count = output.save(args.out, args.command, numbers, report, args.progress)
        _say(f"wrote {count} files in {args.out}")


def _say(message: str) -> None:
    print(f"fastcosmo: {message}", file=sys.stderr, flush=True)


@contextmanager
def _saying_when_compiling() -> Iterator[None]:
    from numba.core import event

    class Notice(event.Listener):
        said = False

        def on_start(self, _: Any) -> None:
            if not self.said:
                self.said = True
                _say("compiling kernels for this machine; they are cached, so later runs start at once")

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Notice()):
        yield
