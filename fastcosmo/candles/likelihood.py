"""The likelihood of candles for any distance curve, with their relation integrated out."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Unpack

import numpy as np

from ..catalogs import Candles
from ..checks import Floats
from ..errors import InputError
from ..expansion.flat import flat_shapes
from ..models.nodes import Grid, base_distance
from ..probes.nodal import NodeLikelihood
from .diagram import HubbleDiagram
from .distances.calibration_error import information, inverse
from .distances.on_nodes import distance_sums
from .engines.best_fit import best_fit, modes, modes_by_draw
from .engines.coordinates import Coordinates
from .engines.density import Density
from .engines.distance_draws import DistanceDraws
from .engines.importance import importance_sample
from .engines.pooling import population_stretch, typical
from .engines.quadrature import integrate
from .engines.weighted_sums import FirstFit
from .relation.design import Design
from .relation.form import Form, FormOptions, parse_form
from .trend.departure import Departure
from .trend.notes import cosmology_form, term_notes, trend_left

_STANDARD_OMEGA_M = 0.3
_RESTATED = (
    "scatter in the covariate restates a rising drift, and is given all of it: beta_z is only the line that it leaves, "
    "and a drift would have another gamma"
)


@dataclass(frozen=True, eq=False)
class CandleLikelihood:
    """A curve is its `shape` g on the nodes of `grid`, and `shapes` are rows of them.

    δ is fitted, so χ² is −2 ln L with its Σ ln s² term. That is counted from `level`, to leave χ² near N. The
    trend's `departure` from a line is integrated out too, and χ² holds its prior.
    """

    candles: Candles
    design: Design
    grid: Grid
    level: float
    departure: Departure

    @classmethod
    def of(
        cls, candles: Candles, form: Form, z_max: float = 0.0, *, trend: bool = False, levelled: bool = True
    ) -> "CandleLikelihood":
        """On a grid that reaches the farthest candle, or `z_max` if that is further. `trend` frees one of any shape.

        Unless it is `levelled`, its `level` is 0, which serves a posterior but no comparison of χ².
        """
        grid = Grid(max(z_max, float(candles.z.max())))
        # The latent form's μ(z) takes up any other smooth curve. The departure's size is the same for every curve.
        shape = flat_shapes(grid, np.array([_STANDARD_OMEGA_M]))
        distances = grid.evaluate(shape, candles.z, base_distance(candles.z))[0]
        design = Design.of(cosmology_form(form, trend), candles, distances)
        departure = Departure.of(design, candles, grid, shape[0]) if trend else Departure.none()
        if not levelled:
            return cls(candles, design, grid, 0.0, departure)
        plain = Design.of(Form(errors="propagated"), candles, distances)  # So that forms can be compared.
        return cls(candles, design, grid, -float(np.log(FirstFit.of(plain).weights).sum()), departure)

    def __len__(self) -> int:
        return len(self.candles)

    @property
    def label(self) -> str:
        return self.candles.noun

    @property
    def digest(self) -> str:
        return self.candles.digest

    @property
    def inputs(self) -> dict[str, str]:
        """For a Provenance: the digests of the candles and of the columns that the relation reads."""
        return self.form.inputs(self.candles)

    @property
    def simulated(self) -> bool:
        return self.candles.simulated

    @property
    def notes(self) -> tuple[str, ...]:
        return self.candles.notes

    @property
    def form(self) -> Form:
        return self.design.relation.form

    @property
    def names(self) -> tuple[str, ...]:
        return self.design.relation.names + ("beta_z",) * self.departure.has_line

    @property
    def trend(self) -> bool:
        """Whether a trend of any shape is marginalised."""
        return bool(len(self.departure.modes))

    @property
    def bounds(self) -> dict[str, tuple[float, float | None]]:
        return self.design.relation.bounds

    def best(self, shape: Floats) -> tuple[dict[str, float], float]:
        """The relation's best fit on this curve, and its χ²."""
        design, pivoted, chi2 = self._fitted(shape)
        amplitudes = self.departure.best(shape[None])
        values = self._with_line((design.relation.shear(-1) @ pivoted)[None], amplitudes)[0]
        return dict(zip(self.names, values.tolist(), strict=True)), chi2 + float(np.sum(amplitudes**2))

    def near(self, shape: Floats) -> NodeLikelihood:
        """χ² with the relation refitted, to second order about this curve."""
        design, pivoted, chi2 = self._fitted(shape)
        linear = design.linearise(pivoted)
        seen = self._seen(shape)
        covariance = typical(design)[1] if design.is_skewed else None
        sums = distance_sums(self.grid, self.candles.z, linear)
        half_slope, mixed = sums.mixed[0], sums.mixed[1:]
        fisher = sums.nodes - mixed.T @ inverse(information(design.relation, linear, covariance)) @ mixed
        pulled = (fisher * seen).sum(axis=1)
        constant = chi2 + float((seen * (pulled - 2 * half_slope)).sum())
        quadratic = NodeLikelihood(self.grid.z_max, (fisher + fisher.T) / 2, pulled - half_slope, constant)
        return self.departure.folded_into(quadratic)

    def log_evidence(self, shapes: Floats) -> Floats:
        """ln ∫ L over the relation, for each curve. It is by Laplace's method for a form that has no quadrature."""
        possible = np.isfinite(shapes.sum(axis=1))
        if not possible.all():
            values = np.full(len(shapes), -np.inf)
            values[possible] = self.log_evidence(shapes[possible]) if possible.any() else 0.0
            return values
        amplitudes = self.departure.best(shapes)
        design, draws = self._over(self.departure.shifted(shapes, amplitudes))
        if pooled := integrate(design, draws):
            values = pooled.log_evidences
        else:
            mode = modes(design)[0]
            volume = np.linalg.slogdet(mode.factor)[1] + len(mode.free) / 2 * math.log(math.tau)
            centres = modes_by_draw(design, draws, mode)
            values = Density(design, draws)(centres[:, None], np.arange(draws.count))[:, 0] + volume
        return values + (self.departure.log_volume + self.level / 2 - np.einsum("mk,mk->m", amplitudes, amplitudes) / 2)

    def sample(self, shapes: Floats, rng: np.random.Generator) -> Floats:
        """[curve, parameter]: one draw of the relation from its posterior on each curve."""
        amplitudes = self.departure.draw(shapes, rng)
        design, draws = self._over(self.departure.shifted(shapes, amplitudes))
        relation = design.relation
        if pooled := integrate(design, draws, 1, rng):
            pivoted = pooled.samples
        else:
            mode = modes(design)[0]
            at_mean = DistanceDraws.known(design.distances)
            pooled = importance_sample(design, at_mean, draws.count, rng, lambda done: None)
            coordinates = Coordinates(design)
            offsets = coordinates.free(np.resize(pooled.samples, (draws.count, len(mode.free)))) - mode.free
            pivoted = coordinates.pivoted(modes_by_draw(design, draws, mode) + offsets)
        stretch = population_stretch(design, pooled.mean, pooled.covariance)
        pivoted = pooled.mean + np.einsum("jk,nk->nj", stretch, pivoted - pooled.mean)
        return self._with_line(np.einsum("jk,nk->nj", relation.shear(-1), pivoted), amplitudes)

    def distances(self, shape: Floats) -> tuple[Floats, Floats, Floats]:
        """Each candle's z, log10(D_L·H0) and error, from the best fit of the relation and its trend on this curve."""
        design, pivoted, _ = self._fitted(shape)
        linear = design.linearise(pivoted)
        on_curve = self._over(shape[None])[1].mean
        return self.candles.z, on_curve - linear.residual / linear.lever, linear.error / np.abs(linear.lever)

    def to_limit(self, shape: Floats) -> Floats:
        """How far each upper limit's bound on the distance lies above its point in `distances`."""
        design, pivoted, _ = self._fitted(shape)
        linear = design.linearise(pivoted)
        return -linear.to_limit / linear.lever

    def cautions(self, shape: Floats) -> tuple[str, ...]:
        """What to know of the relation on this curve."""
        find = term_notes if self.form.fitted_trend_terms else trend_left
        found = find(self.form, self.candles, self._fitted(shape)[0].distances)
        return (*found, *[_RESTATED] * self.departure.has_line, *self.design.relation.remarks)

    def _with_line(self, values: Floats, amplitudes: Floats) -> Floats:
        """The relation's values[curve, parameter], and then β_z if the departure stands for it."""
        relation = self.design.relation
        levers = relation.lever(*values.T[relation.places(relation.slopes)])
        return np.column_stack([values, self.departure.slopes(amplitudes, levers)])

    def _seen(self, shape: Floats) -> Floats:
        """The curve with the departure that suits it best."""
        return self.departure.shifted(shape[None], self.departure.best(shape[None]))[0]

    def _over(self, shapes: Floats) -> tuple[Design, DistanceDraws]:
        draws = DistanceDraws.on_grid(self.candles.z, self.grid, shapes)
        return self.design.at(draws.mean), draws

    def _fitted(self, shape: Floats) -> tuple[Design, Floats, float]:
        """The design on this curve, its best pivoted vector and its χ² without the prior. The last are kept."""
        key = shape.tobytes()
        kept = self._kept
        found = kept.get(key)
        if found is None:
            design = self._over(self._seen(shape)[None])[0]
            pivoted, chi2 = best_fit(design)
            found = design, pivoted, chi2 - self.level
            kept.clear()
            kept[key] = found
        return found

    @cached_property
    def _kept(self) -> dict[bytes, tuple[Design, Floats, float]]:
        return {}


def marginal(
    data: Candles | HubbleDiagram, trend: bool | None = None, **options: Unpack[FormOptions]
) -> CandleLikelihood:
    """The likelihood of candles in the form that `options` choose, or of a diagram's candles in its calibration's.

    A trend in redshift is marginalised unless `trend` is false, or is None and the diagram was made without one.
    """
    if not isinstance(data, HubbleDiagram):
        candles, form = parse_form(data, **options)
        return CandleLikelihood.of(candles, form, trend=True if trend is None else trend)
    if options:
        raise InputError(f"a diagram has its calibration's form; give its `candles` to choose {', '.join(options)}")
    return CandleLikelihood.of(data.candles, data.form, trend=data.trend if trend is None else trend)
