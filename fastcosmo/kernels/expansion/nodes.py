"""Curves held by their values on evenly spaced nodes, and read by local cubic interpolation."""

import numpy as np
from numpy.typing import NDArray

from ._curves import interpolate as interpolate

Indices = NDArray[np.int64]
