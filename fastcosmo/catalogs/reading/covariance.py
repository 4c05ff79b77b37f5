"""Whether a matrix is the covariance of a probe's table, and whether it already holds the statistical errors."""

import math
from typing import Any

import numpy as np

from ... import checks
from ...checks import Floats
from ...errors import InputError
from .extract import Found
from .matrices import read_matrix
from .names import key

_HOLDS = ("total", "systematic")
_REMEDY = 'say which with covariance_holds="total" or "systematic" (--covariance-holds)'
_SAMPLE = 400  # Rows enough to judge a matrix by.
_FAR_SMALLER = 0.2  # Pantheon's binned systematics have 0.035 of the statistical variance in a typical mode.
_ALIKE = 1.5  # Variances within this factor are the same ones: published errors are rounded, or lack a small part.
_MOST = 0.9  # The share of rows that a judgement rests on. Pantheon+'s Cepheid hosts have other errors in its matrix.
_SAME_ORDER = 0.9  # In the right order Pantheon+ has 0.989 and DES 0.998, and in another order about 0.


def total_covariance(
    found: Found,
    name: str,
    source: Any,
    holds: str | None,
    precision: tuple[float, float] | None = None,
    *,
    errors_are_total: bool = False,
) -> tuple[Floats, str]:
    """The covariance of the kept rows of the column `name`, and where it came from. What is assumed is noted.

    `precision` bounds the typical error of real values, as a share of them. Without it they are magnitudes.
    Where the table's `errors_are_total`, so is the matrix, and the two must agree.
    """
    if holds is not None:
        checks.choice("covariance_holds", holds, _HOLDS)
    errors = found.values.get(f"{name}_err")
    header = found.headers.get(f"{name}_err", "")
    is_for_plots = key(header).endswith("diag")
    naming = f'columns={{"{name}_err": HEADER}} (--column {name}_err=HEADER)'
    if errors is not None and not errors.any():
        errors = None
    if source is None and holds is not None:
        raise InputError(f"covariance_holds = {holds!r} was given without a covariance")
    if errors is None and (source is None or holds == "systematic"):
        raise InputError(
            f"{found.origin} has no errors for {found.headers[name]}: "
            f"name their column with {naming}, or give a covariance that holds them"
        )
    if source is None:
        assert errors is not None
        if is_for_plots:
            raise InputError(
                f"{found.origin}, column {header}: a _DIAG error is for plots only, and its release forbids fits with "
                "it; give the matrix with covariance=PATH (--covariance), which for Pantheon+ ends in STAT+SYS.cov"
            )
        found.notes.append(f"no covariance was given: the errors in {header} are taken as independent")
        return np.diag(errors**2), found.origin

    matrix, origin, inverted = read_matrix(source, len(found.rows), found.origin, in_mag=precision is None)
    if not found.rows.all():
        matrix = matrix[np.ix_(found.rows, found.rows)]
    if len(matrix) > 1 and np.allclose(matrix.diagonal(), 1, atol=1e-4) and (errors is None or np.ptp([1, *errors])):
        raise InputError(f"{origin} is a correlation matrix, with 1 all along its diagonal; give the covariance")
    if errors is not None and holds != "systematic":
        _refuse_other_matrix(matrix, errors, origin, header)
    _refuse_inverse(matrix, origin, found.values[name], precision)
    if holds is not None or errors_are_total:
        holds = holds or "total"
        reason = "as you said"
    elif inverted:
        holds, reason = "total", "the file holds its inverse"
    elif errors is None:
        if not header:
            _refuse_systematic(matrix, origin, found.origin, naming)
        holds, reason = "total", "the table has no errors to add"
    elif is_for_plots:
        holds, reason = "total", "a _DIAG column is for plots only"
    else:
        if (np.sort(matrix.diagonal()) > 0.95 * np.sort(errors) ** 2).all():  # In some order, it holds the errors.
            _refuse_other_order(matrix, errors, origin, header, found.origin)
        holds, reason = _judge(matrix, errors, origin, header)
    if holds == "total":
        if errors is not None:
            _refuse_other_order(matrix, errors, origin, header, found.origin)
            if not is_for_plots:
                _refuse_other_size(matrix, errors, origin, header, errors_are_total)
        if not errors_are_total:
            found.notes.append(f"the covariance is taken as total, with the statistical errors in it ({reason})")
        return matrix, origin
    assert errors is not None
    matrix[np.diag_indices_from(matrix)] += errors**2
    found.notes.append(f"the covariance is taken as systematic only, and {header}² is added to it ({reason})")
    return matrix, origin


def _refuse_inverse(matrix: Floats, origin: str, values: Floats, precision: tuple[float, float] | None) -> None:
    errors = np.sqrt(np.abs(matrix.diagonal()))
    if precision is None:
        wrong = np.median(errors) > 2
        unit = "mag²"
    else:
        wrong = not precision[0] < np.median(errors / values) < precision[1]
        unit = "the values' units, squared"
    if wrong:
        raise InputError(
            f"{origin} has variances of about {np.median(errors) ** 2:.3g}: it is an inverse, or is not in {unit}"
        )


def _refuse_other_matrix(matrix: Floats, errors: Floats, origin: str, header: str) -> None:
    """Refuse a diagonal that is the table's variances only when it is read as something else."""
    rows = (errors > 0) & (matrix.diagonal() > 0)
    diagonal = np.log(matrix.diagonal()[rows])
    variance = 2 * np.log(errors[rows])
    if not rows.any() or np.quantile(np.abs(diagonal - variance), _MOST) < math.log(_ALIKE):
        return
    for power, meaning in (2, f"{header}, and not {header}²"), (-1, f"about 1 / {header}², as that of an inverse is"):
        if np.quantile(np.abs(power * diagonal - variance), _MOST) < math.log(_ALIKE):
            raise InputError(f"the diagonal of {origin} is {meaning}; give the covariance itself")


def _refuse_other_size(matrix: Floats, errors: Floats, origin: str, header: str, errors_are_total: bool) -> None:
    """A total covariance cannot be far below the table's errors, nor far from them if they are the total ones."""
    rows = errors > 0
    ratio = np.sqrt(np.abs(matrix.diagonal()[rows])) / errors[rows]
    wrong = np.abs(np.log(ratio + 1e-300)) > math.log(_ALIKE) if errors_are_total else ratio < 0.5
    if wrong.mean() > 1 - _MOST:
        raise InputError(
            f"{origin} contradicts the table: in {wrong.sum():,} of {len(wrong):,} rows its errors are about "
            f"{np.median(ratio[wrong]):.2g} times {header}, so it is not the total covariance of these rows"
        )


def _refuse_other_order(matrix: Floats, errors: Floats, origin: str, header: str, table: str) -> None:
    """A total covariance's diagonal holds the table's errors, or at least rises and falls with them."""
    rows = (errors > 0) & (matrix.diagonal() > 0)
    own = np.log(errors[rows])
    total = 0.5 * np.log(matrix.diagonal()[rows])
    if not (own > total + 0.05).any():
        return
    typical = np.argsort(np.abs(own - total - np.median(own - total)))[: math.ceil(_MOST * len(own))]
    own = own[typical]
    total = total[typical]
    if min(np.ptp(own), np.ptp(total)) < 1e-6:
        return
    if (correlation := np.corrcoef(own, total)[0, 1]) < _SAME_ORDER:
        raise InputError(
            f"the errors {header} in {table} do not follow the diagonal of {origin} (their logarithms correlate at "
            f"{correlation:.2f}), so the rows are in another order or from another sample; give the table that was "
            "published with this matrix, unsorted"
        )


def _refuse_systematic(matrix: Floats, origin: str, table: str, naming: str) -> None:
    """Statistical errors are independent, so a matrix of only a few broad modes lacks them, or may."""
    every = math.ceil(len(matrix) / _SAMPLE)
    part = matrix[::every, ::every]
    if np.median(np.linalg.eigvalsh(part)) < _FAR_SMALLER * np.median(part.diagonal()):
        raise InputError(
            f"{origin} looks like systematic errors alone, and {table} has no column of errors to add; name it with "
            f'{naming}, or say covariance_holds="total" (--covariance-holds)'
        )


def _judge(matrix: Floats, errors: Floats, origin: str, header: str) -> tuple[str, str]:
    """Compare the matrix with the statistical variances, mode by mode.

    In units of those variances no eigenvalue of a total covariance is below 1, and most are near it. Systematics are a
    few broad modes, so most of their eigenvalues are near 0. The diagonal alone cannot tell: in Pantheon's bins the
    systematic variance is as large as the statistical.
    """
    rows = np.flatnonzero(errors)
    rows = rows[:: math.ceil(len(rows) / _SAMPLE)]
    scaled = matrix[np.ix_(rows, rows)] / np.outer(errors[rows], errors[rows])
    if np.allclose(scaled.diagonal(), 1, rtol=0.02):
        return "total", f"its diagonal is {header}²"
    modes = np.linalg.eigvalsh(scaled)
    typical = float(np.quantile(modes, 0.5, method="lower"))
    if typical < _FAR_SMALLER:
        return "systematic", f"it is far smaller than {header}² in most directions"
    if modes[0] < -0.01:
        raise InputError(f"{origin} is not positive definite: it has an eigenvalue of {modes[0]:.3g} times {header}²")
    if modes[0] > 0.95 and (modes[0] < 1.05 or typical < 1.5):
        return "total", f"it is at least {header}² in every direction"
    raise InputError(
        f"{origin} may or may not hold the statistical errors: "
        f"its typical variance is {typical:.2g} times {header}²; {_REMEDY}"
    )
