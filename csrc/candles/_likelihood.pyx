# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
# cython: auto_pickle=False
"""ln L of a candle's relation in its general form, with no 2π term, as candles/relation/parameters.py gives it."""

import numpy as np

cimport cython
from libc.math cimport INFINITY, M_LN2, copysign, fabs, lgamma, log, sqrt
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

include "../turns.pxi"
include "../vectors.pxi"
include "../rows.pxi"
include "tiles.pxi"
include "scatter.pxi"
include "ascent.pxi"


cdef struct Batch:
    # For the candles from `start` on, in one case: the draw's deviations from the mean distances, and what follows.
    double shift[BATCH]
    double covariate[BATCH]
    double response[BATCH]
    double headroom[BATCH]
    Residuals work
    Py_ssize_t start


@cython.final
cdef class Likelihood:
    """Of a `Relation` with its `Variables` and `Stations`, in the cases that `DistanceDraws` and `Responses` make."""

    cdef tuple arguments
    # Where the parameters stand in a pivoted vector, or −1 for those that the relation lacks.
    cdef const int64_t[::1] slopes, coefficients
    cdef Py_ssize_t gamma_z, curvature, delta, delta_z, delta_x, limit, limit_width, nu
    cdef double known_width

    cdef Py_ssize_t size
    cdef const double[::1] response, zeta, log_age, y_variance, deviation, headroom, x_powers
    cdef const double[:, ::1] covariates, columns, xy_covariance
    cdef const double[:, :, ::1] x_covariance
    cdef double spread, y_power
    cdef bint selected, censored, correlated, is_rough

    cdef const double[::1] stations, station_weights
    cdef double narrowest

    cdef const int64_t[::1] first
    cdef const double[:, ::1] stencil, changes
    cdef const double[:, :, ::1] blocks
    cdef const unsigned char[:, ::1] upper_limit

    def __init__(self, relation, data, stations, draws, responses, is_rough):
        self.arguments = relation, data, stations, draws, responses, is_rough
        self.is_rough = is_rough
        self.slopes = np.array(relation.places(relation.slopes), np.int64)
        self.coefficients = np.array(relation.places(relation.coefficients), np.int64)
        places = {name: k for k, name in enumerate(relation.names)}
        self.gamma_z = places.get("gamma_z", -1)
        self.curvature = places.get("curvature", -1)
        self.delta = places["delta"]
        self.delta_z = places.get("delta_z", -1)
        self.delta_x = places.get("delta_x", -1)
        self.limit = places.get("limit", -1)
        self.limit_width = places.get("limit_width", -1)
        self.nu = places.get("nu", -1)
        self.known_width = relation.form.limit_width or 0
        self.size = len(data.response)
        self.response = data.response
        self.covariates = data.covariates
        self.columns = data.columns
        self.zeta = data.zeta
        self.log_age = data.log_age
        self.y_variance = data.y_variance
        self.x_covariance = data.x_covariance
        self.xy_covariance = data.xy_covariance
        self.correlated = data.xy_covariance[0].any()
        self.deviation = data.deviation
        self.headroom = data.headroom
        self.spread = data.spread
        self.y_power = data.y_power
        self.x_powers = data.x_powers
        self.selected = data.selected
        self.censored = data.censored
        self.stations, self.station_weights, self.narrowest = stations
        self.first = draws.first
        self.stencil = draws.stencil
        self.blocks = draws.blocks
        self.changes = np.ascontiguousarray(responses.changes)
        self.upper_limit = np.ascontiguousarray(responses.upper_limit).view(np.uint8)

    def __reduce__(self):
        return Likelihood, self.arguments

    def fill(
        self,
        const double[:, ::1] pivoted,
        const int64_t[:] draw,
        const int64_t[:] change,
        double[::1] out,
        Py_ssize_t start,
        Py_ssize_t stop,
    ):
        """Fill out[start:stop], for rows that each have their own `draw`, and their own row `change` of the responses.

        Rows of one case should be neighbours.
        """
        cdef double[::1] curve = np.empty(self.blocks.shape[1])
        cdef double[::1] room = aligned((sizeof(Batch) // sizeof(double) + 1,))
        cdef Py_ssize_t j, end, width = self.blocks.shape[2]
        with nogil:
            while start < stop:
                end = start + 1
                while end < stop and draw[end] == draw[start] and change[end] == change[start]:
                    end += 1
                for j in range(curve.shape[0]):
                    curve[j] = self.blocks[draw[start] // width, j, draw[start] % width]
                fill_case(self, pivoted[start:end], &curve[0], change[start], <Batch *> &room[0], &out[start])
                start = end


cdef inline double value_of(const double *vector, Py_ssize_t place, double otherwise) noexcept nogil:
    return vector[place] if place >= 0 else otherwise


cdef vector_void fill_case(
    Likelihood data, const double[:, ::1] pivoted, const double *curve, Py_ssize_t change, Batch *batch, double *out
) noexcept nogil:
    """Rows that share a draw's `curve` and a `change`. A batch of candles serves them all while it is in the cache."""
    cdef Py_ssize_t row, k
    cdef Residuals *work = &batch.work
    cdef const double *vector
    cdef double limit, width
    fill(out, 0, pivoted.shape[0])
    for k in range((data.size + BATCH - 1) // BATCH):
        batch.start = k * BATCH
        work.size = min(<Py_ssize_t> BATCH, data.size - batch.start)
        enter(data, curve, &data.changes[change, batch.start], batch)
        for row in range(pivoted.shape[0]):
            vector = &pivoted[row, 0]
            predict(data, vector, batch)
            limit = value_of(vector, data.limit, 0)
            width = value_of(vector, data.limit_width, data.known_width)
            if data.censored:
                out[row] += censoring(work, &data.upper_limit[change, batch.start])
            if data.selected:
                out[row] += truncated(work, batch.headroom, limit, width, data.is_rough)
            elif data.nu >= 0:
                out[row] += student(work, vector[data.nu])
            else:
                out[row] += gaussian(work)
            if data.selected and 0 < width < data.narrowest:
                out[row] += keeping_these(work, batch.headroom, limit, width)
    for row in range(pivoted.shape[0]):
        vector = &pivoted[row, 0]
        limit = value_of(vector, data.limit, 0)
        width = value_of(vector, data.limit_width, data.known_width)
        if data.selected and width >= data.narrowest:
            out[row] += keeping_all(&data.stations[0], &data.station_weights[0], data.stations.shape[0], limit, width)
        out[row] = -0.5 * out[row] if 1e-30 < vector[data.delta] < 1e30 and fabs(out[row]) < INFINITY else -INFINITY


cdef inline void enter(Likelihood data, const double *curve, const double *changes, Batch *batch) noexcept nogil:
    cdef Py_ssize_t i, start = batch.start, size = batch.work.size
    cdef const double *weights = &data.stencil[start, 0]
    cdef const double *nodes
    cdef const double *covariate = &data.covariates[0, start]
    cdef const double *response = &data.response[start]
    cdef const double *headroom = &data.headroom[start]
    cdef double x_power = data.x_powers[0], y_power = data.y_power
    for i in range(size):
        nodes = curve + data.first[start + i]
        batch.shift[i] = weights[0] * nodes[0] + weights[1] * nodes[1] + weights[2] * nodes[2] + weights[3] * nodes[3]
        weights += 4
    for i in range(size):
        batch.covariate[i] = covariate[i] + x_power * batch.shift[i]
        batch.response[i] = response[i] + changes[i] + y_power * batch.shift[i]
        batch.headroom[i] = headroom[i] + changes[i]


cdef inline void predict(Likelihood data, const double *vector, Batch *batch) noexcept nogil:
    """Fill the batch's residuals and their variances."""
    cdef Residuals *work = &batch.work
    cdef Py_ssize_t i, k, other, start = batch.start, size = work.size
    cdef double gamma = vector[data.slopes[0]]
    cdef double beta = vector[data.coefficients[0]]
    cdef double delta2 = vector[data.delta] * vector[data.delta]
    cdef double gamma_z = value_of(vector, data.gamma_z, 0)
    cdef double curvature = value_of(vector, data.curvature, 0)
    cdef double exponent = 2 * value_of(vector, data.delta_z, 0)
    cdef double delta_x = value_of(vector, data.delta_x, 0)
    cdef double spread = data.spread
    cdef double share = delta_x * delta_x / spread  # Of the covariate's spread, which is noise.
    cdef double u, chord, slope, u_variance, own
    cdef const double *covariate = batch.covariate
    cdef const double *response = batch.response
    cdef const double *y_variance = &data.y_variance[start]
    cdef const double *x_variance = &data.x_covariance[0, 0, start]
    cdef const double *with_y = &data.xy_covariance[0, start]
    cdef const double *deviation = &data.deviation[start]
    cdef const double *zeta = &data.zeta[start]
    cdef const double *with_first
    if gamma_z or curvature or share or data.correlated:
        for i in range(size):
            u = covariate[i] - share * deviation[i]
            chord = gamma + gamma_z * zeta[i] + curvature * u
            slope = chord + curvature * u
            u_variance = x_variance[i] + share * (spread - x_variance[i])
            work.residual[i] = response[i] - beta - chord * u
            work.variance[i] = y_variance[i] + (1 - share) * slope * (slope * u_variance - 2 * with_y[i]) + delta2
    else:  # The usual case reads half as much.
        for i in range(size):
            work.residual[i] = response[i] - beta - gamma * covariate[i]
            work.variance[i] = y_variance[i] + gamma * gamma * x_variance[i] + delta2
    for k in range(1, data.columns.shape[0]):
        add_multiple(work.residual, -vector[data.coefficients[k]], &data.columns[k, start], size)

    for k in range(1, data.covariates.shape[0]):
        own = vector[data.slopes[k]]
        add_multiple(work.residual, -own, &data.covariates[k, start], size)
        add_multiple(work.residual, -own * data.x_powers[k], batch.shift, size)
        x_variance = &data.x_covariance[k, k, start]
        with_first = &data.x_covariance[k, 0, start]
        with_y = &data.xy_covariance[k, start]
        for i in range(size):
            slope = gamma + gamma_z * zeta[i] + 2 * curvature * covariate[i]
            work.variance[i] += own * (own * x_variance[i] + 2 * (slope * with_first[i] - with_y[i]))
        for other in range(1, k):
            slope = vector[data.slopes[other]]
            add_multiple(work.variance, 2 * own * slope, &data.x_covariance[k, other, start], size)

    if exponent:
        for i in range(size):
            work.variance[i] += delta2 * (exp_of_any(exponent * data.log_age[start + i]) - 1)
