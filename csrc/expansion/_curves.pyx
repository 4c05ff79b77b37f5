# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""Curves on nodes, and the Gaussian process's posterior over them. Nothing here is compiled at start-up."""

import math

import numpy as np

from libc.math cimport INFINITY, M_LN2, M_LOG2E, M_LOG10E, NAN, exp, expm1, log, sqrt
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

include "../turns.pxi"
include "../vectors.pxi"
include "../rows.pxi"
include "../strips.pxi"
include "nodes.pxi"
include "mixture.pxi"
