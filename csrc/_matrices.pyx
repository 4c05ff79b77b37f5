# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""Products and factors of matrices, whose bits do not depend on the threads. _matrices.pyi describes each call."""

import numpy as np

from libc.math cimport copysign, fabs, log, sqrt
from libc.stdint cimport int64_t

include "turns.pxi"
include "vectors.pxi"
include "rows.pxi"
include "strips.pxi"
include "covariance.pxi"

VECTORS_A_STRIP = STRIP
cdef double ROUNDING = 2e-15
cdef Py_ssize_t MOST_SWEEPS = 100  # Some 15 are needed.


def matmul(const double[:, :] left, const double[:, :] right):
    if left.shape[1] != right.shape[0]:
        raise ValueError(f"{left.shape[1]} columns cannot multiply {right.shape[0]} rows")
    product = np.empty((left.shape[0], right.shape[1]))
    cdef double[:, ::1] out = product
    cdef Py_ssize_t size = right.shape[0] * in_strips(right.shape[1])
    cdef double[::1] packed = room_for(size)
    cdef Matrix first = matrix_of(left), second = matrix_of(right)
    state = release_for((left.shape[0] + 16.0) * size)
    pack(second, &packed[0])
    multiply(first, &packed[0], second.columns, &out[0, 0])
    reacquire(state)
    return product


def quadratic_forms(const double[:, :] points, const double[:, :] fisher, const double[::1] score, double constant):
    cdef Py_ssize_t size = score.shape[0]
    if points.shape[1] != size:
        raise ValueError(f"a form in {size} values cannot take {points.shape[1]}")
    forms = np.empty(points.shape[0])
    cdef double[::1] out = forms, room = room_for((size + 2) * in_strips(size))
    cdef Matrix rows = matrix_of(points), form = matrix_of(fisher)
    state = release_for(<double> rows.rows * size * size)
    pack(form, &room[0])
    evaluate_forms(rows, &room[0], &score[0], constant, &room[size * in_strips(size)], &out[0])
    reacquire(state)
    return forms


cdef vector_void evaluate_forms(
    Matrix points, const double *fisher, const double *score, double constant, double *pulled, double *out
) noexcept nogil:
    cdef Py_ssize_t pair, i, j, size = points.columns
    cdef Matrix two = points
    cdef double *terms
    for pair in range((points.rows + 1) // 2):
        two.at = points.at + 2 * pair * points.down
        two.rows = min(2, points.rows - 2 * pair)
        multiply(two, fisher, size, pulled)
        for i in range(two.rows):
            terms = pulled + i * size
            for j in range(size):
                terms[j] = (terms[j] - 2 * score[j]) * two.at[i * two.down + j * two.across]
            out[2 * pair + i] = constant + sum_of(terms, size)


def principal_axes(matrix):
    scale = np.abs(matrix).max() or 1.0  # So that no square overflows.
    if not scale < np.inf:
        raise np.linalg.LinAlgError("a matrix that is not finite has no axes")
    turned = np.divide(matrix, scale, order="C")
    cdef double[:, ::1] rows = turned
    cdef double[::1] squares = np.empty(rows.shape[0])
    with nogil:
        make_orthogonal(&rows[0, 0], rows.shape[0], &squares[0])
    values = np.linalg.norm(turned, axis=1)
    order = np.argsort(-values, kind="stable")[: np.count_nonzero(values > ROUNDING * values.max())]
    return scale * values[order], turned[order] / values[order, None]


cdef vector_void make_orthogonal(double *rows, Py_ssize_t size, double *squares) noexcept nogil:
    """Jacobi's rotations of pairs of rows. They leave a symmetric matrix's as its eigenvectors times their values."""
    cdef Py_ssize_t _, i, j, k
    cdef double overlap, cotangent, tangent, cosine, least = 0
    cdef double *one
    cdef double *other
    cdef bint has_turned
    for _ in range(MOST_SWEEPS):
        has_turned = False
        for i in range(size):
            squares[i] = dot(rows + i * size, rows + i * size, size)
            least = max(least, ROUNDING * ROUNDING * squares[i])
        for i in range(size):
            for j in range(i + 1, size):
                if min(squares[i], squares[j]) <= least:
                    continue
                one = rows + i * size
                other = rows + j * size
                overlap = dot(one, other, size)
                if fabs(overlap) <= ROUNDING * sqrt(squares[i]) * sqrt(squares[j]):
                    continue
                has_turned = True
                cotangent = (squares[j] - squares[i]) / (2 * overlap)  # Of twice the angle.
                tangent = copysign(1, cotangent) / (fabs(cotangent) + sqrt(1 + cotangent * cotangent))
                cosine = 1 / sqrt(1 + tangent * tangent)
                for k in range(size):
                    one[k], other[k] = cosine * (one[k] - tangent * other[k]), cosine * (other[k] + tangent * one[k])
                squares[i] -= tangent * overlap
                squares[j] += tangent * overlap
        if not has_turned:
            return
