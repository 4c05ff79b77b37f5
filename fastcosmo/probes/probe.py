"""What every probe of the expansion has: redshifts, a dense covariance, and a likelihood."""

from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import checks
from ..catalogs.base import Catalog
from ..catalogs.overlap import Footprint, refuse_repeats, refuse_uncorrelated
from ..catalogs.reading import Found, Options
from ..checks import Floats
from ..cosmology import Cosmology
from ..errors import InputError
from ..kernels.pool import interruptibly
from .compressed import ProbeLikelihood, footprint_of
from .nodes import Curves, Grid

# Of the geometric mean of the two variances. Pantheon+, printed to 8 places, is asymmetric by 2e-6 of it.
_ASYMMETRY = 1e-4
# A row whose variance the earlier rows explain to within this fraction is theirs again, up to rounding.
_SINGULAR = 1e-13
_BLOCK = 256


class Terms(NamedTuple):
    """log10 of each row at a scale of 1 is base + distance_power · g(z) + rate_power · log10 h(z)."""

    base: Floats
    distance_power: Floats
    rate_power: Floats


class Probe(Catalog):
    """Measurements at redshifts `z` with a Gaussian `covariance`. Messages call them by their `label`.

    A new probe lists its COLUMNS with `z` first and the measured value second, names the `scale` that multiplies every
    row to the `scale_power` 1 or −1, and gives its `terms`.
    """

    z: Floats
    covariance: Floats
    label: ClassVar[str]
    nouns: ClassVar[tuple[str, str]] = ("row", "rows")
    scale: ClassVar[str] = ""
    scale_power: ClassVar[int] = 0
    LIMIT = 2000  # Their likelihoods keep a dense matrix of this size.

    @property
    def z_max(self) -> float:
        return float(self.z.max())

    @property
    def cholesky(self) -> Floats:
        """The lower triangular L with L Lᵀ = covariance."""
        return vars(self)["_cholesky"]

    @property
    def observed(self) -> Floats:
        """The measured values."""
        return getattr(self, self.COLUMNS[1].name)

    def terms(self) -> Terms:
        raise NotImplementedError

    def likelihood(self, grid: Grid | None = None) -> ProbeLikelihood:
        """The likelihood of any curve, with this probe's scale free. The `grid` is by default that to `z_max`."""
        whitening = np.linalg.inv(self.cholesky).astype(np.float64, copy=False)
        return ProbeLikelihood(
            z_max=grid.z_max if grid else self.z_max,
            z=self.z,
            design=whitening,
            data=whitening @ self.observed,
            scale=self.scale,
            scale_power=self.scale_power,
            **self.terms()._asdict(),
            **self._origin(),
        )

    def predict(self, cosmology: Cosmology) -> Floats:
        """What one model expects of each row, at the scale that fits best."""
        likelihood = self.likelihood()
        return self.cholesky @ likelihood.model(Curves.of(likelihood.grid, cosmology))[0]

    @classmethod
    def _from_table(cls, found: Found, options: Options, matrix_origin: str, **fields: Any) -> Self:
        """The probe with these fields, or a refusal that names the file at fault."""
        fields |= {"notes": tuple(found.notes), "independent": options.get("independent", False)}
        try:
            return cls(**fields)
        except InputError as error:
            origin = matrix_origin if str(error).startswith("covariance") else found.origin
            raise InputError(f"{origin}: {error}") from None

    @property
    def footprint(self) -> Footprint:
        return footprint_of(self.label, self.z, self.observed, self.covariance, self.terms())

    def _matrices(self) -> dict[str, Floats]:
        covariance = _symmetric(self.covariance, len(self), self.nouns[1])
        return {"covariance": covariance, "_cholesky": _factor(covariance, self.nouns[0])}

    def _refuse_repeats(self) -> None:
        refuse_repeats(np.column_stack([self.z, self.observed, self.covariance.diagonal()]))
        if self.scale:
            refuse_uncorrelated(self.footprint, self.covariance)

    def _origin(self) -> dict[str, Any]:
        return {"label": self.label, "digest": self.digest, "n_points": len(self), "simulated": self.simulated}

    def _select(self, index: NDArray[np.intp]) -> dict[str, Any]:
        if (counts := np.bincount(index.ravel())).max() > 1:
            raise InputError(
                f"{self.nouns[0]} {counts.argmax()} is selected twice, which makes the covariance singular"
            )
        return super()._select(index) | {"covariance": self.covariance[np.ix_(index.ravel(), index.ravel())]}


def _symmetric(given: ArrayLike, n: int, plural: str) -> Floats:
    """A copy with the rounding asymmetry averaged out, made in blocks so that no second n × n array is needed."""
    matrix = checks.floats("covariance", given)
    if matrix.shape != (n, n):
        raise InputError(f"covariance has shape {matrix.shape}, but {n:,} {plural} need {(n, n)}")
    checks.finite("covariance", matrix)
    if not (variance := matrix.diagonal()).min() > 0:
        k = variance.argmin()
        raise InputError(f"covariance is not positive definite: covariance[{k}, {k}] = {variance[k]:g}")
    sigma, result = np.sqrt(variance), np.empty((n, n))
    for start in range(0, n, _BLOCK):
        rows = slice(start, start + _BLOCK)
        upper, lower = matrix[rows], np.ascontiguousarray(matrix[:, rows].T)
        if (skew := np.abs(upper - lower) > _ASYMMETRY * np.outer(sigma[rows], sigma)).any():
            i, j = np.argwhere(skew)[0] + (start, 0)
            raise InputError(
                f"covariance is not symmetric: [{i}, {j}] = {matrix[i, j]:g} but [{j}, {i}] = {matrix[j, i]:g}"
            )
        result[rows] = 0.5 * (upper + lower)
    return result


def _factor(covariance: Floats, noun: str) -> Floats:
    try:
        factor = interruptibly(lambda: np.linalg.cholesky(covariance).astype(np.float64, copy=False))
    except np.linalg.LinAlgError:
        from scipy.linalg.lapack import dpotrf

        row = interruptibly(lambda: dpotrf(covariance, lower=True))[1] - 1
    else:
        unexplained = factor.diagonal() ** 2 / covariance.diagonal()
        if unexplained[row := unexplained.argmin()] > _SINGULAR:
            return factor
    raise InputError(
        f"covariance is not positive definite: covariance[{row}, {row}] = {covariance[row, row]:g} "
        f"is too small for that {noun}'s covariances with those before it"
    )
