"""Numba loops: arrays in, arrays out. Kernels trust their arguments; the public functions validate them."""
