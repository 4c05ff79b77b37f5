"""The thresholds below which a survey would have given only an upper limit, which its mocks need.

An upper limit shows its object's threshold. A detection shows only that its threshold lay below y. So the thresholds'
distribution is estimated by Kaplan and Meier's product, and a detection is given one from the part that lies below
it: the conditional bootstrap. Depth changes with redshift, so each stratum of redshift has its own distribution.
"""

import numpy as np

from ...checks import Floats
from .latent import Measurements


def draw_thresholds(data: Measurements, count: int, rng: np.random.Generator) -> Floats:
    """[mock, candle]: how far each threshold is above the recorded y. That is 0 for a limit, and may be −inf."""
    heights = np.zeros((count, len(data.z)))
    for rows in data.strata():
        rows = rows[np.lexsort((~data.upper_limit[rows], data.headroom[rows]))]
        is_limit = data.upper_limit[rows]
        # The first level stands for thresholds below all that the stratum shows.
        levels = np.append(-np.inf, data.headroom[rows])
        passed_over = 1 - is_limit / np.arange(1, len(levels))
        at_or_below = np.append(np.cumprod(passed_over[::-1])[::-1], 1.0)
        detected = 1 + np.flatnonzero(~is_limit)
        chances = at_or_below[detected] * (1 - rng.random((count, len(detected))))
        heights[:, rows[~is_limit]] = levels[np.searchsorted(at_or_below, chances)] - levels[detected]
    return heights
