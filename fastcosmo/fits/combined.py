"""One likelihood of a model for all the data, in the form that the kernel and the fitting engine take."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..checks import Floats
from ..errors import InputError
from ..expansion.likelihood import NodeLikelihood
from ..inference.objective import Objective
from ..inference.parameters import Parameters
from ..kernels.fits import chi2 as kernels
from ..kernels.fits.chi2 import VALUES, Galaxies, Layout, Priors, Quadratic, Scaled, Tables
from ..kernels.pool import run_chunks
from ..masers.hosts import Hosts, hosts_of
from ..probes.nodes import NODES, Curves
from .curves import CurveTerms
from .given import Data
from .models import SCALES, STANDARD, CosmologicalModel

_SECONDS = 8e-7


class Evaluated(NamedTuple):
    """chi2[point], values[point, VALUES], and if asked for, shapes[point, node] and Scaled's whitened[point, row]."""

    chi2: Floats
    values: Floats
    shapes: Floats
    whitened: Floats

    def columns(self, names: Sequence[str]) -> Floats:
        """The values[point, name], with every scale in its own units."""
        return self.values[:, [VALUES.index(name) for name in names]]


def fixed_scales(data: Data, model: CosmologicalModel, scanned: Collection[str] = ()) -> tuple[str, ...]:
    """Those of SCALES that the data and the priors fix. Any other that is named is refused."""
    measured = {each.scale for each in data.probes} | ({"H0"} if data.masers else set())
    if unknown := measured - {"", "h_rd", "H0"}:
        raise InputError(f"a fit knows the scales h_rd and H0, and a probe has the scale {unknown.pop()}")
    if "h_rd" in measured and {"H0", "r_d"} & {*measured, *model.priors}:
        return SCALES
    fixed = tuple(name for name in SCALES if name in measured)
    for name in {*model.priors, *model.bounds, *scanned} & {*SCALES} - {*fixed}:
        needs = {
            "h_rd": "BAO",
            "H0": "masers, chronometers, or BAO with a prior on r_d",
            "r_d": "BAO with masers, chronometers or a prior on H0",
        }
        raise InputError(f"the {data.label} say nothing of {name}; that takes {needs[name]}")
    return fixed


class Combined:
    """The χ² of a model in its parameters `names`: those of the expansion, and then the scales.

    A scale that only its own rows measure is `loose`. Its parameter is the ratio to its best value for each curve, so
    a fit can leave it at 1, and a sampler finds it independent of the rest. A profile, which has `scanned`
    parameters, has no loose ones. Where the data fix all three scales, h_rd or r_d is `derived` from the other two.
    The box holds neither kind to its range, so they are `unboxed`. Candles enter as the quadratic that `curves` has at
    the time.
    """

    def __init__(self, data: Data, model: CosmologicalModel, scanned: Collection[str] = ()) -> None:
        self.data, self.model, self.curves = data, model, CurveTerms(data)
        self.scales = fixed_scales(data, model, scanned)
        named = model.restricted
        by_r_d = "r_d" in scanned or ("r_d" in named and "h_rd" not in scanned)
        self.names = model.names + tuple(name for name in self.scales if name != ("h_rd" if by_r_d else "r_d"))
        for name in ({*scanned, *filter(model.narrows, SCALES)} & {*SCALES}) - {*self.names}:
            raise InputError(f"only one of h_rd and r_d can be scanned or bounded, so {name} cannot")
        powers = {(each.scale, each.scale_power) for each in data.probes}
        tied = named | {scale for scale, power in powers if (scale, -power) in powers}
        if data.masers:
            tied.add("H0")
        self._powers = {} if by_r_d or scanned else {scale: power for scale, power in powers if scale not in tied}
        self.loose = tuple(name for name in self.names if name in self._powers)
        self.derived = tuple(name for name in self.scales if name not in self.names)
        self.unboxed = self.loose + self.derived
        self.ranges = np.array([model.range(name) for name in self.names]).T.copy()
        self.is_loose = np.array([name in self.loose for name in self.names])
        self.box = np.where(self.is_loose, 1.0, self.ranges)
        guess = [model.priors[name][0] if name in model.priors else STANDARD[name] for name in self.names]
        self.start = np.clip(guess, *self.box)

    def free(self, held: Collection[str] = ()) -> list[int]:
        """The parameters that a fit has to move."""
        return [k for k, name in enumerate(self.names) if name not in self.loose and name not in held]

    def tables(self, quadratic: NodeLikelihood | None) -> Tables:
        """The kernel's arrays, with this likelihood for the supernovae and candles."""
        if quadratic is None:
            return self._tables
        arrays = Quadratic(quadratic.fisher, quadratic.score[None], np.array([quadratic.constant]))
        return self._tables._replace(quadratic=arrays)

    def objective(self, tables: Tables, start: Floats | None = None) -> Objective:
        """For the fitting engine. If the tables hold several data sets, a last parameter says which."""
        names, box, start = self.names, self.box, self.start if start is None else start
        if (count := len(tables.priors.means)) > 1:
            names, box, start = (*names, "data_set"), np.column_stack([box, [0, count]]), np.append(start, 0)
            tables = tables._replace(layout=self._layout(names))
        parameters = Parameters(names, start.copy(), box.copy())
        return Objective(kernels.cost, tables, parameters, kernels.entry, kernels.TABLES_TYPE, _SECONDS)

    def evaluate(self, tables: Tables, points: Floats, *, curves: bool = False) -> Evaluated:
        """At points[n, names], whatever the bounds. χ² is inf for a model that has no distances."""
        points, count = np.array(points, order="C"), len(points)
        out = Evaluated(
            chi2=np.empty(count),
            values=np.empty((count, len(VALUES))),
            shapes=np.empty((count, NODES if curves else 0)),
            whitened=np.empty((count, len(tables.scaled.design) if curves else 0)),
        )

        def task(start: int, stop: int) -> None:
            kernels.evaluate(points[start:stop], tables, *(each[start:stop] for each in out))

        run_chunks(task, count, _SECONDS)
        return out

    def log_scale_prior(self, at: Evaluated) -> Floats:
        """ln of the prior's density in the parameters, beyond their own ranges and the Gaussians that χ² holds."""
        log_density = np.zeros(len(at.chi2))
        for name in self.derived:
            scale, h0 = at.columns([name, "H0"]).T
            low, high = self.model.range(name)
            allowed = (low <= scale) & (scale <= high) & (at.chi2 < np.inf)
            log_density[~allowed] = -np.inf
            if name == self.model.level_scale:  # It is h_rd, and the parameter is r_d.
                log_density[allowed] = np.log(h0[allowed] / 100)
        return log_density

    def values(self, point: Floats) -> dict[str, float]:
        """The model's parameters at a point, and every scale that the data fix, in its own units."""
        names = self.model.names + self.scales
        row = self.evaluate(self._tables, point[None]).columns(names)[0] if self.scales else point
        return dict(zip(names, row.tolist(), strict=True))

    def expected(self, point: Floats, shape: Floats) -> list[Floats]:
        """What a point, whose curve is `shape`, expects of each probe's whitened `data`."""
        rows = self.evaluate(self._tables, point[None], curves=True).whitened[0] if self.scales else np.zeros(0)
        curve, parts = Curves(self.curves.grid, shape[None], np.zeros((1, NODES))), []
        for probe in self.data.probes:
            if probe.scale:
                parts.append(rows[: len(probe.data)])
                rows = rows[len(probe.data) :]
            else:
                parts.append(probe.model(curve)[0])
        return parts

    def separate_chi2(self, point: Floats, shape: Floats) -> list[float]:
        """The χ² of each probe, and of each catalogue of masers."""
        pairs = zip(self.data.probes, self.expected(point, shape), strict=True)
        parts = [probe.rest + float(np.sum((probe.data - model) ** 2)) for probe, model in pairs]
        for masers in self.data.masers:
            alone = Combined(Data(masers=(masers,)), replace(self.model, bounds={}, priors={}))
            values = self.evaluate(self._tables, point[None]).columns(alone.names)
            parts.append(float(alone.evaluate(alone._tables, values).chi2[0]))
        return parts

    @cached_property
    def _tables(self) -> Tables:
        means, weights = np.zeros((1, len(VALUES))), np.zeros(len(VALUES))
        for name, (mean, sd) in self.model.priors.items():
            means[0, VALUES.index(name)], weights[VALUES.index(name)] = mean, sd**-2
        layout = self._layout(self.names)
        return Tables(layout, kernels.NO_QUADRATIC, self._scaled(), self._galaxies(), Priors(weights, means))

    def _layout(self, names: tuple[str, ...]) -> Layout:
        t = self.curves.grid.spacing * np.arange(NODES, dtype=np.float64)
        places = np.array([names.index(name) if name in names else -1 for name in VALUES], np.int64)
        return Layout(t, np.exp(t), places, np.array([self._powers.get(name, 0) for name in VALUES], np.int64))

    def _scaled(self) -> Scaled:
        probes = [each for each in self.data.probes if each.scale]
        if not probes:
            return kernels.NO_SCALED

        def joined(name: str) -> Floats:
            return np.concatenate([getattr(each, name) for each in probes], dtype=np.float64)

        rows = [len(each.data) for each in probes]
        design, row, column = np.zeros((sum(rows), len(joined("z")))), 0, 0
        for each in probes:
            design[row : row + len(each.data), column : column + len(each.z)] = each.design
            row, column = row + len(each.data), column + len(each.z)
        first, weights = self.curves.grid.locate(joined("z"))
        return Scaled(
            first=first,
            weights=weights,
            base=joined("base"),
            distance_power=joined("distance_power"),
            rate_power=joined("rate_power"),
            design=design,
            scale=np.repeat(np.array([VALUES.index(each.scale) for each in probes], np.int64), rows),
            power=np.repeat(np.array([each.scale_power for each in probes], np.int64), rows),
            data=joined("data")[None],
        )

    def _galaxies(self) -> Galaxies:
        if not self.data.masers:
            return kernels.NO_GALAXIES
        catalogs = [hosts_of(each, self.model.two_sided) for each in self.data.masers]
        hosts = Hosts(*map(np.concatenate, zip(*catalogs, strict=True)))
        first, weights = self.curves.grid.locate(hosts.z)
        return Galaxies(
            first=first,
            weights=weights,
            z=hosts.z,
            velocity_variance=hosts.velocity_variance,
            skew=hosts.skew,
            distances=hosts.distance[None],
            widths=hosts.width[None],
        )
