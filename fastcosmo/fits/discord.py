"""Whether the data sets of a fit agree, so that its result is more than their average."""

import numpy as np

from ..inference.goodness import chi2_tail
from ..kernels.fits.chi2 import NO_GALAXIES, Tables
from ..probes.labels import phrase
from ..probes.nodal import NodeLikelihood
from .combined import Combined
from .linear import OF_THEORY
from .minimiser import minimise
from .search import Best

_LEVEL = 0.0027  # 3σ


def tensions(combined: Combined, best: Best) -> list[str]:
    """A note on the sets that each fit much better apart from the others.

    The gain has at most as many degrees of freedom as there are parameters, and fits from the joint best can only
    understate it. So this errs towards silence.
    """
    data = combined.data
    masers = range(len(data.probes), len(data.probes) + len(data.masers))
    candles = range(len(data.labels) - len(data.candles), len(data.labels))
    alone = [[k] for k in range(len(data.labels)) if k not in masers and k not in candles]
    groups = alone + [list(each) for each in (masers, candles) if each]
    found = {}
    for group in groups[: len(groups) if len(groups) > 2 else len(groups) - 1]:
        others = [k for k in range(len(data.labels)) if k not in group]
        gain = best.chi2 - _least_chi2(combined, best, group) - _least_chi2(combined, best, others)
        rows = (sum(data.counts[k] or len(combined.names) for k in side) for side in (group, others))
        if chi2_tail(gain, min(len(combined.names), *rows)) < _LEVEL:
            found[phrase(data.labels[k] for k in group)] = gain, phrase(data.labels[k] for k in others)
    if not found:
        return []
    gain, rest = max(found.values())
    named = phrase(found) if len(found) > 1 else f"{next(iter(found))} and the {rest}"
    return [
        f"the {named} are in tension (Δχ² = {gain:.1f} when fitted apart), so this is an average of data that disagree"
    ]


def _least_chi2(combined: Combined, best: Best, sets: list[int]) -> float:
    return float(minimise(combined, _only(combined, best, sets), best.point[None], combined.free()).chi2[0])


def _only(combined: Combined, best: Best, sets: list[int]) -> Tables:
    """The tables of some data sets, by their places among the labels. The masers go together, as do the candles."""
    data = combined.data
    grid = combined.curves.grid
    terms = [NodeLikelihood.of(each, grid) for k, each in enumerate(data.probes) if each.is_linear and k in sets]
    if data.candles and len(data.labels) - 1 in sets and best.quadratic is not None:
        terms.append(best.quadratic - combined.curves.without_candles())
    tables = combined.tables(sum(terms[1:], terms[0]) if terms else None)
    owners = [k for k, each in enumerate(data.probes) if not each.is_linear for _ in each.data]
    scaled, linear = tables.scaled, tables.linear
    if owners:
        kept = np.isin(owners, sets)
        scaled = scaled._replace(design=scaled.design * kept[:, None], data=scaled.data * kept)
    kept = np.isin(combined.linear.owners, [*sets, OF_THEORY])
    linear = linear._replace(
        by_value=linear.by_value[kept], by_node=linear.by_node[kept], data=linear.data[:, kept].copy()
    )
    galaxies = tables.galaxies if len(data.probes) in sets else NO_GALAXIES
    return tables._replace(scaled=scaled, linear=linear, galaxies=galaxies)
