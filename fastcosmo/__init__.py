"""Fast calibration of cosmic distance probes: megamasers, supernovae and quasars."""

import importlib
from typing import Any

from .errors import ConvergenceWarning as ConvergenceWarning
from .errors import InputError as InputError
from .files import PathLike
from .version import __version__ as __version__

# Names load on first use, so that a program that wants only distances pays only for those.
_MODULES = ("compiled", "datasets", "plots", "simulate")
_NAMES = {
    "kernels.pool": ("get_threads", "set_threads"),
    "cosmology": ("Cosmology",),
    "catalogs": ("Masers", "Quasars", "Supernovae"),
    "inference.posterior": ("Posterior",),
    "inference.profile": ("Profile", "profile"),
    "inference.feldman_cousins": ("Belt", "feldman_cousins"),
    "inference.linmix": ("linmix",),
    "masers.posterior": ("sample_h0",),
    "masers.profile": ("profile_h0",),
    "masers.feldman_cousins": ("feldman_cousins_h0",),
    "masers.leave_one_out": ("leave_one_out_h0",),
    "quasars.likelihood": ("QuasarLikelihood",),
    "quasars.calibration": ("Calibration", "calibrate"),
    "expansion.reconstruction": ("Reconstruction", "reconstruct"),
    "quasars.cosmology_fit": ("fit_cosmology",),
    "quasars.diagram": ("HubbleDiagram",),
    "quasars.joint": ("fit_jointly",),
    "repeat.api": ("repeat_calibration",),
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}


def load(path: PathLike) -> Any:
    """Read back a result or a catalogue that its `save` method wrote."""
    from .records import read

    for module in _NAMES:  # Importing a module registers its records.
        try:
            importlib.import_module(f".{module}", __name__)
        except ImportError:
            continue
    return read(path)


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f".{name}", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
    return globals()[name]
