"""Whether one theory is a special case of another."""

import numpy as np

from ..errors import InputError
from ..parameter import LCDM, SHARED
from .builtin import named_model
from .theory import Theory

_SAME = 1e-6  # In the comoving distance, relatively.


def embedding(inner: Theory, outer: Theory, z_max: float) -> dict[str, float] | None:
    """The values of the outer theory's further parameters at which it has the inner one's distances, if any are known.

    They are those at which its model is ΛCDM. The distances are compared, and not taken on trust.
    """
    further = [name for name in outer.names if name not in inner.names]
    known = LCDM | outer.model.lcdm | dict(inner.fixed)
    if not {*inner.names} <= {*outer.names} or not (outer.model.lcdm or {*further} <= {*known}):
        return None
    if not {*inner.constraints} <= {*outer.constraints} or any(_is_wider(outer, inner, name) for name in inner.names):
        return None
    values = {name: known.get(name, outer.parameters[name].start) for name in further}
    shared = {name: _trials(outer, name) for name in inner.names} | {"H0": SHARED["H0"].usual}
    z = np.linspace(0, z_max, 9)[1:]
    own = inner.integrator(z_max).universes(shared | dict(inner.fixed))
    embedded = outer.integrator(z_max).universes(shared | dict(outer.fixed) | values)
    if np.allclose(own.log_distance(z), embedded.log_distance(z), rtol=0, atol=_SAME, equal_nan=True):
        return values
    if inner.model is named_model("lcdm") and outer.model.lcdm and not outer.fixed:
        raise InputError(f"{outer.model.title} does not have ΛCDM's distances at lcdm={outer.model.lcdm}; correct that")
    return None


def _is_wider(outer: Theory, inner: Theory, name: str) -> bool:
    return outer.range(name)[0] < inner.range(name)[0] or outer.range(name)[1] > inner.range(name)[1]


def _trials(theory: Theory, name: str) -> np.ndarray:
    """The start, and a tenth of the way from it to each bound."""
    parameter = theory.parameters[name]
    return parameter.start + 0.1 * (np.array([parameter.start, *parameter.bounds]) - parameter.start)
