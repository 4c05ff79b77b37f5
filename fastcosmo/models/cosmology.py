"""Distances in Friedmann–Lemaître–Robertson–Walker models."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..checks import Floats
from ..errors import InputError
from ..kernels.distances import models as kernels
from ..kernels.distances.models import MAX_REDSHIFT
from ..kernels.distances.models import SPEED_OF_LIGHT as SPEED_OF_LIGHT
from ..kernels.pool import run_chunks
from ..records import Record
from .species import N_EFF, T_CMB, massless_density
from .universes import Universes, transverse

if TYPE_CHECKING:
    from .integrator import Integrator

_PARAMETERS = ("H0", "Omega_m0", "Omega_k0", "Omega_r0", "w0", "wa")
_PLAIN = frozenset({float, int, np.float64})
_NO_PHOTONS = 0.0
_NO_MASSES = ()
_HEAVIEST = 0.15
_NEWTON_STEPS = 40
_FIT_SECONDS = 1e-6
_NO_BIG_BANG = "never had the redshift {:.10g}: its H² falls to zero before that. `reaches` tells which models have it"


def linear_in_scale_factor(z: float, w0: float, wa: float) -> float:
    """The equation of state of Chevallier, Polarski and Linder."""
    return w0 + wa * z / (1 + z)


@checks.keywords()
@dataclass(frozen=True, eq=False, init=False)
class Cosmology(Record):
    """A model with matter, curvature, radiation, and dark energy with w(a) = w0 + wa (1 − a), which makes up the rest.

    `H0` is in km/s/Mpc, and distances are in Mpc. Parameters may be arrays, which broadcast to `shape`: every method
    then returns (*shape, *z.shape). Given two redshifts, which broadcast too, a distance runs from the first to the
    second, and is negative if the second is the lower.

    `Tcmb0` in K adds photons, and three neutrinos that share `Neff`. `m_nu` in eV is the mass of one of them, or a
    mass for each. Unlike astropy's Om0, `Omega_m0` counts those. With `Ob0` too, there are `r_d` and `theta_star`.
    """

    H0: Any
    Omega_m0: Any
    Omega_k0: Any
    Omega_r0: Any
    w0: Any
    wa: Any
    Tcmb0: Any
    Neff: float
    m_nu: Any
    Ob0: Any

    if TYPE_CHECKING:
        shape: ClassVar[tuple[int, ...]]
        _table: ClassVar[Floats]

    def __init__(
        self,
        H0: Any,
        Omega_m0: Any,
        Omega_k0: Any = 0.0,
        Omega_r0: Any = 0.0,
        w0: Any = -1.0,
        wa: Any = 0.0,
        *,
        Tcmb0: Any = _NO_PHOTONS,
        Neff: float = N_EFF,
        m_nu: Any = _NO_MASSES,
        Ob0: Any = None,
    ) -> None:
        fields = vars(self)
        fields.update(Tcmb0=Tcmb0, Neff=Neff, m_nu=m_nu, Ob0=Ob0)
        values = H0, Omega_m0, Omega_k0, Omega_r0, w0, wa
        shape: tuple[int, ...] = ()
        # Samplers make a new model at each step, so the usual case takes as few steps as it can.
        if _PLAIN.issuperset(map(type, values)):
            table = np.array(values, dtype=np.float64, ndmin=2)
            fields.update(zip(_PARAMETERS, table.tolist()[0], strict=True))
            valid = self.H0 > 0 and self.Omega_r0 >= 0 and math.isfinite(sum(values))
        else:
            for name, value in zip(_PARAMETERS, values, strict=True):
                fields[name] = value = _parameter(name, value)
                if not isinstance(value, float) and value.shape != shape:
                    shape = _common_shape(shape, value.shape, name) if shape else value.shape
            table = np.empty((*shape, len(_PARAMETERS)))
            for column, name in enumerate(_PARAMETERS):
                table[..., column] = fields[name]
            table = table.reshape(-1, len(_PARAMETERS))
            valid = np.isfinite(table).all() and (table[:, 0] > 0).all() and (table[:, 3] >= 0).all()
        fields["shape"], fields["_table"] = shape, table
        if not valid:
            arrays = {name: checks.finite(name, fields[name]) for name in _PARAMETERS}
            checks.require(arrays["H0"] > 0, "H0", arrays["H0"], "is not positive")
            checks.require(arrays["Omega_r0"] >= 0, "Omega_r0", arrays["Omega_r0"], "is negative")
        if self.Tcmb0 is not _NO_PHOTONS or self.m_nu is not _NO_MASSES or self.Ob0 is not None:
            self._take_species()

    def _take_species(self) -> None:
        """Check the photons, neutrinos and baryons, and count all that is massless as the table's radiation."""
        fields = vars(self)
        fields["Tcmb0"] = checks.number("Tcmb0", _in_unit("Tcmb0", self.Tcmb0, "K"), low=0)
        fields["Neff"] = checks.number("Neff", self.Neff, low=0)
        masses = checks.finite("m_nu", _in_unit("m_nu", self.m_nu, "eV"))
        checks.require(masses >= 0, "m_nu", masses, "is negative")
        if masses.size > 3:
            raise InputError(f"m_nu has {masses.size} masses; give that of one neutrino, or those of up to three")
        fields["m_nu"] = tuple(masses[masses > 0].tolist())
        if self.m_nu and not (self.Tcmb0 and self.Neff):
            raise InputError(f"m_nu needs neutrinos; give Tcmb0={T_CMB} too, and an Neff above 0")
        if self.Tcmb0 and np.any(self.Omega_r0):
            raise InputError("give Tcmb0 or Omega_r0, and not both, or the radiation would count twice")
        if self.Ob0 is not None:
            fields["Ob0"] = _parameter("Ob0", self.Ob0)
            if _common_shape(self.shape, np.shape(self.Ob0), "Ob0") != self.shape:
                raise InputError(f"Ob0 has shape {np.shape(self.Ob0)}, and the other parameters {self.shape}")
        if self.Tcmb0:
            massless = massless_density(self.Tcmb0, self.Neff * (1 - len(self.m_nu) / 3))
            self._table[:, 3] = massless * (100 / self._table[:, 0]) ** 2

    @property
    def r_d(self) -> Any:
        """The sound horizon at the baryon drag, in Mpc."""
        return self._horizons["r_d"].reshape(self.shape)[()]

    @property
    def theta_star(self) -> Any:
        """The angle of the sound horizon at last scattering, in radians."""
        return self._horizons["theta_star"].reshape(self.shape)[()]

    @property
    def Omega_de0(self) -> Any:
        """The density of dark energy today."""
        return 1 - self.Omega_m0 - self.Omega_k0 - self._table[:, 3].reshape(self.shape)[()]

    @property
    def hubble_distance(self) -> Any:
        """c/H0 in Mpc."""
        return SPEED_OF_LIGHT / self.H0

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Cosmology) or (self.shape, self.m_nu) != (other.shape, other.m_nu):
            return False
        return np.array_equal(self._table, other._table) and np.array_equal(self.Ob0, other.Ob0)

    def __hash__(self) -> int:
        return hash(tuple(self._table.flat))

    def comoving_distance(self, z: ArrayLike, z2: ArrayLike | None = None) -> Floats:
        """The comoving distance along the line of sight."""
        return self._distance("comoving", z, z2)

    def transverse_comoving_distance(self, z: ArrayLike, z2: ArrayLike | None = None) -> Floats:
        """The comoving size of an object per radian. It is negative past the antipode of a closed model."""
        return self._distance("transverse", z, z2)

    def angular_diameter_distance(self, z: ArrayLike, z2: ArrayLike | None = None) -> Floats:
        """The proper size of an object per radian."""
        return self._distance("angular", z, z2)

    def luminosity_distance(self, z: ArrayLike, z2: ArrayLike | None = None) -> Floats:
        """The distance for which the inverse-square law gives the bolometric flux: with `z2`, as it was seen at `z`."""
        return self._distance("luminosity", z, z2)

    def distmod(self, z: ArrayLike) -> Floats:
        """The distance modulus 5 log10(|D_L| / 10 pc) in magnitudes, which is −inf at z = 0."""
        with np.errstate(divide="ignore"):
            return 5 * np.log10(np.abs(self.luminosity_distance(z))) + 25

    def H_over_H0(self, z: ArrayLike) -> Floats:
        """The expansion rate relative to today's."""
        flat, shape, z_max = _redshifts("z", z)
        if self.m_nu:
            return self._traced(flat)[1].reshape(self.shape + shape)[()]
        return self._fill(kernels.expansion_rates, (flat, z_max), shape, 1e-8, _NO_BIG_BANG, z_max)

    def H(self, z: ArrayLike) -> Floats:
        """The expansion rate in km/s/Mpc."""
        rate = self.H_over_H0(z)
        return rate * self._table[:, 0].reshape(self.shape + (1,) * (rate.ndim - len(self.shape)))

    def inv_comoving_distance(self, distance: ArrayLike) -> Floats:
        """The redshift at a comoving `distance` in Mpc."""
        distance = checks.finite("distance", _in_unit("distance", distance, "Mpc"))
        checks.require(distance >= 0, "distance", distance, "is negative")
        farthest = float(distance.max(initial=0))
        fault = f"has no redshift up to {MAX_REDSHIFT:g} as far away as {{:.10g}} Mpc"
        z = self._fill(kernels.redshifts, (distance.ravel(), farthest), distance.shape, 2e-7, fault, farthest)
        if not (self.m_nu and distance.size):
            return z
        guesses = np.reshape(z, (len(self._table), -1))
        found = [self._massive_redshifts(model, distance.ravel(), guess) for model, guess in enumerate(guesses)]
        for model in np.flatnonzero(np.isnan(found).any(axis=1)):
            raise self._failure(int(model), fault.format(farthest))
        return np.reshape(found, np.shape(z))[()]

    def reaches(self, z_max: ArrayLike) -> Any:
        """Whether each model ever had the redshift `z_max` (the highest, of several): a bool, or an array of them.

        A model with no big bang has a highest redshift. Beyond it the other methods raise an error.
        """
        highest = _redshifts("z_max", z_max)[2]
        out = np.empty(len(self._table), dtype=bool)
        if self.m_nu:
            out = np.isfinite(self._universes.trace(np.array([highest]))[0][:, 0])
        else:
            run_chunks(lambda start, stop: kernels.which_reach(self._table, highest, out, start, stop), len(out), 5e-7)
        return out.reshape(self.shape) if self.shape else bool(out[0])

    def _distance(self, kind: str, z: ArrayLike, z2: ArrayLike | None) -> Floats:
        far, shape, z_max = _redshifts("z", z)
        near = None
        if z2 is not None:
            second, second_shape, second_max = _redshifts("z2", z2)
            pair = far.reshape(shape), second.reshape(second_shape)
            shape = _common_shape(shape, second_shape, "z2")
            z_max = max(z_max, second_max)
            near, far = (np.broadcast_to(each, shape).ravel() for each in pair)
        if self.m_nu:
            return self._massive_distance(kind, near, far).reshape(self.shape + shape)[()]
        return self._fill(kernels.distances, (near, far, z_max, kind), shape, 3e-9, _NO_BIG_BANG, z_max)

    def _massive_distance(self, kind: str, near: Floats | None, far: Floats) -> Floats:
        comoving = self._traced(far)[0] - (0 if near is None else self._traced(near)[0])
        across = transverse(self._universes.curvature, comoving)
        redshifted = (1 + far) / (1 if near is None else 1 + near) ** 2
        lengths = {
            "comoving": comoving,
            "transverse": across,
            "angular": across / (1 + far),
            "luminosity": across * redshifted,
        }
        return lengths[kind] * (SPEED_OF_LIGHT / self._table[:, :1])

    def _massive_redshifts(self, model: int, distance: Floats, z: Floats) -> Floats:
        """Newton's method in ln(1+z), from the redshifts `z` at which neutrinos as cold matter put these distances."""
        values = self._integrator.rows(dict(zip(_PARAMETERS, self._table[model], strict=True)))
        wanted = distance * self._table[model, 0] / SPEED_OF_LIGHT
        for _ in range(_NEWTON_STEPS):
            comoving, rates = (each[0] for each in self._integrator.trace(values, z))
            z = np.expm1(np.log1p(z) + np.minimum((wanted - comoving) * rates / (1 + z), 1))
            if not (z <= MAX_REDSHIFT).all():
                break
            if (abs(wanted - comoving) <= 1e-9 * wanted).all():
                return z
        return np.full(len(z), np.nan)

    def _traced(self, z: Floats) -> tuple[Floats, Floats]:
        comoving, rates = self._universes.trace(z)
        if np.isnan(rates).any():
            raise self._failure(int(np.isnan(rates).any(axis=1).argmax()), _NO_BIG_BANG.format(z.max()))
        return comoving, rates

    @cached_property
    def _universes(self) -> Universes:
        """Massive neutrinos take the integral of any model, since the tables here are for w0–wa alone."""
        return self._integrator.universes(dict(zip(_PARAMETERS, self._table.T, strict=True)))

    @cached_property
    def _integrator(self) -> "Integrator":
        # Importing Numba takes longer than all else here.
        from .formula import Formula
        from .integrator import Integrator
        from .radiation import radiation_of

        formula = Formula("w", linear_in_scale_factor, takes_redshift=True)
        return Integrator("w", formula, (), (), 1.0, radiation_of(self.Tcmb0, self.Neff, self.m_nu))

    @cached_property
    def _horizons(self) -> dict[str, Floats]:
        if self.Ob0 is None or not self.Tcmb0:
            raise InputError(f"the sound horizon needs photons and baryons; give Tcmb0={T_CMB} and Ob0")
        if abs(self.Tcmb0 - T_CMB) > 1e-3 or abs(self.Neff - N_EFF) > 0.02 or sum(self.m_nu) > _HEAVIEST:
            raise InputError(
                f"recombination is known only near Tcmb0={T_CMB} and Neff={N_EFF}, and for m_nu up to {_HEAVIEST} eV"
            )
        columns = dict(zip(_PARAMETERS, self._table.T, strict=True))
        baryons = np.broadcast_to(self.Ob0, self.shape).ravel() * (columns["H0"] / 100) ** 2
        return self._integrator.horizons(columns | {"omega_b": baryons})

    def _failure(self, model: int, fault: str) -> InputError:
        named = (f"{name}={each:.10g}" for name, each in zip(_PARAMETERS, self._table[model], strict=True))
        return InputError(f"the model with {', '.join(named)} {fault}")

    def _fill(
        self,
        kernel: Callable[..., int],
        arguments: tuple[Any, ...],
        shape: tuple[int, ...],
        seconds_each: float,
        fault: str,
        value: float,
    ) -> Floats:
        """Run a kernel over every model and point. For a model that has no answer, raise `fault` about `value`."""
        models = self._table
        points = math.prod(shape)
        out = np.empty((len(models), points))
        failed = []

        def task(start: int, stop: int) -> None:
            if (model := kernel(models, *arguments, out, start, stop)) >= 0:
                failed.append(model)

        if out.size:
            run_chunks(task, out.size, seconds_each + _FIT_SECONDS / points)
        if failed:
            raise self._failure(min(failed), fault.format(value))
        return out.reshape(self.shape + shape) if self.shape or shape else out[0, 0]


def _parameter(name: str, value: Any) -> Any:
    """A float, or a read-only copy of an array."""
    if isinstance(value, float | int):
        return float(value)
    array = checks.floats(name, _in_unit(name, value, "km/(s Mpc)" if name == "H0" else ""))
    if not array.ndim:
        return float(array)
    array = array.copy()
    array.setflags(write=False)
    return array


def _in_unit(name: str, value: Any, unit: str) -> Any:
    """Convert an astropy quantity, whose unit NumPy would drop without a word."""
    try:
        return value.to_value(unit) if hasattr(value, "to_value") else value
    except ValueError as error:
        raise InputError(f"{name} has the wrong unit: {error}") from None


def _common_shape(first: tuple[int, ...], second: tuple[int, ...], name: str) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(first, second)
    except ValueError:
        raise InputError(f"{name} has shape {second}, which does not broadcast with {first}") from None


def _redshifts(name: str, values: ArrayLike) -> tuple[Floats, tuple[int, ...], float]:
    """The checked redshifts in one dimension, their shape, and the highest."""
    z = values if type(values) is np.ndarray and values.dtype == np.float64 else checks.floats(name, values)
    flat = z.ravel()
    highest = kernels.highest(flat)
    if not 0 < highest <= MAX_REDSHIFT:
        checks.finite(name, z)
        checks.require(z >= 0, name, z, "is negative")
        checks.require(z <= MAX_REDSHIFT, name, z, f"is above the limit of {MAX_REDSHIFT:g}")
        highest = float(z.max(initial=0))  # A −0.0 among them hid it.
    return flat, z.shape, highest
