"""Quasars together with draws of their distances, laid out for the kernels."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..catalogs import Quasars
from ..catalogs.limits import MAX_DRAWS
from ..checks import Floats
from ..errors import InputError
from ..expansion.reconstruction import Reconstruction
from ..kernels.candles.relation import log_likelihood_by_draw
from ..kernels.candles.sums import BLOCK, accumulate, contract, in_blocks
from ..kernels.expansion.nodes import Indices, interpolate
from ..kernels.pool import run_chunks
from ..probes.nodes import Grid, base_distance
from ..records import Provenance, digest
from .relation import Relation

Distances = Reconstruction | ArrayLike
CHUNK = 1 << 15  # Quasars taken at a time, which bounds the memory and the wait after Ctrl-C.


@dataclass(frozen=True, eq=False)
class Sample:
    """Quasar i's distance in draw m is mean[i] + Σ_k stencil[i, k] · E[first[i] + k, m], with E held in `blocks`."""

    quasars: Quasars
    mean: Floats
    first: Indices
    stencil: Floats
    blocks: Floats
    draws: int

    @classmethod
    def on_grid(cls, quasars: Quasars, grid: Grid, shapes: Floats) -> "Sample":
        """From shapes[draw, node]."""
        return cls._centred(quasars, base_distance(quasars.z), *grid.locate(quasars.z), shapes)

    @classmethod
    def from_array(cls, quasars: Quasars, log_distance: Floats) -> "Sample":
        """From log_distance[draw, quasar]. Each quasar is its own node."""
        stencil = np.zeros((len(quasars), 4))
        stencil[:, 0] = 1
        curves = np.pad(log_distance, ((0, 0), (0, 3)))
        return cls._centred(quasars, np.zeros(len(quasars)), np.arange(len(quasars)), stencil, curves)

    @classmethod
    def _centred(cls, quasars: Quasars, base: Floats, first: Indices, stencil: Floats, curves: Floats) -> "Sample":
        curves, (draws, nodes) = np.ascontiguousarray(curves), curves.shape
        # A block's width is a multiple of 4, for the kernels' unrolled loops.
        centre, blocks = curves.mean(axis=0), np.empty((-(-draws // BLOCK), nodes, min(BLOCK, draws + -draws % 4)))
        run_chunks(partial(in_blocks, curves, centre, blocks), len(blocks), 2e-9 * blocks[0].size)
        mean = np.empty((1, len(quasars)))
        interpolate(centre[None], first, stencil, base, mean)
        return cls(quasars, mean[0], first, stencil, blocks, draws)

    def deviations(self) -> Floats:
        """E[draw, node]."""
        return self.blocks.transpose(0, 2, 1).reshape(-1, self.blocks.shape[1])[: self.draws]

    def some_draws(self, chosen: Indices) -> "Sample":
        return self._centred(self.quasars, self.mean, self.first, self.stencil, self.deviations()[chosen])

    def some_quasars(self, rows: Indices) -> "Sample":
        return Sample(
            self.quasars[rows], self.mean[rows], self.first[rows], self.stencil[rows], self.blocks, self.draws
        )

    def at_mean(self) -> "Sample":
        """With the mean distances as the only draw."""
        return replace(self, blocks=np.zeros((1, self.blocks.shape[1], 4)), draws=1)

    @cached_property
    def variances(self) -> tuple[Floats, Floats]:
        """σ_X² and σ_UV²."""
        return self.quasars.log_fx_err**2, self.quasars.log_fuv_err**2

    def relation(self, names: tuple[str, ...]) -> Relation:
        """The relation with these parameters, pivoted on this sample."""
        return Relation(names, float(self.quasars.log_fuv.mean() + 2 * self.mean.mean()))

    def empty_sums(self, columns: int, sets: int) -> tuple[Floats, Floats, Floats]:
        """What `accumulate` adds to."""
        nodes = self.blocks.shape[1]
        return np.zeros((columns, columns, sets)), np.zeros((nodes, columns, sets)), np.zeros((nodes, 4, sets))

    def table(self, linear: Floats, band: Floats) -> Floats:
        """[block, column, set, draw]: Σ w e·column, and as the last column Σ w e²."""
        (nodes, columns, sets), (blocks, _, width) = linear.shape, self.blocks.shape
        table = np.empty((blocks, columns + 1, sets, width))
        seconds = 1e-10 * nodes * (columns + 5) * sets * width
        run_chunks(lambda i, j: contract(linear, band, self.blocks[i:j], table[i:j]), blocks, seconds)
        return table

    def responses(self, weights: Floats, columns: Floats, sensitivity: Floats | None = None) -> tuple[Floats, Floats]:
        """With e scaled by the sensitivity: Σ w column·column, and [column, draw] of Σ w e·column and, last, Σ w e²."""
        stencil = self.stencil if sensitivity is None else self.stencil * sensitivity[:, None]
        gram, linear, band = self.empty_sums(len(columns), 1)
        accumulate(weights[:, None], columns, self.first, stencil, 0, gram, linear, band)
        by_draw = self.table(linear, band).transpose(1, 2, 0, 3).reshape(len(columns) + 1, -1)[:, : self.draws]
        return np.where(np.tri(len(columns), dtype=bool), gram[..., 0], gram[..., 0].T), by_draw


class DrawLikelihood:
    """ln L of any form of the relation, each parameter vector on a draw of its own."""

    def __init__(self, sample: Sample, relation: Relation) -> None:
        self._relation, self._seconds = relation, 3e-9 * len(sample.mean)
        variables = relation.variables(sample.quasars, sample.mean)
        self._arrays = (*variables, *sample.variances, sample.first, sample.stencil, sample.blocks)

    def __call__(self, pivoted: Floats, draws: Indices) -> Floats:
        theta, out = self._relation.full(pivoted), np.empty(len(pivoted))

        def task(i: int, j: int) -> None:
            log_likelihood_by_draw(theta[i:j], draws[i:j], *self._arrays, out[i:j])

        run_chunks(task, len(theta), self._seconds)
        return out


def check_quasars(quasars: object) -> None:
    if not isinstance(quasars, Quasars):
        raise InputError(f"quasars must be a Quasars catalogue, not {type(quasars).__name__}")


def pair(quasars: Quasars, distances: Distances, extrapolate: bool) -> Sample:
    """Validate the two, and leave out the quasars beyond a reconstruction's range unless asked to extrapolate."""
    check_quasars(quasars)
    if isinstance(distances, Reconstruction):
        inside = quasars.z <= distances.z_max
        if not extrapolate and not inside.all():
            if not inside.any():
                raise InputError(
                    f"no quasar is within the reconstruction's range, z ≤ {distances.z_max:g}; "
                    "extrapolate=True goes beyond it"
                )
            quasars = quasars[inside]
        return Sample.on_grid(quasars, distances.grid, distances.shapes(quasars.z.max()))
    if hasattr(distances, "magnitude"):
        raise InputError("supernovae must be reconstructed first: pass fastcosmo.reconstruct(supernovae)")
    array = checks.finite("log_distance", distances)
    if array.ndim != 2 or array.shape[1] != len(quasars) or not len(array):
        raise InputError(f"the draws have shape {array.shape}; {len(quasars)} quasars need (draws, {len(quasars)})")
    checks.count("draws", len(array), high=MAX_DRAWS)
    if np.abs(array).max() > 99:
        checks.require(np.abs(array) <= 99, "log_distance", array, "is not a log10 of D_L·H0 in km/s")
    return Sample.from_array(quasars, array)


def origin(quasars: Quasars, distances: Distances, settings: dict, seed: int | None) -> Provenance:
    """The provenance of a result that was made from these two."""
    if isinstance(distances, Reconstruction):
        inputs = distances.provenance.inputs | {"expansion": distances.digest}
        simulated = quasars.simulated or distances.provenance.simulated
    else:
        inputs, simulated = {"expansion": digest(distances)}, quasars.simulated
    return Provenance(inputs | {"quasars": quasars.digest}, settings, seed, simulated)
