# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""The megamaser likelihood in flat ΛCDM. _masers.pyi describes each call, and docs/methods/masers.md derives them."""

import numpy as np

from libc.math cimport INFINITY, NAN, fabs, isnan, sqrt
from libc.string cimport memset

include "../turns.pxi"
include "../vectors.pxi"
include "../elementary.pxi"
include "galaxy.pxi"
include "velocities.pxi"
include "mocks.pxi"
