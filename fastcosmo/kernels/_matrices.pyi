"""Built from csrc/_matrices.pyx."""

from ..checks import Floats

VECTORS_A_STRIP: int

def matmul(left: Floats, right: Floats) -> Floats:
    """left @ right, in any layout."""

def quadratic_forms(points: Floats, fisher: Floats, score: Floats, constant: float) -> Floats:
    """constant − 2 score·g + gᵀ fisher g, for each row g of the points."""

def principal_axes(matrix: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues of a positive semi-definite matrix, from the largest down to rounding, and their vectors[k, :].

    From about 30 rows on, LAPACK would wake BLAS's threads, which then spin for longer than a whole fit takes.
    """

def symmetrise(given: Floats, tolerance: float, out: Floats, start: int, stop: int) -> bool:
    """Fill some rows and their columns, from the diagonal on, with the mean of a matrix and its transpose.

    False if the two are not finite there, or differ by more than `tolerance` times the variances' geometric mean.
    """

def substitute(factor: Floats, vectors: Floats, start: int, stop: int) -> None:
    """Replace each of vectors[k, :] in some strips by factor⁻¹ times it."""

def finish_rows(factor: Floats, first: int, last: int) -> None:
    """Turn some rows of a covariance into those of its factor, once `substitute` has done their `first` columns."""
