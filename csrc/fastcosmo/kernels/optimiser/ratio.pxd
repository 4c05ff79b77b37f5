# What other modules may use of ratio.pyx.

from .minimiser cimport Bowl
from .problem cimport Fit, FitList, Memory, Problem

cdef double MOCK_SLACK


cdef struct Mocks:
    Problem* problem
    Fit truth
    FitList minima  # At the dips of the real data's profile, the best first.
    # The mock's fits with the scanned parameter held, and free.
    Fit held
    Fit freed
    Fit typical  # The mean of the first mocks' steps and Hessians.
    Bowl held_bowl
    Bowl free_bowl
    bint quick
    long long fitted
    long long missed  # By the quick fits.


cdef void set_up_mocks(Mocks* mocks, Problem* problem, Memory memory, int minima) except *
cdef double likelihood_ratio(Mocks* mocks) noexcept nogil
