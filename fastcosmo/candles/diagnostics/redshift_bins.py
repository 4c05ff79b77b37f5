"""γ and δ in narrow bins of redshift, where they hardly depend on the distances."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ... import checks
from ...catalogs import Candles
from ...checks import Floats
from ...errors import InputError
from ...expansion.reconstruction import Reconstruction
from ...records import Provenance
from ...results import Result
from ..engines.distance_draws import Distances, origin, pair
from ..engines.pooling import Sampling, pool
from ..relation.design import Design
from ..relation.form import parse_form

_WIDTH = 0.1  # in log10 z
_COLUMNS = ("z_low", "z_high", "z", "n_quasars", "gamma", "gamma_err", "delta", "delta_err")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RedshiftBins(Result):
    """One entry a bin: its edges, median `z` and count, and the posterior means and errors of γ and δ.

    `n_excluded` counts the candles outside the edges, or in bins with too few to fit.
    """

    z_low: Floats
    z_high: Floats
    z: Floats
    n_quasars: Floats
    gamma: Floats
    gamma_err: Floats
    delta: Floats
    delta_err: Floats
    n_excluded: int
    provenance: Provenance
    noun: str = "quasars"
    faults: tuple[str, ...] = ()

    def average(self, name: str) -> dict[str, float]:
        """The weighted mean of "gamma" or "delta", its error, and the bins' χ² about it."""
        checks.choice("name", name, ("gamma", "delta"))
        values = getattr(self, name)
        weights = getattr(self, f"{name}_err") ** -2.0
        mean = float(np.average(values, weights=weights))
        return {"mean": mean, "std": float(weights.sum() ** -0.5), "chi2": float(weights @ (values - mean) ** 2)}

    def summary(self) -> dict[str, Any]:
        return {
            "bins": {name: getattr(self, name).tolist() for name in _COLUMNS},
            "average": {name: self.average(name) for name in ("gamma", "delta")},
            "n_excluded": self.n_excluded,
        } | super().summary()

    def __repr__(self) -> str:
        title = f"Redshift bins{self.provenance.tag}: {len(self.z)}, with {self.n_excluded:,} {self.noun} left out"
        row = "z {0:5.2f} to {1:5.2f}  {3:6.0f} objects  gamma = {4:.3f} ± {5:.3f}  delta = {6:.3f} ± {7:.3f}"
        lines = [row.format(*values) for values in zip(*(getattr(self, name) for name in _COLUMNS), strict=True)]
        for name in "gamma", "delta":
            average = "mean {name} = {mean:.3f} ± {std:.3f}, χ² = {chi2:.1f} for {free} degrees of freedom"
            lines.append(average.format(name=name, free=len(self.z) - 1, **self.average(name)))
        return self._printed(title, lines)


@checks.keywords()
def redshift_bins(
    candles: Candles,
    expansion: Distances,
    *,
    edges: ArrayLike | None = None,
    min_count: int = 20,
    errors: str = "latent",
) -> RedshiftBins:
    """Calibrate in each bin on its own. By default bins are 0.1 wide in log10 z; those under `min_count` are left out.

    Each bin has its own β, so only differences of distance within it matter, and a reconstruction is extrapolated.
    Upper limits are fitted, but do not count towards `min_count`.
    """
    candles, form = parse_form(candles, errors=errors)
    pair(candles, expansion, extrapolate=True)
    min_count = checks.count("min_count", min_count, low=10)
    if edges is None:
        steps = np.floor(np.log10([candles.z.min(), candles.z.max()]) / _WIDTH)
        edges = 10 ** (_WIDTH * np.arange(steps[0] - 1, steps[1] + 2))
    edges = checks.finite("edges", edges)
    if edges.ndim != 1 or len(edges) < 2 or (np.diff(edges) <= 0).any():
        raise InputError(f"edges = {edges.tolist()} must be two or more rising redshifts")
    rows = []
    places = np.where(candles.z == edges[-1], len(edges) - 1, np.digitize(candles.z, edges))
    faults = list(expansion.passed_on("the reconstruction")) if isinstance(expansion, Reconstruction) else []
    for k in range(1, len(edges)):
        if np.count_nonzero((inside := places == k) & ~candles.upper_limit) >= min_count:
            distances = expansion if isinstance(expansion, Reconstruction) else np.asarray(expansion)[:, inside]
            used, draws = pair(candles[inside], distances, extrapolate=True)
            design = Design.of(form, used, draws.mean)
            pooled = pool(design, draws, Sampling(0, effective_size=0))
            places_of = design.relation.places
            gamma, delta = pooled.mean[places_of(("gamma", "delta"))]
            gamma_err, delta_err = np.sqrt(pooled.covariance.diagonal()[places_of(("gamma", "delta"))])
            if not pooled.converged:
                faults.append(f"the fit between z = {edges[k - 1]:.3g} and {edges[k]:.3g} did not converge")
            where = edges[k - 1], edges[k], np.median(used.z), inside.sum()
            rows.append((*where, gamma, gamma_err, delta, delta_err))
    if not rows:
        noun = f"detected {candles.noun}" if candles.upper_limit.any() else candles.noun
        raise InputError(f"no bin holds {min_count} {noun}; give wider edges or a lower min_count")
    columns: dict[str, Any] = dict(zip(_COLUMNS, np.array(rows).T.copy(), strict=True))
    provenance = origin(
        candles, form, expansion, {"errors": errors, "edges": edges.tolist(), "min_count": min_count}, None
    )
    return RedshiftBins(
        n_excluded=len(candles) - int(columns["n_quasars"].sum()),
        provenance=provenance,
        noun=candles.noun,
        faults=tuple(faults),
        **columns,
    )
