"""A cosmological model, defined by one function."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any
from unicodedata import normalize

from .. import checks
from ..errors import InputError
from ..kernels.models.friedmann import FORMS, Radiation
from ..parameter import OF_DATA, SCALES, SHARED, SLOTS, Parameter
from .any_cosmology import AnyCosmology, ModelCosmology
from .formula import Formula
from .integrator import Integrator
from .radiation import NO_RADIATION, radiation_of

Pairs = Mapping[str, tuple[float, float]]
Function = Callable[..., Any]

# Rounding leaves a narrower range too few distinct values to sample, and loses a fit within a wider one.
FINEST = 1e-10
_FARTHEST = 1e12
_FARTHEST_CHECK = 10.0  # In z, for a universe whose use is not yet known.


@checks.keywords()
class Model:
    """A model of the expansion. Give one function of z, whose other arguments name the parameters:

    - `w`, the equation of state of dark energy, or `density`, its density over today's. Matter and curvature are added.
    - `rate`, which is H / H0. It is curved if it has the argument `Omega_k0`.
    - `distance`, which is D_L H0 / c in a flat universe.

    The prior is flat within `bounds`, as {"A": (0, 1)}, and where the `constraint`, a function of some parameters, is
    true. Omega_m0, Omega_k0, w0 and wa have default bounds. `lcdm` gives the values at which the model is ΛCDM, if any.
    """

    is_tame = False
    """Whether χ² is known to have few minima, and the function a value wherever its constraint fails."""

    def __init__(
        self,
        name: str,
        *,
        w: Function | None = None,
        density: Function | None = None,
        rate: Function | None = None,
        distance: Function | None = None,
        bounds: Pairs | None = None,
        lcdm: Mapping[str, float] | None = None,
        constraint: Function | None = None,
    ) -> None:
        if not isinstance(name, str) or not name.strip():
            raise InputError(f'a Model takes its name first, as in Model("mine", w=...), and was given {name!r}')
        functions = dict(zip(FORMS, (w, density, rate, distance), strict=True))
        given = [form for form, function in functions.items() if function is not None]
        if len(given) != 1:
            found = " and ".join(given) or "none"
            raise InputError(f"give {name} one of w=, density=, rate= and distance=; it has {found}")
        self.name = name
        self.form = given[0]
        self.formula = Formula(f"the {self.form} function of {name}", functions[self.form], takes_redshift=True)
        self._check_arguments()
        self.lcdm = numbers("lcdm", lcdm, self.names)
        allowed = (*self.names, "Omega_k0") if self.adds_matter else self.names
        ranges = checked_bounds(bounds, allowed)
        self.parameters = {name: self._parameter(name, ranges) for name in allowed}
        self.constraint = None if constraint is None else checked_constraint(constraint, name, allowed)

    @property
    def adds_matter(self) -> bool:
        """Whether the function describes dark energy alone."""
        return self.form in ("w", "density")

    @property
    def names(self) -> tuple[str, ...]:
        """Its parameters. `curved=True` adds Omega_k0."""
        return tuple(dict.fromkeys(("Omega_m0",) * self.adds_matter + self.formula.names))

    @property
    def title(self) -> str:
        """As results call it."""
        return self.name

    def cosmology(self, H0: float = 70.0, **values: float) -> AnyCosmology:
        """One universe of this model, for distances and as the truth of a simulation. H0 is in km/s/Mpc.

        Given `omega_b` too, it has radiation and a massive neutrino, and gives `r_d` and `theta_star`.
        """
        values = numbers(f"the parameters of {self.name}", values, [*self.parameters, "omega_b"])
        if missing := [name for name in self.names if name not in values]:
            raise InputError(f"a cosmology of {self.name} needs a value for {', '.join(missing)}")
        return self._cosmology(checks.number("H0", H0, low=1), values)

    def integrator(self, values: Mapping[str, float]) -> Integrator:
        """One that is checked at these values of the parameters. It has radiation if omega_b is among them."""
        held = [replace(each, fixed=values[name]) for name, each in self.parameters.items() if name in values]
        return Integrator(self.form, self.formula, (), held, _FARTHEST_CHECK, self.radiation("omega_b" in values))

    def radiation(self, is_wanted: bool) -> Radiation:
        """The standard photons and neutrinos, or none."""
        if is_wanted and not self.adds_matter:
            raise InputError(
                f"the early universe needs radiation, and the {self.form} of {self.title} does not say how that "
                "enters; give the model by the `w` or the `density` of its dark energy, or fit only late data, with "
                "a prior on r_d if you need one"
            )
        return radiation_of() if is_wanted else NO_RADIATION

    def __repr__(self) -> str:
        ranges = ["{} in [{:g}, {:g}]".format(name, *self.parameters[name].bounds) for name in self.names]
        return f"Model {self.name}, given by its {self.form}: {', '.join(ranges) or 'no parameters'}"

    def _cosmology(self, H0: float, values: dict[str, float]) -> AnyCosmology:
        integrator = self.integrator(values)
        columns = values | {"H0": H0}
        horizons = integrator.horizons(columns) if "omega_b" in values else {}
        derived = {name: each.item() for name, each in horizons.items()}
        return ModelCosmology(H0, values | derived, integrator.universes(columns), self)

    def _check_arguments(self) -> None:
        for name in {*self.formula.names} & {*OF_DATA}:
            raise InputError(
                f"{self.formula.role} takes {name}, which belongs to the data: it must give a pure number, "
                "such as H / H0 or D_L H0 / c, and a parameter of its own needs another name"
            )
        for name in {*self.formula.names} & ({*SLOTS, "data_set"} - {*SHARED}):
            raise InputError(f"{self.formula.role} takes {name}, which a fit uses for itself; choose another name")
        if self.form == "distance" and "Omega_k0" in self.formula.names:
            raise InputError(f"{self.formula.role} takes Omega_k0, but such a model is flat; give its rate instead")

    def _parameter(self, name: str, ranges: Pairs) -> Parameter:
        if name in SHARED:
            found = replace(SHARED[name], bounds=ranges.get(name, SHARED[name].bounds))
        elif name in ranges:
            found = Parameter(name, ranges[name], usual=sum(ranges[name]) / 2)
        else:
            raise InputError(
                f"the parameter {name} of {self.name} has no bounds; give bounds={{{name!r}: (low, high)}}, or if "
                "it is a constant, write its value in the function"
            )
        return replace(found, usual=self.lcdm.get(name, found.usual))


def checked_constraint(function: object, model: str, allowed: Collection[str]) -> Formula:
    formula = Formula(f"the constraint on {model}", function, takes_redshift=False)
    for name in formula.names:
        checks.choice(f"an argument of {formula.role}", name, allowed)
    if not formula.names:
        raise InputError(f"{formula.role} takes no parameter; its arguments name those that it constrains")
    return formula


def checked_bounds(given: Pairs | None, allowed: Collection[str]) -> dict[str, tuple[float, float]]:
    bounds = pairs("bounds", given, allowed)
    for name, (low, high) in bounds.items():
        if low >= high or (name == "Omega_m0" and low < 0) or (name in (*SCALES, "omega_b") and low <= 0):
            raise InputError(f"bounds[{name!r}] = ({low:g}, {high:g}) is not a possible (low, high)")
        if high - low < FINEST * max(abs(low), abs(high), 1) or max(abs(low), abs(high)) > _FARTHEST:
            raise InputError(
                f"bounds[{name!r}] = ({low!r}, {high!r}) is beyond the precision of a fit; keep the ends within "
                f"±{_FARTHEST:g}, and apart by {FINEST:g} of their size or more"
            )
    return bounds


def pairs(argument: str, given: Pairs | None, allowed: Collection[str]) -> dict[str, tuple[float, float]]:
    found = {}
    for name, pair in _by_name(argument, given, allowed, "pairs of numbers").items():
        values = checks.finite(f"{argument}[{name!r}]", pair)
        if values.shape != (2,):
            raise InputError(f"{argument}[{name!r}] = {pair} is not a pair of numbers")
        found[name] = float(values[0]), float(values[1])
    return found


def numbers(argument: str, given: Mapping[str, float] | None, allowed: Collection[str]) -> dict[str, float]:
    found = _by_name(argument, given, allowed, "numbers")
    return {name: checks.number(f"{argument}[{name!r}]", value) for name, value in found.items()}


def _by_name(
    argument: str, given: Mapping[str, Any] | None, allowed: Collection[str], values: str
) -> Mapping[str, Any]:
    if not isinstance(given, Mapping | None):
        raise InputError(f"{argument} = {given!r} must map names to {values}")
    # Python normalises the names of arguments, so that a function of ϵ takes ε.
    named = {normalize("NFKC", key) if isinstance(key, str) else key: value for key, value in (given or {}).items()}
    for name in named:
        checks.choice(f"a name in {argument}", name, allowed)
    return named
