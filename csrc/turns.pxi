# In a module that includes this, every release of the GIL also passes on the thread's turn: see _turns.pyx.

from fastcosmo.kernels._turns import ENTER_KERNEL, LEAVE_KERNEL

cdef extern from *:
    """
    static size_t enter_kernel, leave_kernel;
    #define PyEval_SaveThread() (enter_kernel ? (PyThreadState *(*)(void)) enter_kernel : PyEval_SaveThread)()
    #define PyEval_RestoreThread(s) (leave_kernel ? (void (*)(PyThreadState *)) leave_kernel : PyEval_RestoreThread)(s)
    """
    size_t enter_kernel, leave_kernel

enter_kernel = ENTER_KERNEL
leave_kernel = LEAVE_KERNEL
