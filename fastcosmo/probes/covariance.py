"""A covariance matrix, checked and factorised."""

from collections.abc import Callable
from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..checks import Floats
from ..errors import InputError
from ..kernels.pool import interruptibly

# Of the geometric mean of the two variances. Pantheon+, printed to 8 places, is asymmetric by 2e-6 of it.
_ASYMMETRY = 1e-4
# A row whose variance the earlier rows explain to within this fraction is theirs again, up to rounding.
_SINGULAR = 1e-13
_SMALL = 32
_BLOCK = 200  # Two such squares stay in the second cache, and their columns do not collide there.


def symmetrised(given: ArrayLike, n: int, plural: str) -> Floats:
    """A copy with the rounding asymmetry averaged out, made in blocks so that no second n × n array is needed."""
    matrix = checks.floats("covariance", given)
    if matrix.shape != (n, n):
        raise InputError(f"covariance has shape {matrix.shape}, but {n:,} {plural} need {(n, n)}")
    checks.finite("covariance", matrix)
    if not (variance := matrix.diagonal()).min() > 0:
        k = variance.argmin()
        raise InputError(f"covariance is not positive definite: covariance[{k}, {k}] = {variance[k]:g}")
    sigma = np.sqrt(variance)
    result = np.empty((n, n))
    blocks = [slice(start, start + _BLOCK) for start in range(0, n, _BLOCK)]
    for rows, columns in combinations_with_replacement(blocks, 2):
        upper = matrix[rows, columns]
        mean = matrix[columns, rows].T.copy()
        skew = upper - mean
        if skew.any():
            if (is_skew := np.abs(skew) > _ASYMMETRY * np.outer(sigma[rows], sigma[columns])).any():
                i, j = np.argwhere(is_skew)[0] + (rows.start, columns.start)
                raise InputError(
                    f"covariance is not symmetric: [{i}, {j}] = {matrix[i, j]:g} but [{j}, {i}] = {matrix[j, i]:g}"
                )
            mean = 0.5 * (upper + mean)
        result[rows, columns] = mean
        result[columns, rows] = mean.T
    return result


def cholesky_factor(covariance: Floats, noun: str, meanwhile: Callable[[], object] | None = None) -> Floats:
    try:  # The transpose is the same matrix, in the order that LAPACK wants.
        factor = interruptibly(lambda: np.linalg.cholesky(covariance.T).astype(np.float64, copy=False), meanwhile)
    except np.linalg.LinAlgError:
        from scipy.linalg.lapack import dpotrf

        row = interruptibly(lambda: dpotrf(covariance, lower=True))[1] - 1
    else:
        unexplained = factor.diagonal() ** 2 / covariance.diagonal()
        if unexplained[row := unexplained.argmin()] > _SINGULAR:
            return factor
    raise InputError(
        f"covariance is not positive definite: covariance[{row}, {row}] = {covariance[row, row]:g} "
        f"is too small for that {noun}'s covariances with those before it"
    )


def whiten(factor: Floats, columns: Floats) -> None:
    """columns ← factor⁻¹ columns, by halves. That spares importing scipy.linalg, which takes far longer than this."""
    if len(factor) <= _SMALL:
        columns[:] = np.linalg.inv(factor) @ columns
        return
    half = len(factor) // 2
    whiten(factor[:half, :half], columns[:half])
    columns[half:] -= factor[half:, :half] @ columns[:half]
    whiten(factor[half:, half:], columns[half:])
