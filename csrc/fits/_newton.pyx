# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True, infer_types=True
# cython: initializedcheck=False, auto_pickle=False
"""Newton's step for many least-squares fits, and the choice of their starts. kernels/fits/newton.py has the tables."""

import numpy as np

cimport cython
from libc.math cimport INFINITY, NAN, fabs, isnan
from libc.stdint cimport int64_t
from libc.string cimport memcpy

include "../turns.pxi"
include "../vectors.pxi"
include "steps.pxi"
include "descent.pxi"
include "starts.pxi"
