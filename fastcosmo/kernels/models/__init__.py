"""The kernels of a cosmological model: its function behind an address, and its distances."""
