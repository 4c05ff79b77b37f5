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
from cpython.ref cimport Py_DECREF, Py_INCREF
from libc.math cimport fabs

cdef extern from "<time.h>":
    struct timespec:
        long tv_sec, tv_nsec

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
    #define read_clock(now) timespec_get(now, TIME_UTC)
    #else
    #include <sched.h>
    #define read_clock(now) clock_gettime(CLOCK_MONOTONIC, now)
    #endif
    """
    int sched_yield()
    void read_clock(timespec *)

cdef double PATIENCE = 1.5e-3  # In seconds.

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
        Py_INCREF(self)  # Ctrl-C can skip an exit, and the thread then goes on pointing at this line.
        cdef PyThreadState *state = PyEval_SaveThread()
        PyThread_tss_set(OWN_LINE, &self.line)
        leave_kernel(state)

    def __exit__(self, *raised):
        leave_line()
        self.line.is_taken = False
        Py_DECREF(self)


def leave_line():
    PyThread_tss_set(OWN_LINE, NULL)


cdef PyThreadState *enter_kernel() noexcept nogil:
    cdef PyThreadState *state = PyEval_SaveThread()
    cdef Line *line = <Line *> PyThread_tss_get(OWN_LINE)
    if line:
        line.is_taken = False
    return state


cdef double seconds() noexcept nogil:
    cdef timespec now
    read_clock(&now)
    return now.tv_sec + 1e-9 * now.tv_nsec


cdef void leave_kernel(PyThreadState *state) noexcept nogil:
    cdef Line *line = <Line *> PyThread_tss_get(OWN_LINE)
    cdef double since
    if line:
        PyThread_acquire_lock(line.front, WAIT_LOCK)
        since = seconds()
        while line.is_taken and fabs(seconds() - since) < PATIENCE:
            sched_yield()  # The thread whose turn it is may need this very core.
        line.is_taken = True
        PyThread_release_lock(line.front)
    PyEval_RestoreThread(state)


ENTER_KERNEL = <size_t> &enter_kernel
LEAVE_KERNEL = <size_t> &leave_kernel
