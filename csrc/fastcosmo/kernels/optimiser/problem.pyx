"""What the optimiser works on, and the memory for it. A cost is −2 ln L, and is called χ² here for short."""

cimport cython
from cpython.bytearray cimport PyByteArray_AsString, PyByteArray_FromStringAndSize
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, sqrt
from libc.string cimport memcpy, memset
from libc.time cimport time

# Costs that differ by less than this are the same minimum.
SAME = 1e-6
# How far above the best fit a profile is followed. It is 5.5σ.
CEILING = 30.25
# What an entry returns for an exception, which cannot cross a C call.
RAISED = -DBL_MAX


cdef void copy_curvature(Fit* source, Fit* destination) noexcept nogil:
    size = source.size
    memcpy(destination.steps, source.steps, size * sizeof(double))
    memcpy(destination.hessian[0], source.hessian[0], size * size * sizeof(double))


cdef void copy_fit(Fit* source, Fit* destination) noexcept nogil:
    copy_values(source.params, destination.params, source.size)
    copy_curvature(source, destination)
    destination.chi2 = source.chi2
    destination.converged = source.converged
    destination.polished = source.polished


cdef void forget_curvature(Fit* fit) noexcept nogil:
    """Drop the steps and the Hessian, which would mislead far from where they were measured."""
    memset(fit.steps, 0, fit.size * sizeof(double))
    memset(fit.hessian[0], 0, fit.size * fit.size * sizeof(double))


cdef double width_of(Fit* fit, int i) noexcept nogil:
    """Roughly how far parameter i moves, with the others held, to raise the cost by 1."""
    curvature = fit.hessian[i][i]
    widest = 300 * fit.steps[i]
    return min(widest, sqrt(2 / curvature)) if curvature > 0 else widest


cdef void settle_fit(Fit* fit, int size, double* room) noexcept nogil:
    fit.size = size
    fit.params = room
    fit.steps = fit.params + size
    fit.hessian = <double**> (fit.steps + size)
    values = fit.steps + 2 * size
    for row in range(size):
        fit.hessian[row] = values + row * size


@cython.final
cdef class Memory:
    """It is all taken before the work begins, and freed with its owner."""

    def __cinit__(self):
        self.blocks = []

    cdef void* take(self, Py_ssize_t size) except NULL:
        block = PyByteArray_FromStringAndSize(NULL, size + 1)
        self.blocks.append(block)
        return PyByteArray_AsString(block)

    cdef double* doubles(self, Py_ssize_t count) except NULL:
        return <double*> self.take(count * sizeof(double))

    cdef double** matrix(self, Py_ssize_t rows, Py_ssize_t columns) except NULL:
        """Its rows follow each other in memory."""
        matrix = <double**> self.take(rows * sizeof(double*))
        values = self.doubles(rows * columns)
        for row in range(rows):
            matrix[row] = values + row * columns
        return matrix

    cdef FitList fit_list(self, Py_ssize_t capacity, int size) except *:
        fits = <Fit*> self.take(capacity * sizeof(Fit))
        room = self.doubles(capacity * room_for_fit(size))
        for j in range(capacity):
            settle_fit(&fits[j], size, room + j * room_for_fit(size))
        return FitList(fits=fits, count=0, capacity=capacity)


cdef void set_up_problem(Problem* problem, Memory memory, int size, int free) except *:
    """Make room for `size` parameters, of which `free` are fitted. The caller fills in the cost and the axes."""
    problem.size = size
    problem.free = free
    problem.bar = INFINITY
    problem.cost.heeded = time(NULL)
    problem.cost.raised_at = memory.doubles(size)
    problem.axes = <Axis*> memory.take(free * sizeof(Axis))
    problem.movers = <Axis**> memory.take(free * sizeof(Axis*))
    problem.factor = memory.matrix(free, free)
    problem.vector = memory.doubles(free)
    scratch = memory.fit_list(5, size).fits
    problem.guess = scratch[0]
    problem.retry = scratch[1]
    problem.carried = scratch[2]
    problem.point = scratch[3]
    problem.dip = scratch[4]
