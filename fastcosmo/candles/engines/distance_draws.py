"""Draws of the distances, from a reconstruction or from an array, laid out for the kernels."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from ... import checks
from ...catalogs import Candles
from ...catalogs.limits import MAX_DRAWS
from ...checks import Floats, Indices
from ...errors import InputError
from ...expansion.flat import flat_shapes
from ...expansion.reconstruction import Reconstruction
from ...kernels.candles._pooling import Contraction, accumulate, aligned, in_blocks
from ...kernels.expansion._curves import interpolate
from ...kernels.pool import run_chunks
from ...models.nodes import Grid, base_distance
from ...probes.probe import Probe
from ...records import Provenance, Record, digest, notes_on
from ..relation.form import Form, check_candles

Distances = Reconstruction | ArrayLike
BLOCK = 128  # Draws that lie side by side.
# In dex. Models with Ωm from 0 to 1 stay within 0.7 out to z = 10, and the nearest other unit, Mpc, is 1.8 away.
_FURTHEST = 1.2


@dataclass(frozen=True, eq=False)
class DistanceDraws:
    """Candle i's distance in draw m is mean[i] + Σ_k stencil[i, k] · E[first[i] + k, m], with E held in `blocks`."""

    mean: Floats
    first: Indices
    stencil: Floats
    blocks: Floats
    count: int

    @classmethod
    def on_grid(cls, z: Floats, grid: Grid, shapes: Floats) -> "DistanceDraws":
        """From shapes[draw, node]."""
        return cls._centred(base_distance(z), *grid.locate(z), shapes)

    @classmethod
    def from_array(cls, log_distance: Floats) -> "DistanceDraws":
        """From log_distance[draw, candle]. Each candle is its own node."""
        stencil = np.zeros((log_distance.shape[1], 4))
        stencil[:, 0] = 1
        curves = np.pad(log_distance, ((0, 0), (0, 3)))
        return cls._centred(np.zeros(len(stencil)), np.arange(len(stencil)), stencil, curves)

    @classmethod
    def known(cls, log_distance: Floats) -> "DistanceDraws":
        """One draw, which is its own mean."""
        count = len(log_distance)
        return cls(log_distance, np.zeros(count, np.int64), np.zeros((count, 4)), np.zeros((1, 4, 4)), 1)

    @classmethod
    def _centred(cls, base: Floats, first: Indices, stencil: Floats, curves: Floats) -> "DistanceDraws":
        curves = np.ascontiguousarray(curves)
        draws, nodes = curves.shape
        block_count = math.ceil(draws / BLOCK)
        block_width = min(BLOCK, 4 * math.ceil(draws / 4))  # A multiple of 4, for the kernels' unrolled loops.
        blocks = aligned((block_count, nodes, block_width))
        centre = np.einsum("mj->j", curves) / draws
        run_chunks(partial(in_blocks, curves, centre, blocks), len(blocks), 6e-10 * blocks[0].size)
        mean = np.empty((1, len(base)))
        interpolate(centre[None], first, stencil, base, mean)
        return cls(mean[0], first, stencil, blocks, draws)

    def deviations(self) -> Floats:
        """E[draw, node]."""
        return self.blocks.transpose(0, 2, 1).reshape(-1, self.blocks.shape[1])[: self.count]

    def some(self, chosen: Indices) -> "DistanceDraws":
        return self._centred(self.mean, self.first, self.stencil, self.deviations()[chosen])

    def take(self, rows: Indices) -> "DistanceDraws":
        """The same draws, for these rows of the candles."""
        stencil = self.stencil.take(rows, axis=0)
        return DistanceDraws(self.mean.take(rows), self.first.take(rows), stencil, self.blocks, self.count)

    def of(self, chosen: Indices) -> Floats:
        """[draw, candle]: the chosen draws' deviations from the mean."""
        deviations = np.empty((len(chosen), len(self.mean)))
        curves = self.blocks[chosen // BLOCK, :, chosen % BLOCK]
        interpolate(curves, self.first, self.stencil, np.zeros(len(self.mean)), deviations)
        return deviations

    def table(self, linear: Floats, band: Floats, of_blocks: slice = slice(None)) -> Floats:
        """[column, set, draw]: Σ w e·column, and as the last column Σ w e². The last draw pads the last block."""
        nodes, columns, sets = linear.shape
        blocks = self.blocks[of_blocks]
        width = blocks.shape[2]
        table = np.empty((columns + 1, sets, len(blocks) * width))
        task = partial(Contraction(linear, band, blocks).fill, table)
        run_chunks(task, len(blocks), 5e-11 * nodes * width * (columns + 5) * sets)
        return table

    def responses(self, weights: Floats, columns: Floats, lever: Floats | None = None) -> Floats:
        """[column, draw] of Σ w e·column and, last, Σ w e², with e scaled by the lever."""
        stencil = self.stencil if lever is None else self.stencil * lever[:, None]
        _, linear, band = accumulate(weights, columns, self.first, stencil, self.blocks.shape[1])
        return self.table(linear, band)[:, 0, : self.count]


def standard_distances(z: Floats) -> Floats:
    """log10(D_L·H0) in flat ΛCDM with Ωm = 0.3, for where any likely smooth curve will do."""
    grid = Grid(float(z.max()))
    return grid.evaluate(flat_shapes(grid, np.array([0.3])), z, base_distance(z))[0]


def pair(candles: Candles, distances: Distances, extrapolate: bool) -> tuple[Candles, DistanceDraws]:
    """Validate the two, and leave out the candles beyond a reconstruction's range unless asked to extrapolate."""
    check_candles(candles)
    checks.flag("extrapolate", extrapolate)
    if isinstance(distances, Reconstruction):
        inside = candles.z <= distances.z_max
        if not extrapolate and not inside.all():
            if not inside.any():
                raise InputError(
                    f"none of the {candles.noun} is within the reconstruction's range, z ≤ {distances.z_max:g}; "
                    "extrapolate=True goes beyond it"
                )
            candles = candles[inside]
        return candles, DistanceDraws.on_grid(candles.z, distances.grid, distances.shapes(candles.z.max()))
    if isinstance(distances, Probe):
        raise InputError(f"the {distances.label} must be reconstructed first: pass fastcosmo.reconstruct of them")
    if isinstance(distances, Record):
        raise InputError(
            f"a {type(distances).__name__} gives no draws of the distances; pass a reconstruction, or an array "
            "(draws, candles) of log10(D_L·H0), such as fastcosmo.simulate.log_distance(z, cosmology)[None]"
        )
    array = checks.finite("log_distance", distances)
    count = len(candles)
    if array.ndim != 2 or array.shape[1] != count or not len(array):
        raise InputError(f"the draws have shape {array.shape}; {count} {candles.noun} need (draws, {count})")
    checks.count("draws", len(array), high=MAX_DRAWS)
    for draw in array.min(axis=0), array.max(axis=0):
        _check_scale(draw, candles.z)
    checks.require(np.abs(array) <= 99, "log_distance", array, "is not a log10 of D_L·H0 in km/s")
    return candles, DistanceDraws.from_array(array)


def _check_scale(draw: Floats, z: Floats) -> None:
    """Refuse a draw in another unit. Its typical value decides, since single objects may lie anywhere."""
    offsets = draw - base_distance(z)
    row = int(np.argsort(offsets)[len(z) // 2])
    if abs(offsets[row]) > _FURTHEST:
        raise InputError(
            f"log_distance[:, {row}] holds {draw[row]:.4g} at z = {z[row]:.4g}, which is not a log10 of D_L·H0 in km/s "
            f"(about {draw[row] - offsets[row]:.1f} there); add log10 H0 to log10(D_L/Mpc), or to (modulus − 25)/5"
        )


def origin(candles: Candles, form: Form, distances: Distances, settings: dict, seed: int | None) -> Provenance:
    """The provenance of a result that was made from these."""
    notes = notes_on([(candles.noun, candles)])
    if isinstance(distances, Reconstruction):
        notes = tuple(dict.fromkeys(distances.provenance.notes + notes))
        inputs = distances.provenance.inputs | {"expansion": distances.digest}
        simulated = candles.simulated or distances.provenance.simulated
    else:
        inputs = {"expansion": digest(distances)}
        simulated = candles.simulated
    return Provenance(inputs | form.inputs(candles), settings, seed, simulated, notes=notes)
