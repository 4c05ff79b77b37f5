# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True, cpow=True
"""Distances of many models at many redshifts.

Every array is contiguous float64. A row of `models` is (H0, Omega_m0, Omega_k0, Omega_r0, w0, wa). The kernels that
fill `out`, shaped (models, points), do the part from `start` to `stop` of its flat index, and release the GIL. They
return the first model that has no answer, or −1.
"""

import math

from libc.math cimport INFINITY, M_PI, cos, exp, fabs, fma, log, sin, sinh, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy
from numpy cimport PyArray_DATA, PyArray_SIZE, import_array, ndarray

import_array()

cdef enum:
    TERMS = 32  # With this many, one panel takes ΛCDM past the most distant quasar.
    MAX_PANELS = 256
    BLOCK = 512
    LEAD = 32

cdef enum Kind:
    COMOVING, TRANSVERSE, ANGULAR, LUMINOSITY

cdef double C = 299792.458, HIGHEST_REDSHIFT = 1e12

SPEED_OF_LIGHT = C  # km/s
MAX_REDSHIFT = HIGHEST_REDSHIFT
cdef dict KINDS = {"comoving": COMOVING, "transverse": TRANSVERSE, "angular": ANGULAR, "luminosity": LUMINOSITY}

include "../vectors.pxi"
include "friedmann.pxi"
include "panels.pxi"
include "blocks.pxi"
include "inverse.pxi"
include "table.pxi"


cdef inline double *values_of(ndarray array) noexcept:
    return <double *> PyArray_DATA(array)


cdef vector_void find_highest(const double *z, Py_ssize_t size, double *value) noexcept nogil:
    # Floats of one sign are ordered as their bits are, and a maximum of integers vectorises.
    cdef uint64_t bits, top = 0
    cdef Py_ssize_t i
    for i in range(size):
        memcpy(&bits, &z[i], sizeof(bits))
        top = max(top, bits)
    memcpy(value, &top, sizeof(top))


def highest(ndarray z not None):
    """The highest redshift, or 0 of none. If any has its sign bit set or is NaN, the result is such a one."""
    cdef double value
    find_highest(values_of(z), PyArray_SIZE(z), &value)
    return value


def distances(
    ndarray models, ndarray near, ndarray far, double z_max, str kind, ndarray out, Py_ssize_t start, Py_ssize_t stop
):
    """Distances of one `kind` in Mpc from the redshifts `near` (from 0 if it is None) to `far`."""
    cdef const Model *rows = <Model *> values_of(models)
    cdef const double *observers = NULL if near is None else values_of(near)
    cdef const double *sources = values_of(far)
    cdef double *results = values_of(out)
    cdef Kind chosen = KINDS[kind]
    cdef Panel panels[MAX_PANELS]
    cdef Py_ssize_t m, first, points = PyArray_SIZE(far), failed = -1
    cdef int count
    with nogil:
        for m in range(start // points, (stop - 1) // points + 1):
            count = fit(&rows[m], z_max, panels)
            if count == 0:
                failed = m
                break
            # A block belongs to the chunk in which it begins, so that no rounding depends on where chunks are cut.
            first = (max(start - m * points, 0) + BLOCK - 1) // BLOCK * BLOCK
            while first < min(stop - m * points, points):
                distances_of_block(
                    &rows[m],
                    panels,
                    count,
                    observers + first if observers else NULL,
                    sources + first,
                    min(<Py_ssize_t> BLOCK, points - first),
                    chosen,
                    results + m * points + first,
                )
                first += BLOCK
    return failed


def which_reach(ndarray models, double z_max, ndarray out, Py_ssize_t start, Py_ssize_t stop):
    """Into the booleans `out`: whether each model from `start` to `stop` ever had the redshift `z_max`."""
    cdef const Model *rows = <Model *> values_of(models)
    cdef unsigned char *answers = <unsigned char *> PyArray_DATA(out)
    cdef Py_ssize_t m
    with nogil:
        for m in range(start, stop):
            answers[m] = reaches(&rows[m], z_max)


cdef vector_int rates_of_model(const Model *model, const double *z, Py_ssize_t size, double *out) noexcept nogil:
    """H/H0 at up to TERMS redshifts. Returns whether all are real."""
    cdef double origin[TERMS]
    cdef double step[TERMS]
    cdef Place place
    cdef Py_ssize_t i, real = 0
    for i in range(size):
        place = place_of(z[i])
        origin[i] = 1 if place.u > 0.5 else place.u
        step[i] = place.one_minus_u if place.u > 0.5 else 0
    friedmann(model, origin, step, size, out)
    for i in range(size):
        real += out[i] >= 0
        out[i] = sqrt(out[i]) * (1 + z[i]) * (1 + z[i]) if z[i] else 1
    return real == size


def expansion_rates(ndarray models, ndarray z, double z_max, ndarray out, Py_ssize_t start, Py_ssize_t stop):
    """H/H0."""
    cdef const Model *rows = <Model *> values_of(models)
    cdef const double *redshifts = values_of(z)
    cdef double *results = values_of(out)
    cdef Py_ssize_t m, first, size, points = PyArray_SIZE(z), failed = -1
    cdef bint real
    with nogil:
        for m in range(start // points, (stop - 1) // points + 1):
            real = reaches(&rows[m], z_max)
            first = (max(start - m * points, 0) + TERMS - 1) // TERMS * TERMS  # As for the blocks above.
            while real and first < min(stop - m * points, points):
                size = min(<Py_ssize_t> TERMS, points - first)
                real = rates_of_model(&rows[m], redshifts + first, size, results + m * points + first)
                first += TERMS
            if not real:
                failed = m
                break
    return failed


def redshifts(ndarray models, ndarray distance, double farthest, ndarray out, Py_ssize_t start, Py_ssize_t stop):
    """The redshifts at comoving distances in Mpc, of which `farthest` is the greatest."""
    cdef const Model *rows = <Model *> values_of(models)
    cdef const double *wanted = values_of(distance)
    cdef double *results = values_of(out)
    cdef Panel panels[MAX_PANELS]
    cdef Py_ssize_t m, i, points = PyArray_SIZE(distance), failed = -1
    cdef double per_mpc, lowest_u, z_max = 0
    cdef int count
    with nogil:
        for m in range(start // points, (stop - 1) // points + 1):
            per_mpc = rows[m].H0 / C
            count = fit_to_distance(&rows[m], farthest * per_mpc, panels, &z_max)
            if count == 0:
                failed = m
                break
            lowest_u = place_of(z_max).u
            for i in range(max(start - m * points, 0), min(stop - m * points, points)):
                results[m * points + i] = redshift_at(panels, count, lowest_u, wanted[i] * per_mpc)
    return failed
