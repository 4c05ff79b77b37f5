# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
# cython: auto_pickle=False
"""The inner loops of the pooled calibration. As Numba kernels they took half of its first run to compile."""

import numpy as np

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, M_LN2, M_PI, NAN
from libc.math cimport asinh, ceil, cos, expm1, fabs, floor, hypot, isnan, log, sqrt
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

include "../turns.pxi"
include "../vectors.pxi"
include "../rows.pxi"
include "tiles.pxi"
include "room.pxi"
include "sums.pxi"
include "representatives.pxi"
include "cholesky.pxi"
include "regression.pxi"
include "axes.pxi"
include "lattice.pxi"
include "integration.pxi"
include "sampling.pxi"
include "resampling.pxi"
