"""The models that have a name. Each is written as a user's would be."""

import math
from typing import Any

from .. import checks
from ..errors import InputError
from .cosmology import Cosmology, linear_in_scale_factor
from .model import Model
from .species import N_EFF, NEUTRINO_MASS, T_CMB


class _Builtin(Model):
    def __init__(self, name: str, title: str, **definition: Any) -> None:
        super().__init__(name, **definition)
        self._title = title

    @property
    def title(self) -> str:
        return self._title


class W0Wa(_Builtin):
    """One that `Cosmology` holds."""

    is_tame = True

    def _cosmology(self, H0: float, values: dict[str, float]) -> Cosmology:
        if "omega_b" not in values:
            return Cosmology(H0, **values)
        own = {name: value for name, value in values.items() if name != "omega_b"}
        baryons = values["omega_b"] * (100 / H0) ** 2
        return Cosmology(H0, **own, Tcmb0=T_CMB, Neff=N_EFF, m_nu=NEUTRINO_MASS, Ob0=baryons)


def _constant_density(z: float) -> float:
    return 1.0


def _constant_w(z: float, w0: float) -> float:
    return w0


def _matter_dominates_early(w0: float, wa: float) -> bool:
    return w0 + wa < 0


def _jassal_bagla_padmanabhan(z: float, w0: float, wa: float) -> float:
    return w0 + wa * z / (1 + z) ** 2


def _barboza_alcaniz(z: float, w0: float, wa: float) -> float:
    return w0 + wa * z * (1 + z) / (1 + z * z)


def _logarithmic_w(z: float, w0: float, wa: float) -> float:
    return w0 + wa * math.log1p(z)


def _emergent_density(z: float) -> float:
    """1 − tanh log10(1+z)."""
    return 2 / (1 + (1 + z) ** (2 / math.log(10)))


def _switching_density(z: float, z_switch: float) -> float:
    return 1.0 if z < z_switch else -1.0


def _braneworld_rate(z: float, Omega_m0: float) -> float:
    half = (1 - Omega_m0) / 2
    return half + math.sqrt(half**2 + Omega_m0 * (1 + z) ** 3)


def _pade_distance(z: float, q0: float, j0: float) -> float:
    second = (1 - q0) / 2
    third = -(1 - q0 - 3 * q0**2 + j0) / 6
    return z * (1 + (second - third / second) * z) / (1 - third / second * z)


def _log_polynomial_distance(z: float, a2: float, a3: float) -> float:
    x = math.log1p(z) / math.log(10)
    return math.log(10) * x * (1 + x * (a2 + x * a3))


_CONSTANT = {"w0": -1.0, "wa": 0.0}
_MODELS = (
    W0Wa("lcdm", "ΛCDM", density=_constant_density),
    W0Wa("wcdm", "wCDM", w=_constant_w, lcdm={"w0": -1.0}),
    W0Wa("w0wacdm", "w0–wa", w=linear_in_scale_factor, lcdm=_CONSTANT, constraint=_matter_dominates_early),
    _Builtin("jbp", "JBP", w=_jassal_bagla_padmanabhan, lcdm=_CONSTANT),
    _Builtin("ba", "BA", w=_barboza_alcaniz, lcdm=_CONSTANT),
    _Builtin("log", "logarithmic w", w=_logarithmic_w, lcdm=_CONSTANT),
    _Builtin("pede", "PEDE", density=_emergent_density),
    _Builtin("lscdm", "ΛsCDM", density=_switching_density, bounds={"z_switch": (1, 3)}),
    _Builtin("dgp", "DGP", rate=_braneworld_rate),
    _Builtin("pade", "Padé cosmography", distance=_pade_distance, bounds={"q0": (-2, 0.9), "j0": (-10, 10)}),
    _Builtin("logpoly", "log-polynomial", distance=_log_polynomial_distance, bounds={"a2": (0, 6), "a3": (-10, 20)}),
)
MODELS = {each.name: each for each in _MODELS}


@checks.keywords()
def named_model(model: str | Model, argument: str = "model") -> Model:
    """The built-in model of this name, such as "jbp". A `Model` stands for itself."""
    if isinstance(model, Model):
        return model
    if not isinstance(model, str) or model.lower() not in MODELS:
        hint = '; a function becomes one by Model("name", w=function)' if callable(model) else ""
        raise InputError(f"{argument} = {model!r} is not one of {', '.join(map(repr, MODELS))}, nor a Model{hint}")
    return MODELS[model.lower()]
