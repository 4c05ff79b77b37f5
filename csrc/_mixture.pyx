# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True, infer_types=True
"""Sums of Student's t at many points, which are taken LANES at a time. _mixture.pyi describes each call."""

import numpy as np

from libc.math cimport INFINITY

include "turns.pxi"
include "vectors.pxi"
include "elementary.pxi"

cdef enum:
    LANES = 32

cdef struct Row:
    double lane[LANES]


cdef struct Work:
    # The components, of `size` dimensions.
    Py_ssize_t count, size
    const double *centres
    const double *whitenings
    const double *log_peaks
    const double *degrees
    # Of the points at hand: [dimension] for the first two, and [component] for the others.
    Row *columns
    Row *whitened
    Row *distances
    Row *terms


cdef object prepare(Work *work, const double[:, ::1] centres, const double[:, :, ::1] whitenings, Py_ssize_t size):
    """Returns the owner of the room."""
    if size != centres.shape[1]:
        raise ValueError(f"the points have {size} dimensions, and the components have {centres.shape[1]}")
    work.count = centres.shape[0]
    work.size = size
    work.centres = &centres[0, 0]
    work.whitenings = &whitenings[0, 0, 0]
    cdef double[:, ::1] room = np.empty((2 * (size + work.count), LANES))
    work.columns = <Row *> &room[0, 0]
    work.whitened = work.columns + size
    work.distances = work.whitened + size
    work.terms = work.distances + work.count
    return room


cdef object prepare_mixture(Work *work, mixture, Py_ssize_t size):
    cdef const double[::1] log_peaks = mixture.log_peaks, degrees = mixture.degrees
    work.log_peaks = &log_peaks[0]
    work.degrees = &degrees[0]
    return prepare(work, mixture.centres, mixture.whitenings, size)


cdef inline Py_ssize_t take(Work *work, const double *points, Py_ssize_t left) noexcept nogil:
    """The next of the points that are `left`. Returns their number, and spare lanes repeat the last."""
    taken = min(left, <Py_ssize_t> LANES)
    for l in range(LANES):
        for j in range(work.size):
            work.columns[j].lane[l] = points[min(<Py_ssize_t> l, taken - 1) * work.size + j]
    return taken


cdef inline void whiten(Work *work, Py_ssize_t k) noexcept nogil:
    """The offsets from one centre in that component's own units, and their squared length."""
    cdef Row total, distance
    for l in range(LANES):
        distance.lane[l] = 0
    for i in range(work.size):
        for l in range(LANES):
            total.lane[l] = 0
        for j in range(i + 1):
            entry = work.whitenings[(k * work.size + i) * work.size + j]
            centre = work.centres[k * work.size + j]
            for l in range(LANES):
                total.lane[l] += entry * (work.columns[j].lane[l] - centre)
        for l in range(LANES):
            distance.lane[l] += total.lane[l] * total.lane[l]
        work.whitened[i] = total
    work.distances[k] = distance


cdef inline void find_terms(Work *work, Row *log_top, Row *total) noexcept nogil:
    """Each component's part of the density, and their `total`, in units of the greatest."""
    for l in range(LANES):
        log_top.lane[l] = -INFINITY
        total.lane[l] = 0
    for k in range(work.count):
        whiten(work, k)
        log_peak = work.log_peaks[k]
        step = 1 / work.degrees[k]
        power = (work.degrees[k] + work.size) / 2
        for l in range(LANES):
            log_term = log_peak - power * log_of_normal(1 + step * work.distances[k].lane[l])
            work.terms[k].lane[l] = log_term
            log_top.lane[l] = max(log_top.lane[l], log_term)
    for k in range(work.count):
        for l in range(LANES):
            # Anything fainter would only make subnormal numbers, which are slow.
            term = exp_of_moderate(max(work.terms[k].lane[l] - log_top.lane[l], -100.0))
            work.terms[k].lane[l] = term
            total.lane[l] += term


cdef vector_void fill_densities(
    Work *work, const double *points, Py_ssize_t count, double *log_density, double *distances
) noexcept nogil:
    cdef Row log_top, total
    cdef Py_ssize_t first = 0
    while first < count:
        taken = take(work, points + first * work.size, count - first)
        find_terms(work, &log_top, &total)
        for l in range(LANES):
            log_top.lane[l] += log_of_normal(total.lane[l])
        memcpy(log_density + first, &log_top, taken * sizeof(double))
        for k in range(work.count if distances else 0):
            memcpy(distances + k * count + first, &work.distances[k], taken * sizeof(double))
        first += taken


def find_densities(mixture, const double[:, ::1] points, double[::1] log_density, double[:, ::1] distances=None):
    cdef Work work
    owner = prepare_mixture(&work, mixture, points.shape[1])
    cdef double *wanted = NULL if distances is None else &distances[0, 0]
    with nogil:
        fill_densities(&work, &points[0, 0], points.shape[0], &log_density[0], wanted)


cdef inline void add_component(Work *work, Py_ssize_t k, const Row *unit, Row *owned, Row *moments) noexcept nogil:
    cdef Row pull, lever
    size = work.size
    degrees = work.degrees[k]
    whiten(work, k)
    for l in range(LANES):
        share = unit.lane[l] * work.terms[k].lane[l]
        pull.lane[l] = share * (degrees + size) / (degrees + work.distances[k].lane[l])
        owned[0].lane[l] += share
        owned[1].lane[l] += share * share
        moments[0].lane[l] += pull.lane[l]
    for i in range(size):
        row = moments + (i + 1) * (size + 1)
        for l in range(LANES):
            lever.lane[l] = pull.lane[l] * work.whitened[i].lane[l]
            row[0].lane[l] += lever.lane[l]
        for j in range(i + 1):
            for l in range(LANES):
                row[j + 1].lane[l] += lever.lane[l] * work.whitened[j].lane[l]


cdef vector_void add_expectations(
    Work *work, const double *points, const double *weights, Py_ssize_t count, Row *owned, Row *moments
) noexcept nogil:
    cdef Row log_top, total, unit
    cdef Py_ssize_t first = 0
    while first < count:
        taken = take(work, points + first * work.size, count - first)
        find_terms(work, &log_top, &total)
        for l in range(LANES):
            unit.lane[l] = weights[first + l] / total.lane[l] if l < taken else 0.0
        for k in range(work.count):
            add_component(work, k, &unit, owned + 2 * k, moments + k * (work.size + 1) * (work.size + 1))
        first += taken


def expectations(mixture, const double[:, ::1] points, const double[::1] weights):
    cdef Work work
    owner = prepare_mixture(&work, mixture, points.shape[1])
    cdef double[:, :, ::1] owned = np.zeros((work.count, 2, LANES))
    cdef double[:, :, :, ::1] moments = np.zeros((work.count, work.size + 1, work.size + 1, LANES))
    with nogil:
        add_expectations(
            &work, &points[0, 0], &weights[0], points.shape[0], <Row *> &owned[0, 0, 0], <Row *> &moments[0, 0, 0, 0]
        )
    shares, squares = np.sum(owned, axis=2).T
    lower = np.sum(moments, axis=3)
    return shares, squares, lower + np.tril(lower, -1).swapaxes(1, 2)


cdef vector_void add_each_bump(
    Work *work, const double *points, Py_ssize_t count, const double *heights, int squarings, double *sums
) noexcept nogil:
    cdef Row total, bump
    cdef double step = 0.5 / (1 << squarings)
    cdef Py_ssize_t first = 0
    while first < count:
        taken = take(work, points + first * work.size, count - first)
        for l in range(LANES):
            total.lane[l] = 0
        for k in range(work.count):
            whiten(work, k)
            for l in range(LANES):
                bump.lane[l] = 1 + step * work.distances[k].lane[l]
            for _ in range(squarings):
                for l in range(LANES):
                    bump.lane[l] *= bump.lane[l]
            for l in range(LANES):
                total.lane[l] += heights[k] / bump.lane[l]
        for l in range(taken):
            sums[first + l] += total.lane[l]
        first += taken


def add_bumps(
    const double[:, ::1] points, centres, whitenings, const double[::1] heights, int squarings, double[::1] sums
):
    cdef Work work
    owner = prepare(&work, centres, whitenings, points.shape[1])
    with nogil:
        add_each_bump(&work, &points[0, 0], points.shape[0], &heights[0], squarings, &sums[0])
