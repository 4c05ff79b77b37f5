"""The columns of users' tables of candles, and how they become logarithms with errors in dex."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ..checks import Floats
from ..errors import InputError
from .columns import ANY_UNIT, Column, Expected
from .reading import Found

REDSHIFT = Column("z", ("z redshift zspec specz zsp zem",), high=99, sentinel=9.9)
_DEX_ERROR = Expected("the error of a logarithm", typical=(0, 1))
_LARGEST_RELATIVE_ERROR = 2  # Of a typical row. Above it, the errors are in another unit than their values.
_MOST_COVARIATES = 9


def logarithm_spellings(stems: str) -> str:
    return " ".join(log + stem for log in ("log", "log10", "lg") for stem in stems.split())


def linear_or_log(
    name: str,
    spellings: tuple[str, ...],
    unit: str,
    expected: Expected,
    *,
    choice: str = "",
    missing_error: float = 99,
    response: bool = False,
) -> tuple[Column, ...]:
    """The columns of a positive quantity, which a table has as it is or as `log_<name>`.

    `expected` is of its log10. From `missing_error` upwards, a linear error made of nines is a placeholder.
    """
    typical, possible = ((10.0**low, 10.0**high) for low, high in (expected.typical, expected.possible))
    choice = choice or name
    linear = Column(name, spellings, unit, sentinel=9999, expected=Expected(expected.meaning, typical, possible))
    linear_err = Column(f"{name}_err", unit=unit, closed=True, error_of=name, sentinel=missing_error)
    log, log_err = log_columns(f"log_{name}", unit, expected)
    return (
        replace(linear, choice=choice, response=response),
        *_two_sided(linear_err),
        replace(log, spellings=tuple(map(logarithm_spellings, spellings)), choice=choice, response=response),
        *_two_sided(log_err),
    )


def _two_sided(error: Column) -> tuple[Column, ...]:
    return tuple(replace(error, name=f"{error.name}_{side}", side=side) for side in ("plus", "minus"))


def log_columns(name: str, unit: str, expected: Expected) -> tuple[Column, Column]:
    """The column of a logarithm, and that of its error in dex."""
    return (
        Column(name, unit=f"log10({unit})", low=-99, high=99, sentinel=9, expected=expected),
        Column(f"{name}_err", unit=f"log10({unit})", closed=True, error_of=name, sentinel=9, expected=_DEX_ERROR),
    )


def form_of(found: Found, name: str) -> str:
    """The column that a quantity of `linear_or_log` was read as."""
    return name if name in found.values else f"log_{name}"


def logarithm(found: Found, name: str) -> tuple[Floats, Floats]:
    """log10 of a quantity of `linear_or_log`, and its error in dex. An error with two sides is their mean."""
    column = form_of(found, name)
    values = found.values[column]
    header = found.headers[column]
    plus, minus = found.values[f"{column}_err_plus"], found.values[f"{column}_err_minus"]
    errors = (plus + minus) / 2
    if not np.array_equal(plus, minus):
        found.notes.append(f"the error of {header} is the mean of its two sides")
    if column != name:
        return values, errors
    if (relative := np.median(errors / values)) > _LARGEST_RELATIVE_ERROR:
        error = f"{name}_err"
        raise InputError(
            f"{found.origin}, column {found.headers[f'{error}_plus']}: the errors are typically {relative:.3g} times "
            f'{header}; give them in its unit, or name theirs with units={{"{error}": UNIT}} (--unit {error}=UNIT)'
        )
    return np.log10(values), errors / values / math.log(10)


def _covariate_columns(k: int) -> tuple[Column, Column, Column]:
    x, stems = ("x", "x x1") if k == 1 else (f"x{k}", f"x{k}")
    covariances = " ".join(f"{x}ycov y{x}cov cov{x}y covy{x}" for x in stems.split()) + f" xycov{k} xy{k}cov"
    return (
        Column(x, (f"{stems} {logarithm_spellings(stems)}",), ANY_UNIT, low=-math.inf, optional=k > 1),
        Column(f"{x}_err", unit=ANY_UNIT, closed=True, error_of=x, optional=k > 1),
        Column(f"{x}y_cov", (covariances,), ANY_UNIT, low=-math.inf, optional=True, sentinel=9),
    )


RESPONSE = (
    Column("y", (f"y {logarithm_spellings('y')}",), ANY_UNIT, low=-math.inf, response=True),
    Column("y_err", unit=ANY_UNIT, closed=True, error_of="y", sentinel=9),
)
COVARIATES = tuple(_covariate_columns(k + 1) for k in range(_MOST_COVARIATES))


def general_fields(found: Found) -> dict[str, Any]:
    """The arguments of `Candles`, from a table with y and x, or y and x1, x2 and so on."""
    values = found.values
    count = max(k + 1 for k, columns in enumerate(COVARIATES) if any(each.name in values for each in columns))
    x, x_err, xy_cov = zip(*COVARIATES[:count], strict=True)
    for column in *x, *x_err:
        if column.name not in values:
            raise InputError(
                f"{found.origin}: there is no column for {column.name}, which {count} covariates need; "
                f'name it with columns={{"{column.name}": HEADER}} (--column {column.name}=HEADER)'
            )
    zeros = np.zeros(len(values["z"]))
    stacked = {
        name: np.stack([values.get(column.name, zeros) for column in columns], axis=1)
        for name, columns in {"x": x, "x_err": x_err, "xy_cov": xy_cov}.items()
    }
    return {name: values[name] for name in ("z", "y", "y_err")} | stacked
