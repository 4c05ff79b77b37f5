"""Whether a best fit describes each of the data sets."""

from typing import NamedTuple

import numpy as np

from ..checks import Floats
from ..inference.goodness import judge_chi2
from .accuracy import check_distances
from .combined import Combined
from .discord import tensions
from .search import Best

ON_CONSTRAINT = "the best fit is on the edge of its constraint"
_CHECKED = 7
_TOLERATED = 0.025  # Less than this share lies beyond a 95% interval.


class Verdict(NamedTuple):
    """The `chi2` of each data set, each candle's best relation, and what a result should say of them."""

    chi2: list[float]
    relations: list[dict[str, float]]
    faults: tuple[str, ...]
    cautions: tuple[str, ...]


def judge(combined: Combined, best: Best, typical: Floats | None = None) -> Verdict:
    """`typical` are other points, at which the distances are checked too."""
    theory = combined.theory
    chi2 = combined.separate_chi2(best.point, best.shape)
    faults = [] if best.converged else ["the search for the best fit did not converge"]
    cautions = []
    values = combined.values(best.point)
    for name, (mean, sd) in theory.priors.items():
        if (pull := abs(values[name] - mean) / sd) > 3:
            cautions.append(f"the data pull the best {name} {pull:.1f}σ from its prior")
    if not combined.is_plain:
        faults += check_distances(
            combined, best, None if typical is None else typical[:: max(len(typical) // _CHECKED, 1)]
        )
        faults += early_faults(combined, best.point[None]) or early_faults(combined, typical)
        cautions += combined.integrator.cautions
    cautions += tensions(combined, best)
    grave, mild = _misfits(combined, chi2)
    faults += [*combined.data.faults, *grave]
    cautions += mild
    relations = []
    for candles, shape in combined.curves.each(best.shape):
        relation, part = candles.best(shape)
        relations.append(relation)
        chi2.append(float(part))
        cautions += candles.cautions(shape)
    return Verdict(chi2, relations, tuple(faults), tuple(cautions))


def _misfits(combined: Combined, chi2: list[float]) -> tuple[list[str], list[str]]:
    """The faults and the cautions that each set's χ² gives."""
    data = combined.data
    faults: list[str] = []
    cautions: list[str] = []
    # Each set has a scale or an offset of its own. Only one that stands alone is known to use up the model's freedom.
    used = 1 + (len(combined.theory.names) if len(data.labels) == 1 else 0)
    for k, (label, part, count) in enumerate(zip(data.labels, chi2, data.counts, strict=False)):
        is_prior = k >= len(data.probes) + len(data.masers)
        if not is_prior or part > count:  # A fit may well meet every row of a prior.
            grave, mild = judge_chi2(label, part, count if is_prior else count - used)
            faults += grave
            cautions += mild
    return faults, cautions


def early_faults(combined: Combined, points: Floats | None) -> list[str]:
    """Why r_d and θ* cannot be trusted at more than a few of these points."""
    if not combined.theory.has_radiation or points is None or not len(points):
        return []
    return combined.integrator.early_faults(combined.evaluate(combined.tables(None), points).values, _TOLERATED)


def on_edges(combined: Combined, best: Best) -> tuple[str, ...]:
    """A caution for each parameter whose best value is a bound, and for a best fit that a constraint holds back."""
    cautions = []
    for k in combined.free():
        low, high = combined.box[:, k]
        if min(best.point[k] - low, high - best.point[k]) < 1e-4 * (high - low):
            cautions.append(f"the best {combined.names[k]} is on the edge of its prior, [{low:g}, {high:g}]")
    if combined.theory.constraints:
        steps = 1e-4 * np.diag(np.diff(combined.box, axis=0)[0])
        near = np.clip(best.point + np.vstack([steps, -steps]), *combined.box)
        values = combined.evaluate(combined.tables(None), near).values
        if not combined.integrator.allows(values).all():
            cautions.append(ON_CONSTRAINT)
    return tuple(cautions)
