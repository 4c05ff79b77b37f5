"""The universe from which the mocks of a fit are drawn."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..fits.combined import Combined
from ..fits.search import Best, ManyStarts
from ..models.any_cosmology import AnyCosmology, ModelCosmology
from ..models.builtin import named_model
from ..models.cosmology import Cosmology
from ..models.model import Model, numbers
from ..models.nesting import embedding
from ..models.theory import Theory
from ..parameter import LCDM, OF_DATA
from ..probes.labels import phrase
from .parts import within_reach, without

Stated = Mapping[str, float] | AnyCosmology | None

_CHECKED_REDSHIFTS = (0.5, 2.0)
_SAME = 1e-6


class TrueUniverse(NamedTuple):
    """The `best` fit of a theory whose stated parameters are fixed, and the `values` that a fit of it should find."""

    combined: Combined
    best: Best
    values: dict[str, float]
    cautions: list[str]


def true_universe(fitted: Combined, theory: Theory, stated: Stated, model: str | Model | None) -> TrueUniverse:
    """What is not `stated` takes its best value for the real data. The `model` is by default the `theory`'s."""
    if isinstance(stated, AnyCosmology):
        if model is not None:
            raise InputError("truth is a cosmology, which has its own model; leave out truth_model")
        flat = replace(without(theory, ["Omega_k0"]), curved=False)  # The cosmology says whether it is curved.
        source = within_reach(_holding(flat, *_model_of(stated)), fitted.data)
    else:
        source = _holding(theory, *_widened(theory, stated, model))
    combined = Combined(fitted.data, source, z_max=fitted.curves.grid.z_max)
    try:
        best = ManyStarts(combined, combined.start).best()
    except InputError as error:
        raise InputError(f"the truth is no possible universe: {error}") from error
    values = combined.values(best.point)
    cautions = []
    if source.model is not theory.model:
        inner = Theory(source.model, source.curved, has_radiation=source.has_radiation)
        outer = Theory(theory.model, theory.curved, has_radiation=source.has_radiation)
        held = embedding(inner, outer, combined.curves.grid.z_max)
        namesakes = [name for name in theory.names if name in values and not name.startswith("Omega_")]
        if held is None and namesakes:
            cautions.append(f"the truth is of another model, whose {phrase(namesakes)} may not mean the same")
        values = (held or {}) | values
    for name in (name for name in fitted.names if name in values):
        low, high = theory.range(name)
        if not low <= values[name] <= high:
            cautions.append(f"the true {name} is outside the fit's bounds, [{low:g}, {high:g}]")
    return TrueUniverse(combined, best, {"Omega_k0": 0.0} | values, cautions)


def _widened(
    theory: Theory, stated: Mapping[str, float] | None, model: str | Model | None
) -> tuple[Model, dict[str, float]]:
    """A w0 or a wa that ΛCDM or wCDM lacks makes the truth a w0–wa model."""
    if not isinstance(stated, Mapping | None):
        raise InputError(
            f'truth takes values, as in {{"w0": -0.8}}, or a cosmology, and was given {type(stated).__name__}'
        )
    values = dict(stated or {})
    if model is not None:
        return named_model(model, "truth_model"), values
    lacking = {"w0", "wa"} - {*theory.model.names}
    if theory.model in (named_model("lcdm"), named_model("wcdm")) and lacking & {*values}:
        return named_model("w0wacdm"), {name: LCDM[name] for name in sorted(lacking)} | values
    return theory.model, values


def _model_of(cosmology: AnyCosmology) -> tuple[Model, dict[str, float]]:
    """Its model and its values."""
    if isinstance(cosmology, ModelCosmology):
        if cosmology.model is None:
            raise InputError("this cosmology is a fit's, and does not know its Model; give truth_model, and its values")
        own = {name: value for name, value in cosmology.parameters.items() if name not in ("r_d", "theta_star")}
        return cosmology.model, own | {"H0": cosmology.H0}
    if cosmology.shape:
        raise InputError(f"truth must be one cosmology, and has the shape {cosmology.shape}")
    model, values = _simplest(cosmology)
    if cosmology.Ob0 is not None:
        values["omega_b"] = cosmology.Ob0 * (cosmology.H0 / 100) ** 2
    rebuilt = model.cosmology(**values)
    if not np.allclose(cosmology.H(_CHECKED_REDSHIFTS), rebuilt.H(_CHECKED_REDSHIFTS), rtol=_SAME, atol=0):
        raise InputError(
            "a fit has either no radiation or the standard photons and neutrinos, and this truth has other; "
            f"make it with fastcosmo.named_model({model.name!r}).cosmology(...), with omega_b for radiation"
        )
    return model, values


def _simplest(cosmology: Cosmology) -> tuple[Model, dict[str, float]]:
    model = named_model("w0wacdm" if cosmology.wa else "lcdm" if cosmology.w0 == -1 else "wcdm")
    names = ("H0", *model.names, *["Omega_k0"] * bool(cosmology.Omega_k0))
    return model, {name: getattr(cosmology, name) for name in names}


def _holding(theory: Theory, model: Model, stated: dict[str, float]) -> Theory:
    """The fit's options hold for the truth too, but for a constraint on nothing but stated values."""
    source = theory if model is theory.model else theory.beside(model)
    stated = numbers("truth", stated, (*model.parameters, *OF_DATA))
    fixed = {**source.fixed, **stated}
    constraints = tuple(each for each in source.constraints if not {*each.names} <= {*fixed})
    curved = source.curved or "Omega_k0" in stated
    return replace(source, curved=curved, fixed=fixed, constraints=constraints).knowing(stated)
