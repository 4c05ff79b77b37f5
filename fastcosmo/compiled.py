"""What your own Numba code may call. docs/distances.md describes it."""

from .kernels.candles.averaged import quasar_log_likelihood
from .kernels.distances.distance_table import (
    DistanceTable,
    angular_diameter_distance,
    comoving_distance,
    distance_table,
    luminosity_distance,
    model_reaches,
    transverse_comoving_distance,
)

__all__ = [
    "DistanceTable",
    "angular_diameter_distance",
    "comoving_distance",
    "distance_table",
    "luminosity_distance",
    "model_reaches",
    "quasar_log_likelihood",
    "transverse_comoving_distance",
]
