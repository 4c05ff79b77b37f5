"""Points at which a model's expected data are known to second order, and what they forecast of any mock's χ²."""

import numpy as np
from numpy.typing import NDArray

from ..checks import Floats, Indices
from ..kernels._matrices import matmul
from ..kernels.fits._newton import WEAK, differentiate
from ..kernels.fits.newton import Forecasts, Stencils

MOST_SLACK = 4.0
"""The forecast from the nearest of a valley's few anchors lies at most about this far above its floor."""

_LEAST_SLACK = 0.2
# An anchor's neighbours are those that the stiffness puts within this χ² of it, or else the few nearest.
_NEAR = 1.0
_FEWEST_NEIGHBOURS = 4
_ON_BOUND = 1e-9
# A minimum on a bound and one just within it are often both there, at all but the same χ². So of two anchors whose
# room to some bound differs by this factor, one hides the other only if it has this lead.
_LIKE_ROOM = 3.0
_LEAD = 0.15


def forecasts_from(stencils: Stencils, places: Floats, loose_rows: list[NDArray[np.bool_]]) -> Forecasts:
    """Each stencil is about a minimum for its own data. Each of the `loose_rows` has a scale that is at its best."""
    centres = stencils.expected[:, 0]
    tangents, stiffness = _tangents(stencils, places)
    scales = [centres * rows / np.linalg.norm(centres * rows, axis=1, keepdims=True) for rows in loose_rows]
    directions = np.array([*tangents.swapaxes(0, 1), *scales])
    by_data = np.concatenate([-2 * centres, *directions]).T
    constants = np.concatenate([(centres**2).sum(axis=1), *-(directions * centres).sum(axis=2)])
    weights = np.ascontiguousarray(np.vstack([by_data, constants]))
    apart = places[:, None] - places
    squares = np.einsum("abj,abj->ab", np.einsum("abi,aij->abj", apart, stiffness), apart)
    squares = (squares + squares.T) / 2
    neighbours = _neighbours(squares)
    odds = np.maximum(places, _ON_BOUND) / np.maximum(1 - places, _ON_BOUND)
    is_nearer_bound = (odds[:, None] > _LIKE_ROOM * odds).any(axis=2)
    leads = np.where(np.take_along_axis(is_nearer_bound | is_nearer_bound.T, neighbours, axis=1), _LEAD, 0.0)
    return Forecasts(weights, _slack(weights, neighbours, stencils.data), neighbours, leads)


def _tangents(stencils: Stencils, places: Floats) -> tuple[Floats, Floats]:
    """The directions[anchor, parameter, row] along which a step removes the residual, and the stiffness[anchor].

    That is the χ² which a step is charged for leaving the tangent, or for nearing a bound. It shortens the directions.
    """
    count, size = places.shape
    slopes = np.zeros((count, size, stencils.data.shape[1]))
    bends = np.zeros((count, size, *slopes.shape[1:]))
    for anchor in np.flatnonzero((stencils.chi2 < np.inf).all(axis=1)):
        differentiate(stencils.expected[anchor], stencils.steps[anchor], slopes[anchor], bends[anchor])
    bends = np.where(np.tri(size, dtype=bool)[..., None], bends, bends.swapaxes(1, 2))
    room = np.minimum(places, 1 - places)
    is_free = room > _ON_BOUND
    bends *= (is_free[:, :, None] & is_free[:, None])[..., None]
    walls = np.eye(size) / np.maximum(room, _ON_BOUND)[:, None] ** 2
    normal = np.einsum("air,ajr->aij", slopes, slopes) + walls + WEAK * np.eye(size)
    normal *= 1 + 1e-12 * np.eye(size)  # Else rounding leaves it indefinite beside a very narrow prior.
    along = np.einsum("aijr,akr->aijk", bends, np.linalg.solve(normal, slopes))
    across = bends - np.einsum("aijk,akr->aijr", along, slopes)
    squares, axes = np.linalg.eigh(np.einsum("aikr,ajkr->aij", across, across))
    curvature = np.einsum("aik,ak,ajk->aij", axes, np.sqrt(np.maximum(squares, 0)), axes)
    directions = np.linalg.solve(np.linalg.cholesky(normal + curvature), slopes).astype(np.float64)
    return directions, curvature + WEAK * np.eye(size)


def _neighbours(squares: Floats) -> Indices:
    """Those of the Forecasts, given the squared distances between anchors."""
    count = len(squares)
    squares = squares + np.diag(np.full(count, np.inf))
    order = np.argsort(squares, axis=1, kind="stable")
    reach = np.where(np.arange(count) < min(_FEWEST_NEIGHBOURS, count // 4), np.inf, _NEAR)
    return np.where(np.take_along_axis(squares, order, axis=1) < reach, order, -1)


def _slack(weights: Floats, neighbours: Indices, data: Floats) -> Floats:
    """An anchor is exact for its own `data`, so it shows how well its neighbours forecast. The worst nearby counts."""
    count = len(data)
    terms = matmul(np.column_stack([data, np.ones(count)]), weights).reshape(count, -1, count)
    forecast = terms[:, 0] - (terms[:, 1:] ** 2).sum(axis=1)
    by_others = np.where(neighbours >= 0, np.take_along_axis(forecast, neighbours, axis=1), np.inf)
    errors = abs(by_others - forecast.diagonal()[:, None]).min(axis=1)
    nearest = neighbours[:, :_FEWEST_NEIGHBOURS]
    worst = np.maximum(errors, np.where(nearest >= 0, errors[nearest], 0).max(axis=1))
    return np.minimum(_LEAST_SLACK + 2 * worst, MOST_SLACK)
