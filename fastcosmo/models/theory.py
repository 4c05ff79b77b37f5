"""A model as one fit takes it: flat or curved, with that fit's bounds, priors, fixed values and constraints."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from .. import checks
from ..errors import InputError
from ..parameter import EARLY, OF_DATA, SHARED, Parameter
from .builtin import named_model
from .formula import Formula
from .integrator import Integrator
from .model import FINEST, Function, Model, Pairs, checked_bounds, checked_constraint, numbers, pairs

Constraint = Function | Literal[False] | None


@dataclass(frozen=True)
class Theory:
    """`bounds` replace the model's own, `priors` are Gaussian (mean, sd), and all `constraints` must hold."""

    model: Model
    curved: bool = False
    bounds: Pairs = field(default_factory=dict)
    priors: Pairs = field(default_factory=dict)
    fixed: Mapping[str, float] = field(default_factory=dict)
    constraints: tuple[Formula, ...] = ()
    has_radiation: bool = False

    @classmethod
    def checked(
        cls,
        model: str | Model,
        curved: bool = False,
        bounds: Pairs | None = None,
        priors: Pairs | None = None,
        fixed: Mapping[str, float] | None = None,
        constraint: Constraint = None,
    ) -> "Theory":
        """From the options of `fit_cosmology`."""
        model = named_model(model)
        curved = checks.flag("curved", curved) or (isinstance(fixed, Mapping) and "Omega_k0" in fixed)
        if curved and "Omega_k0" not in model.parameters:
            way = "give its rate as a function that takes Omega_k0"
            raise InputError(f"{model.title} is flat, since its {model.form} has no Omega_k0; to curve it, {way}")
        allowed = tuple(cls(model, curved).parameters)
        constraints = [] if constraint is False or model.constraint is None else [model.constraint]
        if constraint is not None and constraint is not False:
            constraints.append(checked_constraint(constraint, model.title, cls(model, curved).shaping))
        theory = cls(
            model=model,
            curved=curved,
            bounds=checked_bounds(bounds, allowed),
            priors=pairs("priors", priors, allowed),
            fixed=numbers("fixed", fixed, allowed),
            constraints=tuple(constraints),
        )
        theory = theory.knowing([*theory.priors, *theory.fixed])
        for each in theory.parameters.values():
            _check_prior(each)
        if {"h_rd", "r_d"} <= theory.restricted and not theory.has_radiation:
            raise InputError("give a prior or a cut for h_rd or for r_d, and not for both: h_rd = H0 r_d / 100")
        return theory

    def knowing(self, measured: Collection[str]) -> "Theory":
        """With radiation, if any of these parameters needs it."""
        if self.has_radiation or not {*measured} & {*EARLY}:
            return self
        self.model.radiation(is_wanted=True)
        return replace(self, has_radiation=True)

    def beside(self, model: str | Model) -> "Theory":
        """Another model, flat unless it says otherwise, with those of these choices that it has parameters for."""
        model = named_model(model, "null")
        own = Theory(model).parameters

        def kept(choices: Mapping[str, Any]) -> dict[str, Any]:
            return {name: value for name, value in choices.items() if name in own}

        added = [each for each in self.constraints if each is not self.model.constraint and {*each.names} <= {*own}]
        is_lifted = self.model.constraint is not None and self.model.constraint not in self.constraints
        constraints = [] if model.constraint is None or is_lifted else [model.constraint]
        return Theory(
            model, False, kept(self.bounds), kept(self.priors), kept(self.fixed), (*constraints, *added)
        ).knowing(EARLY if self.has_radiation else ())

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        """Those that shape the expansion, fixed or free, and then those of which the data choose some."""
        names = dict.fromkeys(self.model.names + ("Omega_k0",) * self.curved)
        plain = [self.model.parameters[name] for name in names] + [SHARED[name] for name in OF_DATA]
        return {
            each.name: replace(
                each,
                bounds=self.bounds.get(each.name, each.bounds),
                prior=self.priors.get(each.name),
                fixed=self.fixed.get(each.name),
            )
            for each in plain
        }

    @property
    def shaping(self) -> tuple[str, ...]:
        """The parameters that shape the expansion."""
        return tuple(name for name in self.parameters if name not in OF_DATA)

    @property
    def names(self) -> tuple[str, ...]:
        """Those of them that are free."""
        return tuple(name for name in self.shaping if name not in self.fixed)

    @property
    def is_flat_lcdm(self) -> bool:
        """With Ωm free, and no constraint or radiation."""
        return (
            self.model is named_model("lcdm")
            and not self.has_radiation
            and self.shaping == self.names == ("Omega_m0",)
            and not self.constraints
        )

    @property
    def is_tame(self) -> bool:
        """As its model is, unless a constraint of any shape has been added."""
        return self.model.is_tame and all(each is self.model.constraint for each in self.constraints)

    @property
    def title(self) -> str:
        is_curved = "Omega_k0" in self.shaping and self.fixed.get("Omega_k0") != 0
        return f"{'curved' if is_curved else 'flat'} {self.model.title}"

    @property
    def settings(self) -> dict[str, Any]:
        """For a provenance. It has the source of a user's functions, as text."""
        formula = self.model.formula
        settings = {
            "model": self.model.name,
            "title": self.model.title,
            "curved": self.title.startswith("curved"),
            "parameters": list(self.shaping),
            "radiation": self.has_radiation,
            "bounds": dict(self.bounds),
            "priors": dict(self.priors),
            "fixed": dict(self.fixed),
            "constraints": [each.text for each in self.constraints],
        }
        if formula.is_ours:
            return settings
        return settings | {"form": self.model.form, "source": formula.source, "lcdm": dict(self.model.lcdm)}

    @property
    def restricted(self) -> set[str]:
        """The data's parameters that are fixed, or have a Gaussian prior or less than their default range."""
        return {name for name in OF_DATA if name in self.priors or name in self.fixed or self.narrows(name)}

    def range(self, name: str) -> tuple[float, float]:
        return self.parameters[name].bounds

    def narrows(self, scale: str) -> bool:
        low, high = self.range(scale)
        least, most = SHARED[scale].bounds
        return low > least or high < most

    def integrator(self, z_max: float) -> Integrator:
        """For data that reach this redshift. A parameter that can have no effect on them is refused."""
        model = self.model
        shaping = [self.parameters[name] for name in self.shaping]
        integrator = Integrator(
            model.form, model.formula, self.constraints, shaping, z_max, model.radiation(self.has_radiation)
        )
        acting_anyway = {"Omega_k0", "Omega_m0"} if model.adds_matter else {"Omega_k0"}
        for name in self.names:
            if name not in acting_anyway and not integrator.has_effect(name):
                raise InputError(
                    f"{name} has no effect on {model.formula.role} at the data's redshifts, z ≤ {z_max:.3g}; "
                    "remove it, or give it in fixed="
                )
        return integrator


def _check_prior(parameter: Parameter) -> None:
    name, (low, high) = parameter.name, parameter.bounds
    if parameter.fixed is not None:
        if parameter.prior:
            raise InputError(f"{name} is both fixed and given a prior; choose one")
        if not low <= parameter.fixed <= high:
            raise InputError(
                f"fixed[{name!r}] = {parameter.fixed:g} is outside the bounds [{low:g}, {high:g}]; widen those"
            )
    if parameter.prior is None:
        return
    mean, sd = parameter.prior
    if sd <= 0:
        raise InputError(f"priors[{name!r}] = ({mean:g}, {sd:g}) must be a mean and a positive sd")
    if sd < (least := FINEST * max(min(abs(mean), max(abs(low), abs(high))), 1)):
        raise InputError(
            f"priors[{name!r}] = {mean:g} ± {sd:g} is too narrow to compute; give an sd of {least:.0e} or more, "
            "or give the value in fixed="
        )
    if not low - 3 * sd <= mean <= high + 3 * sd:
        raise InputError(f"priors[{name!r}] = {mean:g} ± {sd:g} is outside the bounds [{low:g}, {high:g}]")
