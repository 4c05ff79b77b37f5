"""Whether a best fit describes each of the data sets."""

from typing import NamedTuple

import numpy as np

from ..inference.goodness import judge_chi2
from .combined import Combined
from .models import cosmology_of
from .search import Best

# In log10 of a distance, and so 0.005 mag.
_DISTANCE_ERROR = 1e-3


class Verdict(NamedTuple):
    """The `chi2` of each data set, each candle's best relation, and what a result should say of them."""

    chi2: list[float]
    relations: list[dict[str, float]]
    faults: tuple[str, ...]
    cautions: tuple[str, ...]


def judge(combined: Combined, best: Best) -> Verdict:
    data, model = combined.data, combined.model
    chi2 = combined.separate_chi2(best.point, best.shape)
    faults = [] if best.converged else ["the search for the best fit did not converge"]
    cautions = []
    # Each set has a scale or an offset of its own. Only one that stands alone is known to use up the model's freedom.
    used = 1 + (len(model.names) if len(data.labels) == 1 else 0)
    tests = [(label, part, count - used) for label, part, count in zip(data.labels, chi2, data.counts, strict=False)]
    values = combined.values(best.point)
    for name, (mean, sd) in model.priors.items():
        if (pull := abs(values[name] - mean) / sd) > 3:
            cautions.append(f"the data pull the best {name} {pull:.1f}σ from its prior")
    exact = combined.curves.grid.shapes(cosmology_of(values))[0]
    if not np.all(abs(exact - best.shape)[:-2] < _DISTANCE_ERROR):
        faults.append("the best model all but stops expanding, and its distances are not accurate; narrow the bounds")
    for label, part, freedom in tests:
        if freedom > 0:
            grave, mild = judge_chi2(label, part, freedom)
            faults += grave
            cautions += mild
    relations = []
    for candles, shape in combined.curves.each(best.shape):
        relation, part = candles.best(shape)
        relations.append(relation)
        chi2.append(float(part))
        cautions += candles.cautions(shape)
    return Verdict(chi2, relations, tuple(faults), tuple(cautions))


def on_edges(combined: Combined, best: Best) -> tuple[str, ...]:
    """A caution for each parameter whose best value is a bound."""
    cautions = []
    for k in combined.free():
        low, high = combined.box[:, k]
        if min(best.point[k] - low, high - best.point[k]) < 1e-4 * (high - low):
            cautions.append(f"the best {combined.names[k]} is on the edge of its prior, [{low:g}, {high:g}]")
    return tuple(cautions)
