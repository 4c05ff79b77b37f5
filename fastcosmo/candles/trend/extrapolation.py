"""What a trend in redshift does to a Hubble diagram: how far its line is carried on, and the errors that it adds."""

import numpy as np

from ...checks import Floats
from ...models.nodes import Grid
from ..distances.calibration_error import Anchor
from ..distances.on_nodes import NodeSums, distance_sums
from ..distances.other_samples import Applied
from ..relation.design import Design, Linearised
from .departure import curved_modes

# Beyond the calibrators none of β_z is used below the first of these significances, and all of it above the second.
_DOUBTFUL, _CERTAIN = 2.0, 4.0
_NEGLIGIBLE = 0.01  # A mode that changes the χ² of all the candles by less is not worth its column.


def doubtful_shift(anchor: Anchor, calibrating_z: Floats, z: Floats, jacobian: Floats) -> Floats:
    """What to add to each distance so that only a significant β_z is extrapolated.

    Among the calibrators' redshifts the line is measured. Beyond them, its noise would become a trend of the diagram.
    """
    slope, error = anchor.estimate("beta_z")
    unused = np.interp(abs(slope) / error, (_DOUBTFUL, _CERTAIN), (1.0, 0.0))
    k = anchor.relation.linear.index("beta_z")
    change = -unused * slope * anchor.noise_covariance[k] / anchor.noise_covariance[k, k]  # The rest follow β_z.
    beyond = (z < calibrating_z.min()) | (z > calibrating_z.max())
    return beyond * np.einsum("k,kn->n", change, jacobian)


def departure_errors(anchor: Anchor, own: Design, applied: Applied, linear: Linearised, hidden: float) -> Floats:
    """[mode, candle]: each mode of the trend's departure, less what the fit of the relation has taken up of it.

    `own` is the calibrators' design, and `linear` that of the `applied` candles. The residuals of both set the size.
    """
    calibrating_z = own.measurements.z
    z = applied.candles.z
    every_z = np.append(calibrating_z, z)
    grid = Grid(float(every_z.max()))
    inside = distance_sums(grid, calibrating_z, own.linearise(anchor.pivoted))
    others = distance_sums(grid, z, linear, ~applied.calibrated)
    sums = NodeSums(*map(np.add, inside, others))
    modes = curved_modes(grid, every_z, sums, anchor.relation, anchor.pivoted, hidden)
    chi2 = np.einsum("mj,mj->m", modes @ sums.nodes, modes)
    modes = modes[chi2 >= min(_NEGLIGIBLE, chi2.max())]
    taken_up = modes @ inside.mixed[1:].T @ anchor.noise_covariance
    return grid.evaluate(modes, z, np.zeros(len(z))) - np.einsum("mk,kn->mn", taken_up, linear.terms / linear.lever)
