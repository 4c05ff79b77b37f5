"""The models that have a name. Each is written as a user's would be."""

from typing import Any

from ..cosmology import Cosmology
from ..errors import InputError
from .model import Model


class _Builtin(Model):
    def __init__(self, name: str, title: str, **definition: Any) -> None:
        super().__init__(name, **definition)
        self._title = title

    @property
    def title(self) -> str:
        return self._title


class _W0Wa(_Builtin):
    """One that `Cosmology` holds."""

    is_tame = True

    def _cosmology(self, H0: float, values: dict[str, float]) -> Cosmology:
        return Cosmology(H0, **values)


def _constant_density(z: float) -> float:
    return 1.0


def _constant_w(z: float, w0: float) -> float:
    return w0


def _chevallier_polarski_linder(z: float, w0: float, wa: float) -> float:
    return w0 + wa * z / (1 + z)


_MODELS = (
    _W0Wa("lcdm", "ΛCDM", density=_constant_density),
    _W0Wa("wcdm", "wCDM", w=_constant_w),
    _W0Wa("w0wacdm", "w0–wa", w=_chevallier_polarski_linder),
)
MODELS = {each.name: each for each in _MODELS}


def named_model(model: str | Model, argument: str = "model") -> Model:
    """The built-in model of this name, such as "jbp". A `Model` stands for itself."""
    if isinstance(model, Model):
        return model
    if not isinstance(model, str) or model.lower() not in MODELS:
        hint = '; a function becomes one by Model("name", w=function)' if callable(model) else ""
        raise InputError(f"{argument} = {model!r} is not one of {', '.join(map(repr, MODELS))}, nor a Model{hint}")
    return MODELS[model.lower()]
