# cython: language_level=3, auto_pickle=False
"""Threads that take turns to run Python, each while the others are in kernels.

Left to the GIL, they would swap at every NumPy call, and each swap puts one to sleep for longer than the call takes.
Here a thread keeps its turn until it enters a kernel, and the next is awake to take it. A turn guards nothing, since
the GIL still does that. So a thread that has waited long enough just goes ahead.
"""

cimport cython
from cpython.pystate cimport PyThreadState
from cpython.pythread cimport (
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_release_lock,
    PyThread_type_lock,
)

cdef extern from "Python.h" nogil:
    PyThreadState *PyEval_SaveThread()
    void PyEval_RestoreThread(PyThreadState *)
    ctypedef struct Py_tss_t
    Py_tss_t *PyThread_tss_alloc()
    int PyThread_tss_create(Py_tss_t *)
    void *PyThread_tss_get(Py_tss_t *)
    int PyThread_tss_set(Py_tss_t *, void *)

cdef extern from * nogil:
    """
    #ifdef _WIN32
    __declspec(dllimport) int __stdcall SwitchToThread(void);
    #define sched_yield SwitchToThread
    #else
    #include <sched.h>
    #endif
    """
    int sched_yield()

cdef enum:
    LOOKS = 2500  # A millisecond or two.

# For each thread, the line that it stands in.
cdef Py_tss_t *OWN_LINE = PyThread_tss_alloc()
if not OWN_LINE or PyThread_tss_create(OWN_LINE):
    raise MemoryError


cdef struct Line:
    # Only the thread at the `front` watches for its turn. Those behind it sleep.
    PyThread_type_lock front
    volatile int is_taken


@cython.final
cdef class Turns:
    """Those of the threads that are within `with` this."""

    cdef Line line

    def __cinit__(self):
        self.line.front = PyThread_allocate_lock()
        if not self.line.front:
            raise MemoryError

    def __dealloc__(self):
        if self.line.front:
            PyThread_free_lock(self.line.front)

    def __enter__(self):
        cdef PyThreadState *state = PyEval_SaveThread()
        PyThread_tss_set(OWN_LINE, &self.line)
        leave_kernel(state)

    def __exit__(self, *raised):
        leave_line()
        self.line.is_taken = False


def leave_line():
    PyThread_tss_set(OWN_LINE, NULL)


cdef PyThreadState *enter_kernel() noexcept nogil:
    cdef PyThreadState *state = PyEval_SaveThread()
    cdef Line *line = <Line *> PyThread_tss_get(OWN_LINE)
    if line:
        line.is_taken = False
    return state


cdef void leave_kernel(PyThreadState *state) noexcept nogil:
    cdef Line *line = <Line *> PyThread_tss_get(OWN_LINE)
    cdef int looks = 0
    if line:
        PyThread_acquire_lock(line.front, WAIT_LOCK)
        while line.is_taken and looks < LOOKS:
            sched_yield()  # The thread whose turn it is may need this very core.
            looks += 1
        line.is_taken = True
        PyThread_release_lock(line.front)
    PyEval_RestoreThread(state)


ENTER_KERNEL = <size_t> &enter_kernel
LEAVE_KERNEL = <size_t> &leave_kernel
