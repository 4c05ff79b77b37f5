# Memory that can be had without the GIL. A repeat would hold that longer for its hundred arrays than for all else.

cdef int out_of_memory() except -1 with gil:
    raise MemoryError


@cython.final
cdef class Room:
    """Hands out arrays that start on a cache line, and frees them together. One thread uses it at a time."""

    cdef void *last  # Each block starts with the address of the one before.

    cdef double *take(self, Py_ssize_t size) except NULL nogil:
        cdef void **block = <void **> malloc((size + 16) * sizeof(double))
        if not block:
            out_of_memory()
        block[0] = self.last
        self.last = block
        return <double *> ((<size_t> (block + 1) + 63) // 64 * 64)

    cdef double *zeros(self, Py_ssize_t size) except NULL nogil:
        cdef double *array = self.take(size)
        fill(array, 0, size)
        return array

    cdef void clear(self) noexcept nogil:
        cdef void *block
        while self.last:
            block = self.last
            self.last = (<void **> block)[0]
            free(block)

    def __dealloc__(self):
        self.clear()


cdef array_of(const double *values, shape):
    """A copy for Python."""
    array = np.empty(shape)
    cdef double[::1] flat = array.ravel()
    memcpy(&flat[0], values, flat.shape[0] * sizeof(double))
    return array
