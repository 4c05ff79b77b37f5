# Memory for the structures of problem.pxi. It is all taken before the work begins, and freed with its owner.

from cpython.bytearray cimport PyByteArray_AS_STRING, PyByteArray_FromStringAndSize
from libc.string cimport memcpy, memset


cdef inline Py_ssize_t room_for_fit(int size) noexcept nogil:
    """In doubles: for the parameters, the steps, the Hessian, and the pointers to its rows."""
    return size * (size + 3)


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
    cdef list blocks

    def __cinit__(self):
        self.blocks = []

    cdef void* take(self, Py_ssize_t size) except NULL:
        block = PyByteArray_FromStringAndSize(NULL, size + 1)
        self.blocks.append(block)
        return PyByteArray_AS_STRING(block)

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
