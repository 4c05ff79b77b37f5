"""What catalogues and results share: frozen fields, a record of their origin, and a file format.

A file is a zip archive of `manifest.json` and one `.npy` for each array. The manifest names each record by its class
and its fields, so those names are part of the format: changing one needs a new FORMAT_VERSION, and a step in
`Record.migrated` to bring older fields up to date.
"""

import dataclasses
import hashlib
import json
import math
import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from .errors import InputError
from .files import PathLike, atomic_write
from .tables.summaries import summary_html
from .version import __version__

FORMAT = "fastcosmo-result"
FORMAT_VERSION = 3
_MANIFEST = "manifest.json"
# Suffixes that promise what `save` does not write. Any other will do, since a name such as "run_z2.5" has one too.
_TABLE_SUFFIXES = ".csv .tsv .ecsv .txt .dat .tab .fits .fit .vot .xml .parquet .feather .xls .xlsx .tex .md .html"
_OTHER_SUFFIXES = ".json .yaml .yml .toml .npy .npz .h5 .hdf5 .nc .mat .pkl .pickle .gz .bz2 .xz .png .pdf .svg .jpg"


def digest(*arrays: ArrayLike) -> str:
    """SHA-256 of the arrays' shapes and float64 values."""
    sha = hashlib.sha256()
    for array in arrays:
        values = np.ascontiguousarray(array, dtype="<f8")
        sha.update(repr(values.shape).encode())
        sha.update(values.reshape(-1).data)
    return sha.hexdigest()


class Record:
    """Base of the frozen dataclasses that can be saved.

    A field holds None, a bool, number, string or array, another record, or a tuple, list or string-keyed dict of
    those. Arrays become read-only. Pickles and files hold the fields alone, and no cached value.
    """

    __dataclass_fields__: ClassVar[dict[str, Any]]
    _kinds: ClassVar[dict[str, type["Record"]]] = {}

    def __init_subclass__(cls) -> None:
        Record._kinds.setdefault(cls.__name__, cls)

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    @classmethod
    def from_format_1(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """The fields of format 2, from those of format 1. Records within are already up to date."""
        return fields

    @classmethod
    def from_format_2(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """The fields of format 3, from those of format 2."""
        return fields

    @classmethod
    def migrated(cls, version: int, fields: dict[str, Any]) -> dict[str, Any]:
        """Today's fields, from those of a file of any `version`."""
        for step in (cls.from_format_1, cls.from_format_2)[version - 1 :]:
            fields = step(fields)
        return fields

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in dataclasses.fields(self) if each.init}

    def __setstate__(self, state: dict[str, Any]) -> None:
        type(self).__init__(self, **state)

    def _repr_html_(self) -> str | None:
        return summary_html(self)

    def save(self, path: PathLike) -> None:
        """Write this to `path`, for `fastcosmo.load`. It replaces an earlier result there, and no other file."""
        path = Path(path)
        if path.suffix.lower() in f"{_TABLE_SUFFIXES} {_OTHER_SUFFIXES}".split():
            ways = [f"`{name}`" for name in ("export", "to_pandas", "to_latex") if hasattr(self, name)]
            raise InputError(
                f"`save` writes fastcosmo's own format, not {path.suffix}; name the file {path.stem}.fcz"
                + (f", or for a table use {' or '.join(ways)}" if ways else "")
            )
        if path.exists() and (path.is_dir() or path.stat().st_size):
            try:
                with zipfile.ZipFile(path) as archive:
                    _manifest(archive, path)
            except (*_DAMAGE, OSError):
                raise InputError(f"{path} exists and is not a result of this fastcosmo; choose another name") from None
        try:
            with atomic_write(path) as file:
                self.write(file)
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from error

    def write(self, file: BinaryIO) -> None:
        """Write this to an open binary file."""
        arrays: dict[str, np.ndarray] = {}
        manifest = {"format": FORMAT, "format_version": FORMAT_VERSION, "content": _encode(self, "", arrays)}
        with zipfile.ZipFile(file, "w") as archive:
            # A ZipInfo carries no time, so equal results make equal files.
            archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest, indent=1, allow_nan=False))
            for name, array in arrays.items():
                with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array, allow_pickle=False)


@dataclass(frozen=True)
class Provenance(Record):
    """Where a result came from: the SHA-256 of each input, the settings, the seed and the package's version.

    `notes` say what was assumed in reading the inputs, each after the name of its data.
    """

    inputs: dict[str, str] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    seed: int | None = None
    simulated: bool = False
    version: str = __version__
    notes: tuple[str, ...] = ()

    @property
    def tag(self) -> str:
        """What to append to a title so that simulated data says so."""
        return " (simulated)" if self.simulated else ""


def notes_on(named: Iterable[tuple[str, Any]]) -> tuple[str, ...]:
    """For a Provenance: the `notes` of catalogues, each after the label that it is paired with."""
    return tuple(dict.fromkeys(f"{label}: {note}" for label, data in named for note in data.notes))


_DAMAGE = (zipfile.BadZipFile, zlib.error, KeyError, ValueError, TypeError, EOFError, RuntimeError)


def read(path: PathLike) -> Any:
    """The record saved at `path`. The module that defines its class must have been imported."""
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = _manifest(archive, path)
            if damaged := archive.testzip():
                raise zipfile.BadZipFile(f"{damaged} fails its checksum")
            return _decode(manifest["content"], archive, manifest["format_version"])
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except _DAMAGE as error:
        raise InputError(f"{path} is damaged, or is not a fastcosmo result: {error}") from error


def _manifest(archive: zipfile.ZipFile, path: PathLike) -> dict[str, Any]:
    manifest = json.loads(archive.read(_MANIFEST))
    check_format(manifest, FORMAT, FORMAT_VERSION, path)
    return manifest


def check_format(header: dict[str, Any], name: str, newest: int, path: PathLike) -> None:
    """Raise ValueError for a header of another format, and InputError for one of a later version."""
    if header["format"] != name:
        raise ValueError(f"its format is {header['format']!r}")
    if header["format_version"] > newest:
        raise InputError(
            f"{path} has format version {header['format_version']}, newer than the {newest} that "
            f"fastcosmo {__version__} reads; upgrade fastcosmo"
        )


def _encode(value: Any, name: str, arrays: dict[str, np.ndarray]) -> Any:
    def members(mapping: dict[str, Any]) -> dict[str, Any]:
        return {key: _encode(each, key, arrays) for key, each in mapping.items()}

    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, Record):
        return {"record": type(value).__name__, "fields": members(value.__getstate__())}
    if isinstance(value, np.ndarray):
        member = f"{len(arrays)}_{name if name.isidentifier() else 'array'}.npy"
        arrays[member] = value
        return {"array": member}
    if isinstance(value, dict):
        return {"dict": members(value)}
    if isinstance(value, tuple | list):
        items = [_encode(each, name, arrays) for each in value]
        return {"tuple": items} if isinstance(value, tuple) else items
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": repr(value)}
    return value


def _decode(value: Any, archive: zipfile.ZipFile, version: int) -> Any:
    match value:
        case {"record": kind, "fields": fields}:
            cls = Record._kinds[kind]
            stored = _decode({"dict": fields}, archive, version)
            return cls(**cls.migrated(version, stored))
        case {"array": member}:
            with archive.open(member) as file:
                return np.lib.format.read_array(file, allow_pickle=False)
        case {"dict": dict(members)}:
            return {key: _decode(each, archive, version) for key, each in members.items()}
        case {"tuple": items}:
            return tuple(_decode(items, archive, version))
        case {"float": text}:
            return float(text)
        case list():
            return [_decode(each, archive, version) for each in value]
    return value
