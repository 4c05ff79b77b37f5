"""Built from csrc/masers/."""

from ...checks import Floats
from .table import Span

COST: int
"""The fitting engine's entry to χ² with each true velocity at its best, plus the scatter terms."""

def link_to(table: Floats, size: int) -> Floats:
    """What `COST` takes: room for so many parameters, and a copy of the table."""

def fit_velocities(points: Floats, table: Floats, costs: Floats, out: Floats, start: int, stop: int) -> None:
    """For the parameters in points[:, k], add the cost to costs[k], and put the true velocities in out[:, k]."""

def true_distances(points: Floats, velocities: Floats) -> Floats:
    """D_A in Mpc, and then its derivative by the velocity, at velocities[:, k] for the parameters in points[:, k]."""

def likelihood_ratios(
    h0: float,
    matter: Span,
    scatter: Span,
    table: Floats,
    velocities: Floats,
    distances: Floats,
    widths: Floats,
    out: Floats,
) -> None:
    """Δχ² of the true `h0` in each mock, or NaN where Newton's method did not settle.

    Velocities, distances and their widths are shaped (galaxies, mocks).
    """
