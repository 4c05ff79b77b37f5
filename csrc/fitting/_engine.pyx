# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
# cython: cdivision=True, infer_types=True, auto_pickle=False
"""The profile engine, as Python sees it. _engine.pyi describes each call, and docs/profiles.md the method.

It gains nothing from the host's vector units, so it is compiled at install, and a profile compiles only its cost.
"""

cimport cython

import numpy as np

# Each file builds on those before it.
include "problem.pxi"
include "memory.pxi"
include "derivatives.pxi"
include "newton.pxi"
include "minimise.pxi"
include "search.pxi"
include "curve.pxi"
include "sweeps.pxi"
include "trace.pxi"
include "mocks.pxi"

HIGHEST_DELTA_CHI2 = CEILING
EXCEPTION = RAISED


cdef object as_array(const double* values, int count):
    array = np.empty(count)
    cdef double[::1] view = array
    copy_values(values, &view[0], count)
    return array


@cython.final
cdef class Minimum:
    cdef Memory memory
    cdef Fit* fit

    def __cinit__(self, int size):
        self.memory = Memory()
        self.fit = self.memory.fit_list(1, size).fits

    @property
    def params(self):
        return as_array(self.fit.params, self.fit.size)

    @property
    def chi2(self):
        return self.fit.chi2

    @property
    def converged(self):
        return self.fit.converged

    def step(self, int index):
        return self.fit.steps[index]

    def width(self, int index):
        return width_of(self.fit, index)


@cython.final
cdef class Valley:
    cdef Memory memory
    cdef Nodes nodes
    cdef readonly Minimum best
    cdef readonly bint complete

    def __cinit__(self, Minimum best, int scanned):
        self.best = best
        self.memory = Memory()
        curve = Curve(x=self.memory.doubles(MAX_NODES), chi2=self.memory.doubles(MAX_NODES), count=0)
        fits = self.memory.fit_list(MAX_NODES, best.fit.size).fits
        self.nodes = Nodes(fits=fits, curve=curve, capacity=MAX_NODES, scanned=scanned)

    @property
    def x(self):
        return as_array(self.nodes.curve.x, self.nodes.curve.count)

    @property
    def chi2(self):
        return as_array(self.nodes.curve.chi2, self.nodes.curve.count)

    @property
    def converged(self):
        return np.array([self.nodes.fits[node].converged for node in range(self.nodes.curve.count)], dtype=bool)

    cdef Fit* nearest(self, double value) noexcept nogil:
        return &self.nodes.fits[nearest_node(&self.nodes.curve, Stencil(first=0, stop=0), value)]


cdef double call_python(void* fitter) noexcept with gil:
    return (<Fitter> fitter).python_cost()


@cython.final
cdef class Fitter:
    cdef Memory memory
    cdef Problem problem
    cdef Mocks mocks
    cdef unsigned char[::1] halted
    cdef object function
    cdef readonly object link
    cdef readonly object error

    def __cinit__(self, const double[:, :] box, list free, unsigned char[::1] halted):
        self.memory = memory = Memory()
        self.halted = halted
        problem = &self.problem
        problem.cost.halted = &halted[0]
        problem.cost.python = <void*> self
        problem.size = box.shape[1]
        problem.free = len(free)
        problem.axes = <Axis*> memory.take(problem.free * sizeof(Axis))
        for k in range(problem.free):
            axis = &problem.axes[k]
            axis.index = free[k]
            axis.lower_bound = box[0, axis.index]
            axis.upper_bound = box[1, axis.index]
        problem.movers = <Axis**> memory.take(problem.free * sizeof(Axis*))
        problem.factor = memory.matrix(problem.free, problem.free)
        problem.vector = memory.doubles(problem.free)
        scratch = memory.fit_list(5, problem.size).fits
        problem.guess = scratch[0]
        problem.retry = scratch[1]
        problem.carried = scratch[2]
        problem.point = scratch[3]
        problem.dip = scratch[4]

    def attach(self, link, Py_ssize_t entry=0, function=None):
        cdef double[::1] params = link
        self.link = link
        self.function = function
        self.problem.cost.params = &params[0]
        self.problem.cost.entry = <Entry> entry

    cdef double python_cost(self) noexcept:
        try:
            return float(self.function(self.link.copy()))
        except BaseException as error:
            self.error = error
            if not isinstance(error, Exception):
                self.halted[0] = True
            return RAISED

    @property
    def raised(self):
        return self.problem.cost.raised

    def minimise(self, const double[::1] start, int restarts):
        best = Minimum(self.problem.size)
        memory = Memory()
        found = memory.fit_list(MAX_MINIMA, self.problem.size)
        with nogil:
            find_best(&self.problem, &start[0], restarts, &found, best.fit)
        return best

    def trace(self, const double[::1] start, const double[:, ::1] hints, int restarts, double low, double high):
        best = Minimum(self.problem.size)
        valley = Valley(best, scanned_axis(&self.problem).index)
        memory = Memory()
        found = memory.fit_list(MAX_MINIMA, self.problem.size)
        trace = Trace(nodes=&valley.nodes, best=best.fit, found=found, start=&start[0], low=low, high=high)
        with nogil:
            find_best(&self.problem, trace.start, restarts, &trace.found, trace.best)
            if trace.best.chi2 < INFINITY:
                valley.complete = trace_curve(&self.problem, &trace, hints)
        return valley

    def fit_grid(
        self,
        Valley valley,
        const double[::1] grid,
        double[:, ::1] params,
        double[::1] chi2,
        unsigned char[::1] converged,
    ):
        fit = &self.problem.point
        floor = valley.best.fit.chi2
        missed = []
        with nogil:
            for point in range(grid.shape[0]):
                solve_at(&self.problem, &valley.nodes, floor, grid[point], fit)
                copy_values(fit.params, &params[point, 0], fit.size)
                chi2[point] = fit.chi2
                converged[point] = fit.converged
                if undercuts(&valley.nodes, fit, floor):
                    with gil:
                        missed.append(point)
        return missed

    def fit_line(
        self,
        Valley valley,
        double held,
        const double[::1] values,
        double[:, :] params,
        double[:] chi2,
        unsigned char[:] converged,
    ):
        problem = &self.problem
        swept = problem.axes[problem.free - 2].index
        seed = valley.nearest(held)
        carried = &problem.carried
        fit = &problem.point
        above = locate(&values[0], values.shape[0], seed.params[swept])
        with nogil:
            for direction in range(-1, 2, 2):
                copy_fit(seed, carried)
                carried.params[valley.nodes.scanned] = held
                point = above - 1 if direction < 0 else above
                while 0 <= point < values.shape[0]:
                    copy_fit(carried, fit)
                    fit.params[swept] = values[point]
                    minimise(problem, fit, problem.free - 2)
                    if fit.chi2 < INFINITY:
                        copy_fit(fit, carried)
                    if beats(fit, chi2[point], converged[point]):
                        for i in range(fit.size):
                            params[point, i] = fit.params[i]
                        chi2[point] = fit.chi2
                        converged[point] = fit.converged
                    point += direction

    def fit_each(self, Minimum like, double[:, ::1] params, double[::1] chi2, unsigned char[::1] converged):
        problem = &self.problem
        problem.slack = MOCK_SLACK
        fit = &problem.point
        cdef Fit* shape = NULL
        if like is not None:
            shape = like.fit
        with nogil:
            for row in range(params.shape[0]):
                if shape:
                    copy_fit(shape, fit)
                else:
                    forget_shape(fit)
                copy_values(&params[row, 0], fit.params, fit.size)
                minimise(problem, fit, problem.free)
                copy_values(fit.params, &params[row, 0], fit.size)
                chi2[row] = fit.chi2
                converged[row] = fit.converged

    def expect_mocks(self, Valley valley, const double[::1] truth, list dips):
        size = self.problem.size
        mocks = &self.mocks
        mocks.problem = &self.problem
        self.problem.slack = MOCK_SLACK
        scratch = self.memory.fit_list(3, size).fits
        mocks.truth = scratch[0]
        mocks.held = scratch[1]
        mocks.freed = scratch[2]
        copy_fit(valley.nearest(truth[valley.nodes.scanned]), &mocks.truth)
        copy_values(&truth[0], mocks.truth.params, size)
        mocks.minima = self.memory.fit_list(1 + len(dips), size)
        copy_fit(valley.best.fit, &mocks.minima.fits[0])
        mocks.minima.count = 1
        for node in dips:
            copy_fit(&valley.nodes.fits[<int> node], &mocks.minima.fits[mocks.minima.count])
            mocks.minima.count += 1

    def likelihood_ratio(self):
        with nogil:
            ratio = likelihood_ratio(&self.mocks)
        return ratio

    @property
    def mocks_address(self):
        return <Py_ssize_t> &self.mocks


LIKELIHOOD_RATIO_ADDRESS = <Py_ssize_t> &likelihood_ratio


cdef Curve curve_of(const double[::1] x, const double[::1] chi2) noexcept:
    return Curve(x=<double*> &x[0], chi2=<double*> &chi2[0], count=x.shape[0])


def interpolate(const double[::1] x, const double[::1] chi2, const double[::1] values, double[::1] out):
    curve = curve_of(x, chi2)
    for i in range(values.shape[0]):
        out[i] = value_at(&curve, values[i])


def roots(const double[::1] x, const double[::1] chi2, const double[::1] points, const double[::1] limits):
    curve = curve_of(x, chi2)
    ends = []
    was_inside = False
    for i in range(points.shape[0]):
        inside = value_at(&curve, points[i]) <= limits[i]
        if inside and i == 0:
            ends.append(points[0])
        elif inside and not was_inside:
            ends.append(crossing(&curve, points[i], limits[i], points[i - 1], limits[i - 1]))
        elif was_inside and not inside:
            ends.append(crossing(&curve, points[i - 1], limits[i - 1], points[i], limits[i]))
        was_inside = inside
    if was_inside:
        ends.append(points[points.shape[0] - 1])
    return ends
