# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""The Gibbs sampler of Kelly (2007, ApJ 665, 1489) for one covariate. docs/methods/linmix.md derives each step.

The true values are ξ, from a mixture of Gaussians, and η = α + βξ + N(0, σ²). The data arrive scaled to about unit
spread, with the error of y split into `shear` times the error of x and an independent part of variance `y_var`.
"""

import numpy as np

from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.math cimport INFINITY, NAN, exp, isfinite, log, sqrt
from numpy.random cimport bitgen_t
from numpy.random.c_distributions cimport (
    random_chisquare,
    random_standard_exponential,
    random_standard_gamma,
    random_standard_normal,
    random_standard_normal_fill,
    random_standard_uniform,
    random_standard_uniform_fill,
)

cdef enum:
    BLOCK = 256  # Points whose random numbers are drawn together, and stay in the first cache.
    MOST_COMPONENTS = 16

MAX_COMPONENTS = MOST_COMPONENTS

# Tied values without errors draw a variance towards zero without end. This keeps its reciprocal finite.
cdef double SMALLEST_VARIANCE = 1e-24
# The most that u² may be, in units of the variance of the measured x, as in the standard linmix package.
cdef double MEANS_VARIANCE_CAP = 1.5


cdef struct Line:
    double intercept, slope, variance


cdef struct Component:
    double weight, mean, variance
    # Over its members: their number, and the sums of ξ − mean and of its square.
    double count, offsets, squares


cdef struct Sums:
    # d is η less the current line, so that no sum cancels however small the scatter is.
    double xi, xi_xi, d, d_d, xi_d


cdef inline double floored(double variance) noexcept nogil:
    return SMALLEST_VARIANCE if variance < SMALLEST_VARIANCE else variance


cdef inline double decay(double x) noexcept nogil:
    """exp(x) for x ≤ 0, to within 1e-13, as the 64th power of a Taylor series. Unlike exp, it vectorises."""
    cdef double t = max(x, -45.0) / 64, s = t * t
    cdef double tail = 1. / 720 + t * (1. / 5040) + s * (1. / 40320)
    cdef int squaring
    t = 1 + t + s * (1. / 2 + t * (1. / 6) + s * (1. / 24 + t * (1. / 120) + s * tail))
    for squaring in range(6):
        t *= t
    return t


cdef double normal_below(bitgen_t *rng, double bound) noexcept nogil:
    """A unit normal that is below `bound`. Either loop accepts at least half of its tries."""
    cdef double value, rate
    if not isfinite(bound * bound):
        return NAN
    if bound >= 0:
        while True:
            value = random_standard_normal(rng)
            if value < bound:
                return value
    # In the tail, an exponential envelope with the rate that fits it best.
    rate = 0.5 * (sqrt(bound * bound + 4) - bound)
    while True:
        value = random_standard_exponential(rng)
        if (value - 1) * (value - 1) <= 2 * rate * rate * random_standard_exponential(rng):
            return bound - value / rate


cdef double chi2_above(bitgen_t *rng, double dof, double bound) noexcept nogil:
    """A χ² of at least 2 degrees of freedom that is above `bound`."""
    cdef double value, rate
    cdef double power = 0.5 * dof - 1
    if not isfinite(bound):
        return NAN
    if bound <= dof:
        while True:
            value = random_chisquare(rng, dof)
            if value > bound:
                return value
    # In the tail, the exponential envelope that touches the density at the bound.
    rate = 0.5 - power / bound
    while True:
        value = bound + random_standard_exponential(rng) / rate
        if power * (value / bound - 1 - log(value / bound)) <= random_standard_exponential(rng):
            return value


cdef class Chain:
    """One chain's state. `points` has the rows x, y, x_var, y_var and shear; `censored` indexes the upper limits."""

    cdef object generator
    cdef bitgen_t *rng
    cdef Py_ssize_t n
    cdef int components
    cdef bint exact_x
    cdef const double[::1] x, limit, x_var, y_var, shear
    cdef const Py_ssize_t[::1] censored
    # y with its limits filled in, and the mean and variance of ξ given x and the point's component.
    cdef double[::1] y, centre, spread
    cdef unsigned char[::1] member
    cdef Line line
    cdef const double[:, ::1] step
    cdef int moves
    cdef Component mixture[MOST_COMPONENTS]
    # The hyperparameters μ₀, u² and w².
    cdef double common_mean, means_variance, common_scale
    cdef double most_means_variance

    def __init__(self, points, censored, int components, start, generator):
        self.x, self.limit, self.x_var, self.y_var, self.shear = points
        self.censored, self.n, self.components = censored, points.shape[1], components
        self.exact_x = not points[2].any()
        self.y, self.centre, self.spread = points[1].copy(), np.empty(self.n), np.empty(self.n)
        self.line.intercept, self.line.slope, self.line.variance = start
        self.generator = generator  # Owns the memory that `rng` points to.
        self.rng = <bitgen_t *> PyCapsule_GetPointer(generator.bit_generator.capsule, "BitGenerator")
        self.member = generator.integers(components, size=self.n, dtype=np.uint8)
        for k in range(components):
            self.mixture[k] = Component(1.0 / components, generator.standard_normal(), 1, 0, 0, 0)
        self.common_mean, self.means_variance, self.common_scale = 0, 1, 1
        self.most_means_variance = MEANS_VARIANCE_CAP * points[0].var(ddof=1)

    def tune(self, step, int moves):
        """Make `moves` Metropolis steps a sweep. The 3 × 3 `step` times its transpose is their rough covariance."""
        self.step, self.moves = step, moves

    def narrowest(self):
        """The variance of the mixture's narrowest component."""
        return min([self.mixture[k].variance for k in range(self.components)])

    def run(self, double[:, ::1] out):
        """Make one sweep for each row of `out`, and write α, β and σ² there. It holds no GIL meanwhile."""
        cdef Py_ssize_t sweep
        with nogil:
            for sweep in range(out.shape[0]):
                self.predict_from_x()
                self.draw_censored()
                for _ in range(self.moves):
                    self.move_line()
                self.draw_line(self.draw_points())
                if not self.exact_x:
                    self.draw_mixture()
                out[sweep, 0], out[sweep, 1], out[sweep, 2] = self.line.intercept, self.line.slope, self.line.variance

    cdef void predict_from_x(self) noexcept nogil:
        cdef Py_ssize_t i
        cdef Component *own
        cdef double doubt
        for i in range(self.n):
            own = &self.mixture[self.member[i]]
            doubt = self.x_var[i] / (own.variance + self.x_var[i])
            self.centre[i] = self.x[i] + doubt * (own.mean - self.x[i])
            self.spread[i] = doubt * own.variance

    cdef inline double expected_y(self, Line line, Py_ssize_t i) noexcept nogil:
        return line.intercept + line.slope * self.centre[i] + self.shear[i] * (self.x[i] - self.centre[i])

    cdef inline double variance_of_y(self, Line line, Py_ssize_t i) noexcept nogil:
        cdef double tilt = line.slope - self.shear[i]
        return tilt * tilt * self.spread[i] + line.variance + self.y_var[i]

    cdef void draw_censored(self) noexcept nogil:
        """With ξ and η integrated out, so that a limit with no error can move too."""
        cdef Py_ssize_t i, j
        cdef double mean, sigma
        for j in range(self.censored.shape[0]):
            i = self.censored[j]
            mean, sigma = self.expected_y(self.line, i), sqrt(self.variance_of_y(self.line, i))
            self.y[i] = mean + sigma * normal_below(self.rng, (self.limit[i] - mean) / sigma)

    cdef void move_line(self) noexcept nogil:
        """A Metropolis step with ξ and η integrated out. Where errors exceed the scatter, Gibbs steps alone crawl."""
        cdef Py_ssize_t i
        cdef Line old = self.line, new = self.line
        cdef double size = random_standard_uniform(self.rng), change = 0, ratio = 1
        cdef double normal, old_residual, new_residual, old_weight, new_variance
        size = 1.7 * exp(-5 * size**8)  # Now and then far smaller, in case `step` is too large.
        for i in range(3):
            normal = size * random_standard_normal(self.rng)
            new.intercept += self.step[0, i] * normal
            new.slope += self.step[1, i] * normal
            new.variance += self.step[2, i] * normal
        if not new.variance > SMALLEST_VARIANCE:
            return
        for i in range(self.n):
            old_residual, new_residual = self.y[i] - self.expected_y(old, i), self.y[i] - self.expected_y(new, i)
            old_weight, new_variance = 1 / self.variance_of_y(old, i), self.variance_of_y(new, i)
            change += new_residual * new_residual / new_variance - old_residual * old_residual * old_weight
            ratio *= new_variance * old_weight
            if not 1e-100 < ratio < 1e100:  # One logarithm for many points.
                change, ratio = change + log(ratio), 1
        if change + log(ratio) < 2 * random_standard_exponential(self.rng):
            self.line = new

    cdef Sums draw_points(self) noexcept nogil:
        """Draw each ξ and η together, then the point's component. Only their sums are kept."""
        cdef Py_ssize_t block, first, size, i, j
        cdef Line line = self.line
        cdef Sums sums = Sums(0, 0, 0, 0, 0)
        cdef double normal[2 * BLOCK]
        cdef double xi[BLOCK]
        cdef double tilt, residual, weight, shift, share, d
        for j in range(self.components):
            self.mixture[j].count = self.mixture[j].offsets = self.mixture[j].squares = 0
        for block in range((self.n + BLOCK - 1) // BLOCK):
            first = block * BLOCK
            size = min(<Py_ssize_t> BLOCK, self.n - first)
            random_standard_normal_fill(self.rng, 2 * size, normal)
            for j in range(size):
                i = first + j
                tilt, residual = line.slope - self.shear[i], self.y[i] - self.expected_y(line, i)
                weight = self.spread[i] / self.variance_of_y(line, i)
                shift = weight * tilt * residual + sqrt(weight * (line.variance + self.y_var[i])) * normal[2 * j]
                share = line.variance / (line.variance + self.y_var[i])
                d = share * (residual - tilt * shift) + sqrt(share * self.y_var[i]) * normal[2 * j + 1]
                xi[j] = self.centre[i] + shift
                sums.xi += xi[j]
                sums.xi_xi += xi[j] * xi[j]
                sums.d += d
                sums.d_d += d * d
                sums.xi_d += xi[j] * d
            if not self.exact_x:
                self.draw_members(xi, &self.member[first], size)
        return sums

    cdef void draw_members(self, const double *xi, unsigned char *member, Py_ssize_t size) noexcept nogil:
        cdef Py_ssize_t j
        cdef int k, chosen, components = self.components
        cdef double uniform[BLOCK]
        cdef double largest[BLOCK]
        cdef double total[BLOCK]
        cdef double odds[MOST_COMPONENTS][BLOCK]
        cdef double height, curvature, mean, offset
        cdef Component *own
        random_standard_uniform_fill(self.rng, size, uniform)
        for j in range(size):
            largest[j], total[j] = -INFINITY, 0
        for k in range(components):
            own = &self.mixture[k]
            height, curvature, mean = log(own.weight / sqrt(own.variance)), 0.5 / own.variance, own.mean
            for j in range(size):
                odds[k][j] = height - curvature * (xi[j] - mean) * (xi[j] - mean)
                largest[j] = max(largest[j], odds[k][j])
        for k in range(components):
            for j in range(size):
                total[j] += decay(odds[k][j] - largest[j])
                odds[k][j] = total[j]
        for j in range(size):
            chosen = 0
            for k in range(components - 1):
                chosen += odds[k][j] < uniform[j] * total[j]
            member[j], own = chosen, &self.mixture[chosen]
            offset = xi[j] - own.mean
            own.count += 1
            own.offsets += offset
            own.squares += offset * offset

    cdef void draw_line(self, Sums sums) noexcept nogil:
        """Ordinary regression of η on ξ, under flat priors on α, β and σ²."""
        cdef double n = self.n, mean = sums.xi / n, sigma = sqrt(self.line.variance)
        cdef double width = floored(sums.xi_xi - n * mean * mean)
        cdef double tilt = (sums.xi_d - mean * sums.d) / width
        cdef double up = random_standard_normal(self.rng), turn = random_standard_normal(self.rng)
        cdef double least = sums.d_d - sums.d * sums.d / n - tilt * tilt * width
        tilt += sigma * turn / sqrt(width)
        self.line.slope += tilt
        self.line.intercept += sums.d / n + sigma * up / sqrt(n) - tilt * mean
        self.line.variance = floored(
            (least + self.line.variance * (up * up + turn * turn)) / random_chisquare(self.rng, n - 2)
        )

    cdef void draw_mixture(self) noexcept nogil:
        """Each component's π, μ and τ², then μ₀, u² and w². The weights need not sum to one."""
        cdef int k, components = self.components
        cdef Component *own
        cdef double precision, shift, squares, means = 0, apart = 0, precisions = 0
        for k in range(components):
            own = &self.mixture[k]
            own.weight = random_standard_gamma(self.rng, own.count + 1)
            precision = 1 / self.means_variance + own.count / own.variance
            shift = ((self.common_mean - own.mean) / self.means_variance + own.offsets / own.variance) / precision
            shift += random_standard_normal(self.rng) / sqrt(precision)
            squares = own.squares - 2 * shift * own.offsets + own.count * shift * shift
            own.mean += shift
            own.variance = floored((self.common_scale + squares) / random_chisquare(self.rng, own.count + 1))
            means += own.mean
            precisions += 1 / own.variance
        shift = sqrt(self.means_variance / components) * random_standard_normal(self.rng)
        self.common_mean = means / components + shift
        for k in range(components):
            apart += (self.mixture[k].mean - self.common_mean) * (self.mixture[k].mean - self.common_mean)
        apart += self.common_scale
        self.means_variance = floored(apart / chi2_above(self.rng, components + 1, apart / self.most_means_variance))
        precisions += 1 / self.means_variance
        self.common_scale = 2 * random_standard_gamma(self.rng, 0.5 * (components + 3)) / precisions
