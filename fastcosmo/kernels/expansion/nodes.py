"""The type in which the kernels take the numbers of nodes, rows and draws."""

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]
