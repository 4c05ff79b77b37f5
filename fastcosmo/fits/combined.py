"""A theory's χ² on all the data, in the form that the kernel and the fitting engine take."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from ..checks import Floats
from ..inference.objective import Installed, Objective
from ..inference.parameters import Parameters
from ..kernels.fits import chi2 as kernels
from ..kernels.fits.chi2 import Evaluated, Galaxies, Layout, Quadratic, Scaled, Tables
from ..kernels.models._cosmology import COST, evaluate, link_to
from ..masers.hosts import Hosts, hosts_of
from ..models import prior
from ..models.background import Background
from ..models.integrator import LATE, Integrator
from ..models.nodes import NODES
from ..models.theory import Theory
from ..parameter import SCALES, SHARED
from ..probes.joint import stacked
from ..probes.nodal import NodeLikelihood
from .curves import CurveTerms
from .given import Data
from .linear import Offsets, Rows, expected_rows, linear_rows, magnitude_name, refuse_narrow_priors
from .scales import Scales

_SECONDS = 4e-7
_NO_MODES = np.zeros((0, NODES))


class Combined:
    """The χ² in the parameters `names`: the theory's free ones, and then the scales that a fit moves.

    Their `ranges` are their bounds, and so is the `box`, but that it holds a loose scale at 1. Candles enter as the
    quadratic that `curves` has at the time.
    """

    def __init__(self, data: Data, theory: Theory, scanned: Collection[str] = (), *, z_max: float = 0.0) -> None:
        self.data = data
        self.theory = theory = theory.knowing(data.measured)
        self.curves = CurveTerms(data, max(z_max, data.z_max, LATE if theory.has_radiation else 0))
        self.scales = Scales.of(data, theory, scanned)
        refuse_narrow_priors(data, theory, {*self.scales.derived, "omega_bc"})
        self.names = theory.names + self.scales.moved
        self.reported = theory.names + self.scales.varying
        self.is_loose = np.array([name in self.scales.loose for name in self.names], dtype=bool)
        self.ranges = np.array([theory.range(name) for name in self.names]).reshape(-1, 2).T.copy()
        self.box = np.where(self.is_loose, 1.0, self.ranges)
        self.start = np.where(self.is_loose, 1.0, [theory.parameters[name].start for name in self.names])

    @cached_property
    def integrator(self) -> Integrator:
        """It is made late, since a fit that needs no kernel should compile none."""
        return self.theory.integrator(self.curves.grid.z_max)

    @property
    def is_plain(self) -> bool:
        """Whether it is flat ΛCDM with no scale, which needs no kernel."""
        return self.theory.is_flat_lcdm and not (self.scales.known or self.curves.joint.scaled or self.data.priors)

    @property
    def bounded_derived(self) -> list[str]:
        """The one of h_rd and r_d that follows from the other, where both are free lengths with ranges of their own."""
        return [] if self.theory.has_radiation else [name for name in self.scales.derived if name in SCALES]

    @cached_property
    def linear(self) -> Rows:
        return linear_rows(self.data, self.theory, self._slots, self.curves.grid, "M" in self.scales.known)

    @cached_property
    def magnitudes(self) -> dict[str, Offsets]:
        """The supernovae whose M follows from a fit without being its parameter, by the name that it gets."""
        sets = {
            label: each for label, each in zip(self.data.labels, self.data.probes, strict=False) if len(each.offsets)
        }
        if "H0" not in self.scales.known or "M" in self.scales.known:
            return {}
        names = ["M"] if len(sets) == 1 else map(magnitude_name, sets)
        return {name: Offsets.of(each, self.curves.grid) for name, each in zip(names, sets.values(), strict=False)}

    def draw_magnitudes(self, at: Evaluated, rng: np.random.Generator) -> list[Floats]:
        """One of each of the `magnitudes` for each point, from `evaluate_fully`."""
        return [rng.normal(best, error) for best, error in self._best_magnitudes(at)]

    def free(self, held: Collection[str] = ()) -> list[int]:
        """The parameters that a fit has to move."""
        return [k for k, name in enumerate(self.names) if not self.is_loose[k] and name not in held]

    def tables(self, quadratic: NodeLikelihood | None) -> Tables:
        """The kernel's arrays, with this likelihood for the supernovae and candles."""
        if quadratic is None:
            return self._tables
        arrays = Quadratic(quadratic.fisher, quadratic.score[None], np.array([quadratic.constant]))
        return self._tables._replace(quadratic=arrays)

    def objective(self, tables: Tables, start: Floats | None = None) -> Objective:
        """For the fitting engine. If the tables number their data sets, a last parameter says which."""
        parameters = Parameters(self.names, (self.start if start is None else start).copy(), self.box.copy())
        if tables.layout.places[-1] >= 0:
            box = np.column_stack([self.box, [0, len(tables.linear.data)]])
            parameters = Parameters((*self.names, "data_set"), np.append(parameters.start, 0), box)
        return Installed(COST, link_to, tables, parameters, self._seconds, self.integrator.threads)

    def evaluate(self, tables: Tables, points: Floats, *, curves: bool = False) -> Evaluated:
        """At points[n, names], whatever the bounds. χ² is inf for a model that has no distances, or is not allowed."""
        sites, rows = (len(tables.sites.t), len(tables.scaled.design)) if curves else (0, 0)
        return self._evaluated(tables, points, sites, _NO_MODES, rows)

    def evaluate_fully(self, tables: Tables, points: Floats, *, curves: bool = False) -> Evaluated:
        """The same, but `whitened` has what each curve adds to the datum of each of the `magnitudes`."""
        modes = np.reshape([each.by_node[0] for each in self.magnitudes.values()], (-1, NODES))
        return self._evaluated(tables, points, len(tables.sites.t) if curves else 0, modes, 0)

    def expected_data(self, tables: Tables, points: Floats, modes: Floats) -> Evaluated:
        """The same, with modes[k, node] · g, the scaled rows and the linear rows side by side in `whitened`."""
        return self._evaluated(tables, points, 0, modes, len(tables.scaled.design) + len(tables.linear.by_value))

    def columns(self, at: Evaluated, names: Sequence[str]) -> Floats:
        """The values[point, name], with every scale in its own units."""
        return at.values[:, [self.integrator.slots.index(name) for name in names]]

    def background(self, at: Evaluated) -> Background:
        """That of points which were evaluated with their curves."""
        on_nodes = np.ascontiguousarray(at.excess[:, :NODES])
        return Background(self.curves.grid, on_nodes, math.log(10) * at.log_rate[:, :NODES])

    def values(self, point: Floats) -> dict[str, float]:
        """The theory's parameters at a point, fixed ones too, and every scale that is known, in its own units."""
        found = dict(zip(self.names, point.tolist(), strict=True)) | dict(self.theory.fixed)
        if known := self.scales.known:
            at = self.evaluate_fully(self._tables, point[None])
            found |= zip(known, self.columns(at, known)[0].tolist(), strict=True)
            found |= zip(self.magnitudes, (best.item() for best, _ in self._best_magnitudes(at)), strict=True)
        return {name: found[name] for name in (*self.theory.shaping, *known, *self.magnitudes)}

    def log_scale_prior(self, at: Evaluated) -> Floats:
        """ln of the prior's density in the parameters, beyond their own ranges and the Gaussians that χ² holds."""
        log_density = np.zeros(len(at.chi2))
        for name in self.bounded_derived:
            scale, h0 = self.columns(at, [name, "H0"]).T
            low, high = self.theory.range(name)
            allowed = (low <= scale) & (scale <= high) & (at.chi2 < np.inf)
            log_density[~allowed] = -np.inf
            if name == prior.level_scale(self.theory):  # It is h_rd, and the parameter is r_d.
                log_density[allowed] = np.log(h0[allowed] / 100)
        return log_density

    def log_prior_mass(self) -> tuple[float, float]:
        """What normalises an evidence, and its error."""
        share, error = prior.allowed_share(self.theory, self.integrator) if self.theory.constraints else (1.0, 0.0)
        log_mass = prior.log_mass(self.theory, self.scales.known) + math.log(share)
        for each in self.data.probes if "M" in self.scales.known else ():
            if len(each.offsets):  # The constant of the data that an evidence leaves out where M is projected away.
                low, high = SHARED["M"].bounds
                log_mass += math.log(
                    math.sqrt(math.tau) / abs(Offsets.of(each, self.curves.grid).by_magnitude[0]) / (high - low)
                )
        return log_mass, error

    def expected(self, point: Floats, shape: Floats) -> list[Floats]:
        """What a point, whose curve is `shape`, expects of each probe's whitened `data`."""
        scaled = self.curves.joint.scaled
        whitened = self.evaluate(self._tables, point[None], curves=True).whitened[0] if scaled else np.zeros(0)
        parts = iter(np.split(whitened, np.cumsum([len(each.data) for each in scaled], dtype=int)))
        background = Background(self.curves.grid, shape[None], np.zeros((1, NODES)))
        return [each.model(background)[0] if each.is_linear else next(parts) for each in self.data.probes]

    def separate_chi2(self, point: Floats, shape: Floats) -> list[float]:
        """The χ² of each probe, of each catalogue of masers, and of each prior among the data."""
        pairs = zip(self.data.probes, self.expected(point, shape), strict=True)
        parts = [probe.rest + float(np.sum((probe.data - model) ** 2)) for probe, model in pairs]
        for masers in self.data.masers:
            values = {
                name: value
                for name, value in self.values(point).items()
                if name in (*self.theory.shaping, "H0", "omega_b")
            }
            held = replace(self.theory, priors={}, bounds={}, fixed=values, constraints=())
            alone = Combined(Data(masers=(masers,), two_sided=self.data.two_sided), held)
            parts.append(float(alone.evaluate(alone._tables, np.zeros((1, 0))).chi2[0]))
        parts += [0.0] * len(self.data.priors)
        if not self.is_plain:
            table, owners = self.linear
            squares = (
                table.data[0] - expected_rows(table, self.evaluate(self._tables, point[None]).values[0], shape)
            ) ** 2
            parts = [part + float(squares[owners == k].sum()) for k, part in enumerate(parts)]
        return parts

    def _best_magnitudes(self, at: Evaluated) -> list[tuple[Floats, float]]:
        h0 = self.columns(at, ["H0"])[:, 0]
        return [each.magnitude(at.whitened[:, k], h0) for k, each in enumerate(self.magnitudes.values())]

    def _evaluated(self, tables: Tables, points: Floats, sites: int, modes: Floats, rows: int) -> Evaluated:
        points = np.ascontiguousarray(points, dtype=np.float64)
        out = Evaluated(
            chi2=np.empty(len(points)),
            values=np.empty((len(points), len(tables.layout.places))),
            excess=np.empty((len(points), sites)),
            log_rate=np.empty((len(points), sites)),
            whitened=np.empty((len(points), len(modes) + rows)),
        )
        self.integrator.run(partial(evaluate, points, tables, modes, out), len(points), self._seconds)
        return out

    @property
    def _seconds(self) -> float:
        return 1e-4 if self.integrator.is_interpreted else _SECONDS

    @property
    def _slots(self) -> tuple[str, ...]:
        return (*self.integrator.slots, "data_set")

    @cached_property
    def _tables(self) -> Tables:
        slots = self._slots
        layout = Layout(
            places=np.array([self.names.index(name) if name in self.names else -1 for name in slots], np.int64),
            held=np.append(self.integrator.rows(self.theory.fixed), 0.0),
            relative=np.array([self.scales.loose.get(name, 0) for name in slots], np.int64),
            by_r_d="h_rd" in self.scales.derived,
            is_constrained=bool(self.theory.constraints),
            squeeze=kernels.NO_SQUEEZE,
        )
        galaxies = self._galaxies()
        redshifts = np.concatenate([*(each.z for each in self.curves.joint.scaled), galaxies.z])
        return Tables(
            expansion=self.integrator.expansion,
            sites=self.integrator.sites(redshifts, self.curves.grid),
            early=self.integrator.early(self.curves.grid),
            layout=layout,
            quadratic=kernels.NO_QUADRATIC,
            scaled=self._scaled(),
            galaxies=galaxies,
            linear=self.linear.table,
        )

    def _scaled(self) -> Scaled:
        probes = self.curves.joint.scaled
        if not probes:
            return kernels.NO_SCALED
        rows = stacked(probes)
        slots = np.array([self.integrator.slots.index(each.scale) for each in probes], np.int64)
        return Scaled(
            base=rows.base.copy(),
            distance_power=rows.distance_power.copy(),
            rate_power=rows.rate_power.copy(),
            design=rows.design.copy(),
            scale=np.repeat(slots, [len(each.data) for each in probes]),
            power=rows.powers,
            data=rows.data[None].copy(),
        )

    def _galaxies(self) -> Galaxies:
        if not self.data.masers:
            return kernels.NO_GALAXIES
        catalogs = [hosts_of(each, self.data.two_sided) for each in self.data.masers]
        hosts = Hosts(*map(np.concatenate, zip(*catalogs, strict=True)))
        return Galaxies(hosts.z, hosts.velocity_variance, hosts.skew, hosts.distance[None], hosts.width[None])
