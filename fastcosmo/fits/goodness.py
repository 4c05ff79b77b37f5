"""Whether a best fit describes each of the data sets."""

from typing import NamedTuple

from ..inference.goodness import judge_chi2
from .combined import Combined
from .search import Best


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
    if model.priors:
        point = dict(zip(combined.names, best.point.tolist(), strict=True))
        pulls = [(point[name] - mean) / sd for name, (mean, sd) in model.priors.items() if name in point]
        cautions += [f"the data pull the best fit {abs(pull):.1f}σ from a prior" for pull in pulls if abs(pull) > 3]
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
    for k in combined.free():
        low, high = combined.box[:, k]
        if min(best.point[k] - low, high - best.point[k]) < 1e-4 * (high - low):
            cautions.append(f"the best {combined.names[k]} is on the edge of its prior, [{low:g}, {high:g}]")
    return Verdict(chi2, relations, tuple(faults), tuple(cautions))
