"""The folder that `--out` names. It keeps a list of what was written there, and replaces nothing else."""

import hashlib
import io
import json
import math
import tempfile
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..files import atomic_write
from ..version import __version__
from .console import say
from .report import Report

# A command's JSON is in format 1 until one of its keys changes or goes.
_FORMAT_VERSIONS = {"audit": 2, "calibrate": 2, "fit": 2, "masers": 3, "demo": 3, "reproduce": 3}
_LEDGER = ".fastcosmo-files.json"
# The library's messages name its keywords.
_FLAGS = {
    "extrapolate=True": "--extrapolate",
    "trend=False": "--no-trend",
    "curved=True": "--curved",
    "scatter='student'": "--scatter student",
    "errors='propagated'": "--errors propagated",
}


def cause(error: Exception) -> str:
    """An error as one line, in the words of the command line."""
    message = " ".join(str(error).split()) or type(error).__name__
    for keyword, flag in _FLAGS.items():
        message = message.replace(keyword, flag)
    return message


def as_json(command: str, seed: int | None, report: Report) -> str:
    """The report's numbers as strict JSON, in which what is not finite is null."""
    header: dict[str, Any] = {
        "format_version": _FORMAT_VERSIONS.get(command, 1),
        "fastcosmo_version": __version__,
        "command": command,
        "seed": seed,
    }
    if report.failures:
        header["failures"] = {step: cause(error) for step, error in report.failures.items()}
    return json.dumps(_plain(header | report.summary()), indent=1, allow_nan=False) + "\n"


def prepare(folder: Path) -> None:
    """Fail before the work, and not after it, if the folder cannot be used."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"cannot use {folder} as the output folder: {error.strerror}") from error
    _ledger(folder)


def save(folder: Path, name: str, numbers: str, report: Report, progress: bool) -> int:
    """Write the report's files and return their number. If any would replace what is not ours, write none.

    What an earlier run left stays, since it may be wanted or be this run's input, and is named.
    """
    contents = {f"{name}.json": numbers.encode()} | _contents(report, progress)
    ledger = _ledger(folder)
    digests = {file: hashlib.sha256(data).hexdigest() for file, data in contents.items()}
    for file, digest in digests.items():
        path = folder / file
        present = []
        if path.exists() or path.is_symlink():
            present = [hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else ""]
            if present[0] not in [*ledger.get(file, []), digest] or path.is_symlink():
                raise InputError(f"{path} was not written by fastcosmo, or was edited; move it, or give another --out")
        # Both versions count as ours, whichever an interruption leaves.
        ledger[file] = [*present, digest]
    for file, data in ({_LEDGER: json.dumps({"fastcosmo_files": ledger}, indent=1).encode()} | contents).items():
        with atomic_write(folder / file) as handle:
            handle.write(data)
    if earlier := sorted(file for file in ledger.keys() - contents.keys() if (folder / file).exists()):
        say(f"warning: {folder} also holds files of an earlier run, which are not of this one: {', '.join(earlier)}")
    return len(contents)


def _contents(report: Report, progress: bool) -> dict[str, bytes]:
    """The files by name. One that cannot be made is a failure of the report, and costs no other."""
    from ..progress import progress_bar  # It loads NumPy, which --help must not wait for.

    contents = {}
    texts = dict(report.texts)
    for stem, result in report.results.items():
        with report.attempt(f"{stem}.fcz"):
            result.write(buffer := io.BytesIO())
            contents[f"{stem}.fcz"] = buffer.getvalue()
        if hasattr(result, "to_latex"):
            texts.setdefault(f"{stem}_table.tex", result.to_latex)
    for name, make in texts.items():
        with report.attempt(name):
            contents[name] = make().encode()
    with progress_bar(progress, "figures", len(report.figures)) as advance:
        for stem, draw in report.figures.items():
            with report.attempt(f"the figure {stem}"):
                figure = draw()
                for suffix, metadata in ("png", None), ("pdf", {"CreationDate": None}):
                    figure.savefig(buffer := io.BytesIO(), format=suffix, dpi=300, metadata=metadata)
                    contents[f"{stem}.{suffix}"] = buffer.getvalue()
                    figure.set_layout_engine("none")  # The PDF keeps that layout, which takes longer than drawing.
            advance(1)
    return contents


def _ledger(folder: Path) -> dict[str, list[str]]:
    path = folder / _LEDGER
    try:
        return dict(json.loads(path.read_bytes())["fastcosmo_files"])
    except FileNotFoundError:
        return {}
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged; remove it, or give another --out") from None


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
