"""The optimiser, as Python sees it. _engine.pyi describes each call, and docs/methods/profiles.md the method.

It gains nothing from the host's vector units, so it is compiled at install, and a profile compiles only its cost.
Each module beside this one declares in its .pxd what the others may use.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY

import numpy as np

from .curve cimport Curve, Stencil, crossing, locate, value_at
from .minimiser cimport minimise, new_bowl
from .problem cimport (
    CEILING,
    RAISED,
    Entry,
    Fit,
    FitList,
    Memory,
    Problem,
    beats,
    copy_fit,
    copy_values,
    forget_curvature,
    scanned_axis,
    set_up_problem,
    width_of,
)
from .ratio cimport MOCK_SLACK, Mocks, likelihood_ratio, set_up_mocks
from .search cimport MAX_MINIMA, RIVAL, Search, is_doubtful
from .tracing cimport Gap, Nodes, Trace, fit_from_nodes, nearest_node, new_nodes, solve_at, trace_profile, undercuts

include "turns.pxi"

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
        self.nodes = new_nodes(self.memory, best.fit.size, scanned)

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
        self.memory = Memory()
        self.halted = halted
        problem = &self.problem
        set_up_problem(problem, self.memory, box.shape[1], len(free))
        problem.cost.halted = &halted[0]
        problem.cost.owner = <void*> self
        problem.cost.call_python = call_python
        problem.cost.heed_signals = heed_signals
        for k in range(problem.free):
            axis = &problem.axes[k]
            axis.index = free[k]
            axis.lower_bound = box[0, axis.index]
            axis.upper_bound = box[1, axis.index]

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
            nodes=&valley.nodes,
            search=&search,
            best=best.fit,
            first=&first[0],
            hints=&hints[0, 0],
            hint_count=hints.shape[0],
            ceiling=0,
            steps=0,
            low=low,
            high=high,
        )
        scratch = self.memory.fit_list(MAX_MINIMA, problem.size)
        with nogil:
            valley.complete = trace_profile(problem, &trace, &scratch)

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
        cdef Fit* known = NULL
        if like is not None:
            known = like.fit
        with nogil:
            for row in range(params.shape[0]):
                if known:
                    copy_fit(known, fit)
                else:
                    forget_curvature(fit)
                copy_values(&params[row, 0], fit.params, fit.size)
                minimise(problem, fit, problem.free)
                copy_values(fit.params, &params[row, 0], fit.size)
                chi2[row] = fit.chi2
                converged[row] = fit.converged

    def expect_mocks(self, Valley valley, const double[::1] truth, list dips):
        mocks = &self.mocks
        set_up_mocks(mocks, &self.problem, self.memory, 1 + len(dips))
        copy_fit(valley.nearest(truth[valley.nodes.scanned]), &mocks.truth)
        copy_values(&truth[0], mocks.truth.params, self.problem.size)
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


# A cimported function is already a pointer, so & would give the address of that pointer.
LIKELIHOOD_RATIO_ADDRESS = <Py_ssize_t> <void*> likelihood_ratio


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
