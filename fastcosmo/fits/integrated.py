"""Flat ΛCDM on supernovae and candles, whose one parameter is integrated on a grid. It compiles nothing of its own."""

from functools import partial

import numpy as np

from ..checks import Floats
from ..expansion.flat import flat_shapes
from ..inference.posterior import Samples
from ..inference.tabulated import Tabulated
from ..models.theory import Theory
from ..probes.nodal import NodeLikelihood
from .combined import Combined
from .curves import CurveTerms
from .search import Best, settle
from .solution import FitSampling, Solution

# Of χ² above its least, beyond which a posterior holds under a millionth of its mass.
_NEGLIGIBLE = 25.0
_MOST_DIPS = 3


def integrate(combined: Combined, sampling: FitSampling, seed: int) -> Solution:
    """The posterior of Ωm, with samples of it and of the candles' relations."""
    curves = combined.curves
    theory = combined.theory
    scan = _Scan(curves, theory)
    size = sampling.effective_size
    rng = np.random.default_rng(seed)
    best = settle(curves, scan, combined.start)
    table = tabulate(curves, theory) if curves.candles else scan.table
    if curves.candles:
        # Far candles can leave a second minimum, which their quadratic about the first does not show.
        dips = table.dips(_MOST_DIPS)
        for start in dips if len(dips) > 1 else ():
            other = _Scan(curves, theory)
            if (rival := settle(curves, other, np.array([start]))).chi2 < best.chi2:
                best, scan = rival, other
    omega_m = table.samples(size, rng)
    relations = curves.sample(flat_shapes(curves.grid, omega_m), rng) if curves.candles and sampling.relations else []
    log_likelihood = np.interp(omega_m, table.grid, -table.chi2 / 2)
    samples = Samples.of(np.column_stack([omega_m, *relations]), float(size), log_likelihood=log_likelihood)
    samples.mean[0], samples.covariance[0, 0] = table.moments()
    return Solution(
        best=best,
        values=combined.values(best.point),
        samples=samples,
        log_integral=table.log_integral,
        log_integral_error=0.0,
        profile_interval=scan.interval(best) if sampling.relations else None,
    )


def tabulate(curves: CurveTerms, theory: Theory) -> Tabulated:
    """−2 ln of the posterior of Ωm, with the candles' relations integrated out. It needs no best fit."""
    scan = _Scan(curves, theory)
    supernovae = curves.without_candles()

    def marginal_chi2(omega_m: Floats) -> Floats:
        shapes = flat_shapes(curves.grid, omega_m)
        return scan.total(supernovae, omega_m, shapes) - 2 * curves.log_evidence(shapes)

    # The range of the supernovae alone mostly serves, and saves the passes over the candles that would find it.
    table = Tabulated.scan(partial(scan.total, supernovae), *scan.bounds)
    table = Tabulated.scan(marginal_chi2, table.grid[0], table.grid[-1])
    if any(table.grid[k] not in scan.bounds and table.chi2[k] < table.chi2.min() + _NEGLIGIBLE for k in (0, -1)):
        return Tabulated.scan(marginal_chi2, *scan.bounds)
    return table


class _Scan:
    """A Search, which keeps the `table` of its last minimisation."""

    table: Tabulated

    def __init__(self, curves: CurveTerms, theory: Theory) -> None:
        self.curves = curves
        self.bounds = theory.range("Omega_m0")
        self.prior = theory.priors.get("Omega_m0", (0.0, np.inf))

    def total(self, quadratic: NodeLikelihood | None, omega_m: Floats, shapes: Floats | None = None) -> Floats:
        mean, sd = self.prior
        chi2 = ((omega_m - mean) / sd) ** 2
        if quadratic is not None:
            chi2 += quadratic.chi2(flat_shapes(self.curves.grid, omega_m) if shapes is None else shapes)
        return chi2

    def shape(self, point: Floats) -> Floats:
        return flat_shapes(self.curves.grid, point)[0]

    def chi2(self, quadratic: NodeLikelihood | None, point: Floats) -> float:
        return float(self.total(quadratic, point)[0])

    def minimise(self, quadratic: NodeLikelihood | None) -> tuple[Floats, float, bool]:
        total = partial(self.total, quadratic)
        self.table = Tabulated.scan(total, *self.bounds)
        omega_m, chi2 = self.table.true_minimum(total)
        return np.array([omega_m]), chi2, True

    def interval(self, best: Best) -> tuple[float, float]:
        """Where χ² has risen by 1, or the bounds if it has not."""
        lower, upper = self.table.interval(1.0)
        return (self._refined(best, lower), self._refined(best, upper)) if self.curves.candles else (lower, upper)

    def _refined(self, best: Best, end: float) -> float:
        """From the candles' own χ², which their quadratic follows less well the wider the interval is."""
        for _ in range(8):
            point = np.array([end])
            chi2 = self.chi2(self.curves.without_candles(), point) + self.curves.least_chi2(self.shape(point))
            rise = chi2 - best.chi2
            if rise <= 0 or (rise < 1 and end in self.bounds):
                break
            end = float(np.clip(best.point[0] + (end - best.point[0]) / rise**0.5, *self.bounds))
            if abs(rise - 1) < 0.02:
                break
        return end
