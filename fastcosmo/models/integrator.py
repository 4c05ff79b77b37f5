"""A model's function and constraints, checked and linked to the kernels."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..checks import Floats
from ..errors import InputError
from ..kernels.models._cosmology import histories, recombine_each, which_hold
from ..kernels.models.entries import Functions
from ..kernels.models.friedmann import FAR, FORMS, NEAREST, Early, Expansion, Radiation, Sites
from ..kernels.models.recombination import BARYONS, MATTER
from ..kernels.pool import run_chunks
from ..parameter import LCDM, SLOTS, Parameter
from .formula import Formula, InterpretedLink
from .nodes import Grid
from .radiation import NO_EARLY, NO_RADIATION, densities, early_points, radiation_in
from .universes import Universes, transverse

LATE = 2.0
"""The nodes reach at least this far if there is radiation, so that dark energy has faded beyond them."""

_EARLY_DARK_SHARE = 1e-3  # That moves θ* by 1e-5.
_TRIALS = 12
_TRIAL_REDSHIFTS = 16
_EFFECT_REDSHIFTS = 512  # Out to recombination, they still meet a bin that is 0.015 wide in ln(1+z).
# Radiation that is added to a sum of 1 changes h(0) by half of this.
_NORMALISED = 1e-4
_SMALL_Z = 1e-6
_LONGEST_PANEL = 0.02  # In ln(1+z).
_TODAY = {
    "density": "the density today must be 1, since it is counted in today's",
    "rate": "H(0) must be H0, so the rate must be 1 at z = 0",
    "distance": "H(0) must be H0, so D_L H0 / c over z must tend to 1 at z = 0",
}


class Integrator:
    """It takes rows of values, whose columns are named by `slots`: the shared parameters, then the model's own.
    A last column for the data set is ignored.

    The function is tried within the bounds of the `parameters`, out to `z_max`, or with `radiation` to recombination.
    """

    def __init__(
        self,
        form: str,
        formula: Formula,
        constraints: Sequence[Formula],
        parameters: Sequence[Parameter],
        z_max: float,
        radiation: Radiation = NO_RADIATION,
    ) -> None:
        self.slots = tuple(dict.fromkeys([*SLOTS, *formula.names]))
        self._formulas = (formula, *constraints)
        self._z = np.expm1(np.linspace(NEAREST, np.log1p(FAR if radiation.massless else z_max), _TRIAL_REDSHIFTS))
        self._parameters = parameters
        self._definition = (form, formula, constraints, parameters, z_max, radiation)
        self._trials = self.rows(_scattered(parameters))
        self._links = [
            each.link(self._z if each.takes_redshift else self._z[:1], self._arguments(each, self._trials))
            for each in self._formulas
        ]
        places = np.zeros((len(self._formulas), max(len(each.names) for each in self._formulas)), np.int64)
        for row, each in zip(places, self._formulas, strict=True):
            row[: len(each.names)] = [self.slots.index(name) for name in each.names]
        entries = np.array([link.address for link in self._links], np.int64)
        self.expansion = Expansion(
            FORMS.index(form), Functions(entries, places, np.full(len(self.slots), np.nan)), radiation
        )
        if form in _TODAY and not formula.is_ours:
            self._check_today(form)

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the addresses of its functions, which mean nothing in another process."""
        return Integrator, self._definition

    @property
    def is_interpreted(self) -> bool:
        return any(link.slow for link in self._links)

    @property
    def threads(self) -> int | None:
        """How many may call the functions, or None for all. Python's lock would undo the pool."""
        return 1 if self.is_interpreted else None

    @property
    def cautions(self) -> list[str]:
        return [
            f"{formula.role} runs in Python, which is slow: {link.slow}"
            for formula, link in zip(self._formulas, self._links, strict=True)
            if link.slow
        ]

    def rows(self, columns: Mapping[str, ArrayLike]) -> Floats:
        """values[row, slot], with those of ΛCDM, or else 1, where no column is given."""
        count = max((np.size(each) for each in columns.values()), default=1)
        values = np.full((count, len(self.slots)), [LCDM.get(name, 1.0) for name in self.slots], float)
        for k, name in enumerate(self.slots):
            if name in columns:
                values[:, k] = columns[name]
        return values

    def universes(self, columns: Mapping[str, ArrayLike]) -> Universes:
        """One for each row of these parameters."""
        values = self.rows(columns)
        matter = values[:, self.slots.index("Omega_m0")] if "Omega_m0" in columns else None
        curvature, h0 = (values[:, self.slots.index(name)] for name in ("Omega_k0", "H0"))
        return Universes(partial(self.trace, values), curvature, matter, radiation_in(self.expansion.radiation, h0))

    def sites(self, z: Floats, grid: Grid | None = None) -> Sites:
        """These redshifts, after the nodes of any grid."""
        first, weights = grid.locate(z) if grid else (np.zeros(0, np.int64), np.zeros((0, 4)))
        nodes = grid.redshifts() if grid else np.zeros(0)
        z = np.concatenate([nodes, z])
        radiation = densities(self.expansion.radiation, nodes)
        return Sites(np.log1p(z), z, np.argsort(z, kind="stable"), first, weights, radiation)

    def early(self, grid: Grid) -> Early:
        """The points beyond a grid's nodes, if there is radiation."""
        radiation = self.expansion.radiation
        return early_points(radiation, float(grid.redshifts()[-1])) if radiation.massless else NO_EARLY

    def horizons(self, columns: Mapping[str, ArrayLike]) -> dict[str, Floats]:
        """`r_d` and `theta_star` for each row of these parameters, which include H0 and omega_b."""
        values = self.rows(columns)
        grid = Grid(LATE)
        with self.guard():
            recombine_each(self.expansion, self.early(grid), values, self.sites(np.zeros(0), grid))
        for fault in self.early_faults(values, tolerated=0):
            raise InputError(fault)
        return {name: values[:, self.slots.index(name)] for name in ("r_d", "theta_star")}

    def early_faults(self, values: Floats, tolerated: float) -> list[str]:
        """Why more than the `tolerated` share of these rows, which `recombine` has filled, have no sound r_d or θ*."""
        named = dict(zip(self.slots, values.T, strict=False))
        faults = [
            f"{name} leaves the range {low:g} to {high:g}, over which the redshift of recombination was fitted"
            for name, (low, high) in {"omega_b": BARYONS, "omega_bc": MATTER}.items()
            if np.mean(~((low <= named[name]) & (named[name] <= high))) > tolerated
        ]
        if np.mean(named["dark_share"] > _EARLY_DARK_SHARE) > tolerated:
            faults.append(f"dark energy is over {_EARLY_DARK_SHARE:.1%} of all at or before recombination")
        return [f"r_d and θ* cannot be trusted: {fault}" for fault in faults]

    def trace(self, values: Floats, z: Floats, longest: float = _LONGEST_PANEL) -> tuple[Floats, Floats]:
        """The comoving distance in units of c/H0, and h, each by [row, z]. They are NaN beyond a model's reach."""
        distances, rates = np.empty((2, len(values), len(z)))
        sites = self.sites(z)

        def task(start: int, stop: int) -> None:
            histories(self.expansion, values[start:stop], sites, longest, distances[start:stop], rates[start:stop])

        panels = len(z) + np.log1p(z.max(initial=0)) / longest
        self.run(task, len(values), 1e-7 * panels)
        return distances, rates

    def allows(self, values: Floats) -> NDArray[np.bool_]:
        """Whether each row meets the constraints."""
        out = np.empty(len(values), dtype=bool)
        with self.guard():
            which_hold(self.expansion.functions, values, out)
        return out

    def run(self, task: Callable[[int, int], None], items: int, seconds: float) -> None:
        """`run_chunks`, for a kernel that calls the functions."""
        with self.guard():
            run_chunks(task, items, seconds, threads=self.threads)

    def transverse(self, values: Floats, comoving: Floats) -> Floats:
        """D_M, given comoving[row, z]."""
        return transverse(values[:, self.slots.index("Omega_k0")], comoving)

    @contextmanager
    def guard(self) -> Iterator[None]:
        """To a kernel, a point where a function raises an exception is only excluded. This raises that exception."""
        try:
            yield
        finally:
            raised = self.expansion.functions.raised
            if not np.isnan(raised).all():
                values = raised.copy()
                raised[:] = np.nan
                self._explain(values)

    def has_effect(self, name: str) -> bool:
        """Whether a parameter of the function moves it at some trial. It may, if no trial has any values."""
        z = np.expm1(np.linspace(NEAREST, np.log1p(self._z[-1]), _EFFECT_REDSHIFTS))
        moved = self._trials.copy()
        moved[:, self.slots.index(name)] = np.roll(moved[:, self.slots.index(name)], 1)
        has_values = False
        for pair in np.stack([self._trials, moved], axis=1):
            found, other = self._table(z, pair)
            if not np.array_equal(found, other, equal_nan=True):
                return True
            has_values |= bool(np.isfinite(found).any())
        return not has_values

    def _arguments(self, formula: Formula, values: Floats) -> Floats:
        return values[..., [self.slots.index(name) for name in formula.names]]

    def _table(self, z: Floats, values: Floats) -> Floats:
        """The model's own function by [row, z], or NaN where it raises, as it may outside a constraint."""
        return self._links[0].table(z, self._arguments(self._formulas[0], values))

    def _check_today(self, form: str) -> None:
        z = np.array([_SMALL_Z if form == "distance" else NEAREST])
        trials = self._trials[self.allows(self._trials)] if len(self._links) > 1 else self._trials
        for row, found in zip(trials, self._table(z, trials)[:, 0] / (z if form == "distance" else 1), strict=True):
            if abs(found - 1) > _NORMALISED:
                formula = self._formulas[0]
                arguments = zip(formula.names, self._arguments(formula, row), strict=True)
                where = "".join(f", {name} = {value:.4g}" for name, value in arguments)
                raise InputError(f"{formula.role} gives {found:.6g} at z = 0{where}: {_TODAY[form]}")

    def _explain(self, values: Floats) -> None:
        """Raise what a function raised at these values, unless a derivative had taken them beyond the bounds."""
        named = dict(zip(self.slots, values.tolist(), strict=True))
        free = [each for each in self._parameters if each.fixed is None]
        try:
            self._raise_again(values, Grid(float(self._z[-1])).redshifts().clip(NEAREST))
            where = ", ".join(f"{name} = {named[name]:.6g}" for name in self._formulas[0].names)
            raise InputError(f"{self._formulas[0].role} raised an exception at {where}")
        except InputError:
            if all(each.bounds[0] <= named[each.name] <= each.bounds[1] for each in free):
                raise

    def _raise_again(self, values: Floats, z: Floats) -> None:
        """An exception does not survive a call from C, so make it happen in Python."""
        for formula, link in zip(self._formulas, self._links, strict=True):
            again = link if isinstance(link, InterpretedLink) else InterpretedLink(formula)
            if again.error is None:
                again(z if formula.takes_redshift else z[:1], self._arguments(formula, values))
            error = again.error
            again.error = None
            if error is not None:
                raise error


def _scattered(parameters: Sequence[Parameter]) -> dict[str, Floats]:
    """The start, and then a Latin hypercube within the bounds."""
    rng = np.random.default_rng(0)
    columns = {}
    for each in parameters:
        low, high = each.bounds if each.fixed is None else (each.fixed, each.fixed)
        columns[each.name] = np.append(each.start, low + (high - low) * (rng.permutation(_TRIALS) + 0.5) / _TRIALS)
    return columns
