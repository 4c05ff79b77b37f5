# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True, infer_types=True
"""The distances, the early universe and the χ² of any model. _cosmology.pyi describes each call.

Only the model's own function is left for Numba, so a first fit compiles next to nothing.
"""

import numpy as np

from libc.math cimport INFINITY, M_LN10, M_LOG10E, M_PI, NAN, exp, expm1, fabs, isnan, log1p, sqrt
from libc.stdint cimport int64_t
from numpy cimport PyArray_DATA, PyArray_ISCARRAY_RO, PyArray_ITEMSIZE, import_array, ndarray

from fastcosmo.kernels.models import entries, friedmann, recombination
from fastcosmo.parameter import SLOTS

import_array()

include "../turns.pxi"
include "../vectors.pxi"
include "../elementary.pxi"
include "../masers/curve.pxi"
include "batch.pxi"
include "constraints.pxi"
include "friedmann.pxi"
include "careful.pxi"
include "nodes.pxi"
include "early.pxi"
include "chi2.pxi"
include "unpacking.pxi"


cdef struct Output:
    # As in Evaluated. `expected` has the curve's `modes`, and then so many `rows`.
    Py_ssize_t sites, modes, rows
    const double *weights
    double *chi2
    double *values
    double *excess
    double *log_rate
    double *expected


cdef vector_void evaluate_points(
    const Tables *tables,
    const double *points,
    Py_ssize_t size,
    Py_ssize_t start,
    Py_ssize_t stop,
    const Output *out,
    double *room,
) noexcept nogil:
    cdef Batch batch
    cdef Many chi2
    cdef Many *modes = <Many *> room
    cdef Many *expected = modes + out.modes
    lay_out(&batch, &tables.expansion, &tables.sites, LANES, <double *> (expected + room_for_terms(tables)))
    cdef Many *values = <Many *> batch.values
    cdef Many *excess = <Many *> batch.excess
    for number in range((stop - start + LANES - 1) // LANES):
        first = start + number * LANES
        count = min(stop - first, <Py_ssize_t> LANES)
        take_points(tables, &batch, points + first * size, size, count, values)
        find_chi2(tables, &batch, expected, &chi2)
        for k in range(out.modes):
            fill(&modes[k], 0)
            add_dot(out.weights + k * NODES, excess, NODES, &modes[k])
        give_rows(&chi2, 1, count, out.chi2 + first)
        give_rows(values, tables.layout.slots, count, out.values + first * tables.layout.slots)
        give_rows(excess, out.sites, count, out.excess + first * out.sites)
        give_rows(<Many *> batch.log_rate, out.sites, count, out.log_rate + first * out.sites)
        give_rows(modes, out.modes + out.rows, count, out.expected + first * (out.modes + out.rows))


cdef struct Batches:
    Tables tables
    Output out


def link_batches(given, modes, out):
    cdef Batches batches
    batches.tables = as_tables(given)
    batches.out = Output(
        sites=out.excess.shape[1],
        modes=len(modes),
        rows=out.whitened.shape[1] - len(modes),
        weights=doubles(modes),
        chi2=doubles(out.chi2),
        values=doubles(out.values),
        excess=doubles(out.excess),
        log_rate=doubles(out.log_rate),
        expected=doubles(out.whitened),
    )
    link = np.full(sizeof(Batches) // sizeof(double) + room_for(&batches.tables, LANES) + LANES * len(modes), NAN)
    memcpy(doubles(link), &batches, sizeof(Batches))
    return link


cdef void evaluate_linked(
    double *link, const double *points, Py_ssize_t size, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef const Batches *batches = <Batches *> link
    evaluate_points(&batches.tables, points, size, start, stop, &batches.out, aligned(<double *> (batches + 1)))


EVALUATE = <Py_ssize_t> &evaluate_linked


def evaluate(points, given, modes, out, Py_ssize_t start, Py_ssize_t stop):
    owner = link_batches(given, modes, out)
    link = doubles(owner)
    rows = doubles(points)
    cdef Py_ssize_t size = points.shape[1]
    with nogil:
        evaluate_linked(link, rows, size, start, stop)


cdef vector_void cost_in(double *link, Py_ssize_t size, One *chi2) noexcept nogil:
    cdef const Tables *tables = <Tables *> (link + size)
    cdef One *expected = <One *> (tables + 1)
    cdef Batch batch
    lay_out(&batch, &tables.expansion, &tables.sites, 1, <double *> (expected + room_for_terms(tables)))
    chi2.lane[0] = INFINITY
    if take_points(tables, &batch, link, size, 1, <One *> batch.values):
        find_chi2(tables, &batch, expected, chi2)


cdef double cost(Py_ssize_t address, Py_ssize_t size) noexcept nogil:
    cdef One chi2
    cost_in(<double *> address, size, &chi2)
    return chi2.lane[0]


COST = <Py_ssize_t> &cost


def link_to(given, Py_ssize_t size):
    cdef Tables tables = as_tables(given)
    link = np.full(size + sizeof(Tables) // sizeof(double) + room_for(&tables, 1), NAN)
    memcpy(doubles(link) + size, &tables, sizeof(Tables))
    return link


def histories(
    model, const double[:, ::1] values, where, double longest, double[:, ::1] distances, double[:, ::1] rates
):
    cdef Expansion expansion = as_expansion(model)
    cdef Sites sites = as_sites(where, 0)
    cdef Batch batch
    room = np.empty(batch_size(&expansion, &sites, 1))
    lay_out(&batch, &expansion, &sites, 1, doubles(room))
    with nogil:
        for row in range(values.shape[0]):
            take_row(&batch, &values[row, 0], values.shape[1])
            take_contents(&expansion, &batch, <One *> batch.values)
            batch.distance = &distances[row, 0]
            batch.rate = &rates[row, 0]
            trace_carefully(&expansion, &sites, &batch, 0, longest)


def recombine_each(model, points, double[:, ::1] values, where):
    cdef Expansion expansion = as_expansion(model)
    cdef Early early = as_early(points)
    cdef Sites sites = as_sites(where, NODES)
    cdef Batch batch
    room = np.empty(batch_size(&expansion, &sites, 1))
    lay_out(&batch, &expansion, &sites, 1, doubles(room))
    with nogil:
        for row in range(values.shape[0]):
            recombine_row(&expansion, &early, &sites, &batch, &values[row, 0], values.shape[1])


cdef vector_void recombine_row(
    const Expansion *expansion, const Early *early, const Sites *sites, Batch *batch, double *row, Py_ssize_t slots
) noexcept nogil:
    take_row(batch, row, slots)
    follow(expansion, sites, batch, <One *> batch.values)
    recombine(expansion, early, sites, batch, <One *> batch.values)
    for k in range(slots):
        row[k] = NAN if batch.lost[0] else batch.values[k]


def which_hold(given, const double[:, ::1] values, unsigned char[::1] out):
    cdef Functions functions = as_functions(given)
    cdef Batch batch
    block = np.zeros(2 + functions.arguments)
    batch.block = doubles(block)
    batch.width = 1
    with nogil:
        for row in range(values.shape[0]):
            batch.values = <double *> &values[row, 0]
            out[row] = holds(&functions, &batch, 0)


def radiation_at_each(given, const double[::1] stretches, double[::1] out):
    cdef Radiation radiation = as_radiation(given)
    for i in range(out.shape[0]):
        out[i] = radiation_at(&radiation, stretches[i])
