"""Any candle: a response and its covariates, each a logarithm that scales with some power of the distance."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from functools import cached_property
from itertools import chain
from typing import Any, ClassVar, NamedTuple, Self, Unpack, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import checks
from ..checks import Floats
from ..errors import InputError
from ..records import digest
from . import screening, units
from .base import Catalog, checked, in_own_unit
from .columns import Column, Mask
from .extra import ExtraColumns, checked_extra
from .layouts import COVARIATES, REDSHIFT, RESPONSE, general_fields
from .overlap import Footprint
from .reading import Found, Options, read_columns

_MEGAPARSEC = 3.0856775814913673e24  # cm
SPHERE = math.log10(4 * math.pi * _MEGAPARSEC**2)
"""log10 of the area in cm² of a sphere whose radius is 1 Mpc."""
KINDS: dict[str, type["Candles"]] = {}
"""The kinds of candle whose tables are recognised, by name. A subclass that sets `kind` joins them."""
_LARGEST_LOGARITHM = 99
_MAGNITUDE_POWER = -5  # m − 5 log10 D_L needs no distance.
_ROUNDING = 1e-9  # Lets through errors that are meant to be perfectly correlated.
_LEAST_SCATTER = 0.1  # In dex, between two candles at one redshift.


class Covariate(NamedTuple):
    """One covariate. `xy_cov` is the covariance of its error with the response's. The arrays have shape (N,)."""

    name: str
    values: Floats
    errors: Floats
    xy_cov: Floats
    power: float


class Intrinsic(NamedTuple):
    """What a measured logarithm becomes at a known distance: value + power · log10(D_L / Mpc) + constant − origin.

    `name` is plain text and `label` is for figures. Both stand for the quantity before `origin` is taken from it.
    """

    name: str
    label: str
    constant: float = 0.0
    origin: float = 0.0


class LuminosityForm(NamedTuple):
    """The variables in which a field usually writes its relation."""

    y: Intrinsic
    x: tuple[Intrinsic, ...]


@checks.keywords()
@dataclass(frozen=True, eq=False, repr=False)
class Candles(Catalog, ExtraColumns):
    """Objects that obey y + y_power · d = β + Σ γ (x + x_power · d), where d is log10 of the luminosity distance.

    `y` and `x` are base-10 logarithms: a flux has the power 2, and what needs no distance has 0. `x` and `x_err` have
    shape (N,), or (N, K) for K covariates, and `x_power` is one number or K. `xy_cov` is the covariance of the errors
    of y and of each x. One number may stand for a column of errors or covariances. `upper_limit` is True where y is
    only an upper limit. `extra` holds any other columns.

    A kind of candle is a subclass. It sets the class variables, of which TABLE has the columns of its users' tables,
    and turns those into y and x in `_from_table`.
    """

    z: Floats
    _: KW_ONLY
    y: Floats
    y_err: Floats
    x: Floats
    x_err: Floats
    y_power: float = 2.0
    x_power: float | tuple[float, ...] = 0.0
    xy_cov: Floats = 0.0  # type: ignore[assignment]
    upper_limit: Mask = False  # type: ignore[assignment]
    extra: dict[str, np.ndarray] = field(default_factory=dict)

    COLUMNS: ClassVar[tuple[Column, ...]] = (REDSHIFT, *RESPONSE)
    X_COLUMNS: ClassVar[tuple[Column, Column]] = COVARIATES[0][:2]
    TABLE: ClassVar[tuple[Column, ...]] = (*COLUMNS, *chain.from_iterable(COVARIATES))

    kind: ClassVar[str] = "candles"
    noun: ClassVar[str] = "candles"
    y_label: ClassVar[str] = "$y$"
    luminosity_form: ClassVar[LuminosityForm | None] = None
    X_NAME: ClassVar[str] = "x"
    X_LABEL: ClassVar[str] = "$x$"

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "kind" in vars(cls):
            KINDS.pop("candles", None)
            KINDS.update({cls.kind: cls, "candles": Candles})  # The general kind stays last.

    def __post_init__(self) -> None:
        if np.isscalar(vars(self).get("y_err")):
            vars(self)["y_err"] = np.full(np.shape(self.z), self.y_err)
        carried = [units.carried(vars(self).get(name)) for name in ("y", "x")]
        super().__post_init__()
        if any(carried):
            self._check_magnitudes(carried[:1] + carried[1:] * len(self.covariates))

    @classmethod
    @checks.keywords(Options)
    def read(
        cls,
        source: Any,
        kind: str | None = None,
        *,
        y_power: float | None = None,
        x_power: float | Sequence[float] | None = None,
        extra: bool = True,
        simulated: bool = False,
        **options: Unpack[Options],
    ) -> Self:
        """Read a file, or a pandas, astropy or Arrow table. `reading.Options` lists the other options.

        `kind` is "quasars", "bursts", "hii", or "candles" for a table of y and x, which needs the two powers.
        By default the headers decide. The table's other columns are kept in `extra`, unless that is False.
        `simulated` says that the table is a mock, so that its results are labelled.
        """
        powers = {name: value for name, value in (("y_power", y_power), ("x_power", x_power)) if value is not None}
        kinds = KINDS if cls is Candles else {cls.kind: cls}
        if kind is not None:
            kinds = {kind: kinds[checks.choice("kind", kind, kinds)]}
        if powers and "candles" not in kinds:
            raise InputError(f'{next(iter(powers))} is for kind="candles"; those of {next(iter(kinds))} are known')
        if powers:
            kinds = {"candles": kinds["candles"]}
        tables = {name: each.TABLE for name, each in kinds.items()}
        wanted = tables if len(tables) > 1 else next(iter(tables.values()))
        found = read_columns(source, wanted, cls.LIMIT, extra=extra, **options)
        chosen = kinds[found.kind or next(iter(kinds))]
        if chosen is Candles and len(powers) < 2:
            raise InputError(
                f"{found.origin}: a table of y and x needs the power of the distance in each, which is 2 for the log10 "
                f"of a flux, {_MAGNITUDE_POWER} for a magnitude, and 0 for what needs no distance; "
                "give y_power= and x_power= (--y-power, --x-power)"
            )
        given: dict[str, Any] = chosen._from_table(found) | powers
        given |= {"upper_limit": found.values.get("upper_limit", False), "extra": found.extra}
        given |= {"simulated": checks.flag("simulated", simulated), "independent": options.get("independent", False)}
        try:
            candles = chosen(**given, notes=tuple(found.notes))
            names = "y", *(x.name for x, _, _ in COVARIATES)
            candles._check_magnitudes([found.units.get(name) or found.units.get(f"{name}_err", "") for name in names])
        except InputError as error:
            raise InputError(f"{found.origin}: {str(error).removesuffix(screening.WAY_OUT)}") from None
        return cast(Self, candles)

    @cached_property
    def covariates(self) -> tuple[Covariate, ...]:
        """The covariates one by one. The first has the slope γ."""
        columns = [_by_covariate(each) for each in (self.x, self.x_err, self.xy_cov)]
        powers = self.x_power if isinstance(self.x_power, tuple) else (self.x_power,)
        names = [self.X_NAME] if len(powers) == 1 else [f"x{k + 1}" for k in range(len(powers))]
        return tuple(Covariate(*each) for each in zip(names, *columns, powers, strict=True))

    @property
    def x_labels(self) -> tuple[str, ...]:
        """What to write on the axis of each covariate."""
        count = len(self.covariates)
        return (self.X_LABEL,) if count == 1 else tuple(f"$x_{{{k + 1}}}$" for k in range(count))

    @property
    def footprint(self) -> Footprint:
        values = np.column_stack([self.y, self.x])
        scatter = np.clip(values.std(axis=0), _ROUNDING, _LEAST_SCATTER)
        return Footprint("candles", (self.z,), values, np.broadcast_to(scatter, values.shape))

    def remeasured(self, y: ArrayLike, xs: Sequence[ArrayLike], upper_limit: ArrayLike | None = None) -> Self:
        """A simulated copy with this response and these covariates, and the same redshifts, errors and `extra`.

        The same rows are upper limits, unless `upper_limit` says which are.
        """
        if len(xs) != len(self.covariates):
            raise InputError(f"xs has {len(xs):,} covariates, but these {self.noun} have {len(self.covariates)}")
        flags: Any = self.upper_limit if upper_limit is None else upper_limit
        return replace(self, **self._measured(y, xs), upper_limit=flags, simulated=True, notes=())

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the measurements, their powers and any upper limits, in hexadecimal. It leaves out `extra`."""
        flags = [self.upper_limit] if self.upper_limit.any() else []
        return digest(*self._digested(), *flags)

    def __repr__(self) -> str:
        title, *notes = super().__repr__().split("\n", 1)
        if count := np.count_nonzero(self.upper_limit):
            title += f", {count:,} with only an upper limit"
        return "\n".join([title, *notes])

    def _digested(self) -> tuple[ArrayLike, ...]:
        return self.z, self.y, self.y_err, self.x, self.x_err, self.xy_cov, self.y_power, self.x_power

    @classmethod
    def _from_table(cls, found: Found) -> dict[str, Any]:
        """The constructor's arguments, from the columns of TABLE."""
        return general_fields(found)

    def _measured(self, y: ArrayLike, xs: Sequence[ArrayLike]) -> dict[str, Any]:
        """The constructor's arguments that hold the response and the covariates."""
        return {"y": y, "x": np.stack(xs, axis=1)}

    def _other_fields(self) -> dict[str, Any]:
        return self._relation_fields() | {
            "upper_limit": _flags(self.upper_limit, len(self)),
            "extra": checked_extra(self.extra, len(self)),
        }

    def _relation_fields(self) -> dict[str, Any]:
        """The covariates and the powers, validated."""
        x_column, error_column = self.X_COLUMNS
        x = in_own_unit(x_column, self.x)
        if x.ndim not in (1, 2) or len(x) != len(self) or not x.size:
            raise InputError(f"x has shape {x.shape}, but {len(self):,} rows need ({len(self)},) or ({len(self)}, K)")
        if x.shape[1:] == (1,):
            x = x[:, 0]
        if self.luminosity_form and x[0].size != len(self.luminosity_form.x):
            raise InputError(f"x has {x[0].size} covariates, which {self.noun} do not; use Candles itself")
        x_err = _shaped_like(x, "x_err", in_own_unit(error_column, self.x_err))
        xy_cov = checks.finite("xy_cov", self.xy_cov)
        if xy_cov.shape == (len(self),) and x.ndim == 2:
            xy_cov = np.broadcast_to(xy_cov[:, None], x.shape)
        xy_cov = _shaped_like(x, "xy_cov", xy_cov)

        x = self._checked_covariates(x_column, x)
        x_err = self._checked_covariates(error_column, x_err)
        _check_error_matrices(self.y_err, x_err, xy_cov)

        y_power = checks.number("y_power", self.y_power)
        x_power = _powers(self.x_power, x)
        if not y_power and not np.any(x_power):
            raise InputError("y_power and x_power are all 0, so nothing depends on the distance; a flux has power 2")
        return {"x": x, "x_err": x_err, "xy_cov": xy_cov, "y_power": y_power, "x_power": x_power}

    def _check_magnitudes(self, declared: Sequence[str]) -> None:
        """Refuse a power that contradicts its unit. The `declared` units are those of y and of each x."""
        powers = {"y": self.y_power} | {each.name: each.power for each in self.covariates}
        for (name, power), unit in zip(powers.items(), declared, strict=False):
            if units.is_magnitude(unit) and power not in (0, _MAGNITUDE_POWER):
                raise InputError(
                    f"{name} is in {unit}, so its power of the distance is not {power:g}; "
                    f"give {name[0]}_power={_MAGNITUDE_POWER} (--{name[0]}-power), or 0 if it needs no distance"
                )
        if units.is_magnitude(declared[0]) and self.upper_limit.any():
            raise InputError(f"y is in {declared[0]}, where a faint limit is a lower one; give −0.4 y, as a log flux")

    def _checked_covariates(self, column: Column, values: Floats) -> Floats:
        if values.ndim == 1:
            return checked(column, values, self.LIMIT)
        each = enumerate(values.T)
        return np.stack([checked(_numbered(column, k), part, self.LIMIT) for k, part in each], axis=1)

    def _measurements(self) -> Iterator[tuple[Column, Floats]]:
        yield from super()._measurements()
        for column, values in zip(self.X_COLUMNS, (self.x, self.x_err), strict=True):
            if values.ndim == 1:
                yield column, values
            else:
                yield from ((_numbered(column, k), part) for k, part in enumerate(values.T))

    def _screen(self) -> None:
        super()._screen()
        response = "y", self.y, self.y_power
        for name, values, power in response, *((each.name, each.values, each.power) for each in self.covariates):
            is_tiny = values.min() > 0 and values.max() < screening.SMALLEST_DEX
            if power and (is_tiny or np.abs(values).min() > _LARGEST_LOGARITHM):
                raise screening.refusal(name, values, 0, "is linear, where a logarithm belongs; give its log10")

    def _part(self, index: NDArray[np.intp]) -> Self:
        """Rows of valid candles are valid, so they are not checked again unless a subclass has steps of its own."""
        if type(self).__post_init__ is not Candles.__post_init__ or index.ndim > 1 or len(index) > self.LIMIT:
            return super()._part(index)
        own = {each.name: getattr(self, each.name) for each in fields(self)}
        arrays = {id(each): each for each in (*own.values(), *self.extra.values()) if isinstance(each, np.ndarray)}
        taken = {key: values.take(index, axis=0) for key, values in arrays.items()}  # An array may have two names.
        for values in taken.values():
            values.flags.writeable = False
        part = object.__new__(type(self))
        vars(part).update({name: taken.get(id(value), value) for name, value in own.items()})
        vars(part).update(extra={name: taken[id(values)] for name, values in self.extra.items()}, screen=False)
        return part

    def _select(self, index: NDArray[np.intp]) -> dict[str, Any]:
        stored = self.__getstate__()
        arrays = {name: values[index] for name, values in stored.items() if isinstance(values, np.ndarray)}
        powers = {name: value for name, value in stored.items() if name in ("y_power", "x_power")}
        return arrays | powers | {"extra": self._extra_at(index)}


def _numbered(column: Column, k: int) -> Column:
    return replace(column, name=f"{column.name}[:, {k}]")


def _by_covariate(values: Floats) -> list[Floats]:
    """Contiguous, read-only columns of shape (N,)."""
    if values.ndim == 1:
        return [values]
    columns = np.ascontiguousarray(values.reshape(len(values), -1).T)
    columns.flags.writeable = False
    return list(columns)


def _shaped_like(x: Floats, name: str, given: ArrayLike) -> Floats:
    values = checks.floats(name, given)
    if values.shape == (*x.shape, 1):
        values = values[..., 0]
    if values.ndim and values.shape != x.shape:
        raise InputError(f"{name} has shape {values.shape} but x has {x.shape}")
    return np.broadcast_to(values, x.shape).copy()


def _flags(given: ArrayLike, rows: int) -> Mask:
    """A copy of shape (N,). Ones and zeros count as True and False, but no other number does: it may be an index."""
    if type(given) is np.ndarray and given.dtype == bool and given.shape == (rows,):
        return given.copy()
    values = checks.floats("upper_limit", given)
    if values.shape not in ((), (rows,)):
        raise InputError(f"upper_limit has shape {values.shape}; give True or False for each of the {rows:,} rows")
    checks.require((values == 0) | (values == 1), "upper_limit", values, "is not True or False")
    return np.full(rows, values == 1)


def _powers(given: Any, x: Floats) -> float | tuple[float, ...]:
    """A number for one covariate, and a tuple for several."""
    powers = checks.finite("x_power", given)
    count = x[0].size
    if powers.shape not in ((), (count,)):
        raise InputError(f"x_power has shape {powers.shape}; give one number, or one for each of {count} covariates")
    return powers.item() if count == 1 else tuple(np.broadcast_to(powers, count).tolist())


def _check_error_matrices(y_err: Floats, x_err: Floats, xy_cov: Floats) -> None:
    """The covariates' errors are independent of each other, so a matrix is sound if they explain at most y_err²."""
    if not xy_cov.any():
        return
    with np.errstate(divide="ignore", over="ignore"):
        explained = np.divide(xy_cov, x_err, out=np.zeros_like(xy_cov), where=xy_cov != 0) ** 2
    impossible = explained.reshape(len(y_err), -1).sum(axis=1) > y_err**2 * (1 + _ROUNDING)
    if impossible.any():
        row = impossible.argmax()
        raise InputError(
            f"xy_cov[{row}] = {xy_cov[row]} is too large for y_err = {y_err[row]:g} and x_err = {x_err[row]}: the "
            "errors' matrix is not positive semi-definite; give the covariance, not the correlation coefficient"
        )
