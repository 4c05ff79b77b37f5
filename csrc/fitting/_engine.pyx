# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
# cython: cdivision=True, infer_types=True, auto_pickle=False
"""The profile engine, as Python sees it. _engine.pyi describes each call, and docs/profiles.md the method.

It gains nothing from the host's vector units, so it is compiled at install, and a profile compiles only its cost.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals

import numpy as np

# Each file builds on those before it.
include "problem.pxi"
include "memory.pxi"
include "derivatives.pxi"
include "newton.pxi"
include "minimise.pxi"
include "quick.pxi"
include "minima.pxi"
include "restarts.pxi"
include "flat.pxi"
include "best.pxi"
include "curve.pxi"
include "sweeps.pxi"
include "trace.pxi"
include "grid.pxi"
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
    cdef readonly object flat
    cdef readonly bint doubtful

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
    cdef FitList found
    cdef readonly Minimum best
    cdef readonly bint complete
    cdef readonly double ceiling

    def __cinit__(self, Minimum best, int scanned):
        self.best = best
        self.memory = Memory()
        curve = Curve(x=self.memory.doubles(MAX_NODES), chi2=self.memory.doubles(MAX_NODES), count=0)
        fits = <Fit*> self.memory.take(MAX_NODES * sizeof(Fit))
        room = self.memory.doubles(MAX_NODES * room_for_fit(best.fit.size))
        self.nodes = Nodes(fits=fits, curve=curve, room=room, capacity=MAX_NODES, scanned=scanned)

    @property
    def x(self):
        return as_array(self.nodes.curve.x, self.nodes.curve.count)

    @property
    def chi2(self):
        return as_array(self.nodes.curve.chi2, self.nodes.curve.count)

    @property
    def converged(self):
        array = np.empty(self.nodes.curve.count, dtype=bool)
        cdef unsigned char[::1] view = array
        for node in range(self.nodes.curve.count):
            view[node] = self.nodes.fits[node].converged
        return array

    @property
    def minima(self):
        size = self.best.fit.size
        rows = []
        for j in range(self.found.count):
            if self.found.fits[j].chi2 < self.best.fit.chi2 + RIVAL:
                rows.append(as_array(self.found.fits[j].params, size))
        return np.reshape(rows, (-1, size))

    cdef Fit* nearest(self, double value) noexcept nogil:
        return &self.nodes.fits[nearest_node(&self.nodes.curve, Stencil(first=0, stop=0), value)]


cdef double call_python(void* fitter) noexcept with gil:
    return (<Fitter> fitter).python_cost()


cdef void heed_signals(void* fitter) noexcept with gil:
    try:
        PyErr_CheckSignals()
    except BaseException as error:
        (<Fitter> fitter).halt(error)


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
        problem.cost.owner = <void*> self
        problem.cost.heeded = time(NULL)
        problem.size = box.shape[1]
        problem.free = len(free)
        problem.bar = INFINITY
        problem.cost.raised_at = memory.doubles(problem.size)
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

    @property
    def entry(self):
        return <Py_ssize_t> self.problem.cost.entry

    cdef void halt(self, error) noexcept:
        self.halted[0] = True
        self.error = error

    cdef double python_cost(self) noexcept:
        try:
            return float(self.function(self.link.copy()))
        except BaseException as error:
            if not isinstance(error, Exception):
                self.halt(error)
            elif self.error is None:
                self.error = error
            return RAISED

    @property
    def raised_at(self):
        cost = &self.problem.cost
        return as_array(cost.raised_at, self.problem.size) if cost.raised else None

    def trace(
        self,
        const double[::1] start,
        const double[::1] first,
        const double[:, ::1] hints,
        int restarts,
        double low,
        double high,
    ):
        problem = &self.problem
        best = Minimum(problem.size)
        valley = Valley(best, scanned_axis(problem).index)
        cdef Search search
        search.start = &start[0]
        search.restarts = restarts
        search.found = valley.memory.fit_list(MAX_MINIMA, problem.size)
        search.best = best.fit
        search.random = 1
        search.widening = self.memory.doubles(problem.free)
        trace = Trace(
            nodes=&valley.nodes, search=&search, best=best.fit, first=&first[0], ceiling=0, steps=0, low=low, high=high
        )
        scratch = self.memory.fit_list(MAX_MINIMA, problem.size)
        with nogil:
            valley.complete = trace_profile(problem, &trace, hints, &scratch)

        valley.ceiling = trace.ceiling
        valley.found = search.found
        best.flat = search.flat if search.flat >= 0 else None
        best.doubtful = is_doubtful(problem, &search)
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
        if not valley.best.fit.converged:  # Nor will these fits, so they are given up early.
            self.problem.bar = -INFINITY
        missed = []
        gap = Gap(above=0, bowl=new_bowl(self.memory, self.problem.free - 1), predictable=False)
        with nogil:
            for point in range(grid.shape[0]):
                if not fit_from_nodes(&self.problem, &valley.nodes, floor, grid[point], fit, &gap):
                    solve_at(&self.problem, &valley.nodes, floor, grid[point], fit)
                copy_values(fit.params, &params[point, 0], fit.size)
                chi2[point] = fit.chi2
                converged[point] = fit.converged
                if undercuts(&valley.nodes, fit, floor, valley.ceiling):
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
        problem.slack = MOCK_SLACK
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
        scratch = self.memory.fit_list(4, size).fits
        mocks.truth = scratch[0]
        mocks.held = scratch[1]
        mocks.freed = scratch[2]
        mocks.typical = scratch[3]
        forget_shape(&mocks.typical)
        mocks.held_bowl = new_bowl(self.memory, self.problem.free - 1)
        mocks.free_bowl = new_bowl(self.memory, self.problem.free)
        # With fewer parameters a full fit is as cheap, and ties between discrete mocks need its precision.
        mocks.quick = self.problem.free > 2 and not dips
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
