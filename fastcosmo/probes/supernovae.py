"""Standardised supernovae with a dense covariance."""

from dataclasses import dataclass
from typing import Any, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import checks
from ..catalogs.base import Catalog
from ..catalogs.columns import UNCHECKED, Column
from ..catalogs.limits import MAX_SUPERNOVAE
from ..catalogs.reading import Found, Options, read_columns
from ..catalogs.reading.covariance import total_covariance
from ..checks import Floats
from ..errors import InputError
from ..kernels.pool import interruptibly

# Of the geometric mean of the two variances. Pantheon+, printed to 8 places, is asymmetric by 2e-6 of it.
_ASYMMETRY = 1e-4
# A row whose variance the earlier rows explain to within this fraction is theirs again, up to rounding.
_SINGULAR = 1e-13
_BLOCK = 256
# Below this redshift peculiar motion rules, and Pantheon+ leaves its supernovae out of its own fits.
HUBBLE_FLOW = 0.01

_ERROR = Column(
    "magnitude_err",
    ("err error sigma staterr errstat sigmastat",),
    "mag",
    closed=True,
    error_of="magnitude",
    optional=True,
)
_STRETCH = Column("stretch", ("x1",), UNCHECKED, optional=True)


@dataclass(frozen=True, eq=False, repr=False)
class Supernovae(Catalog):
    """Redshifts, standardised magnitudes up to any common offset, and their total covariance in mag².

    `z` is the cosmological redshift. `z_helio`, the heliocentric one, is `z` if it is not given.
    """

    z: Floats
    magnitude: Floats
    covariance: Floats
    z_helio: Floats = None  # type: ignore[assignment]

    COLUMNS = (
        # zHD is corrected for peculiar motion. Beside a corrected magnitude or a modulus, mB is the raw one.
        Column("z", ("zhd", "zcmb z redshift"), high=99, sentinel=9.9),
        Column(
            "magnitude",
            ("mbcorr", "mu mush0es distmod distancemodulus", "mb magnitude mag"),
            "mag",
            low=-99,
            high=99,
        ),
        Column("z_helio", ("zhelio zhel zheliocentric",), high=99, optional=True, sentinel=9.9),
    )
    LIMIT = MAX_SUPERNOVAE

    def __post_init__(self) -> None:
        if self.z_helio is None:
            vars(self)["z_helio"] = self.z
        given = vars(self).pop("covariance")  # The caller's array must not be frozen with the columns.
        super().__post_init__()
        covariance = _symmetric(given, len(self))
        vars(self).update(covariance=covariance, _cholesky=_factor(covariance))
        self.covariance.flags.writeable = self.cholesky.flags.writeable = False

    @classmethod
    def read(
        cls,
        source: Any,
        covariance: Any = None,
        *,
        covariance_holds: str | None = None,
        min_z: float | None = None,
        **options: Unpack[Options],
    ) -> Self:
        """Read a light-curve table, and its covariance from a file or an array. Without one, errors are independent.

        `covariance_holds` is "total" if the matrix includes the statistical errors, or "systematic" if the table's
        must be added. By default the files decide, or are refused if they cannot; `notes` says which was taken.
        `min_z` keeps the supernovae above that redshift.
        """
        found = read_columns(source, (*cls.COLUMNS, _ERROR, _STRETCH), cls.LIMIT, **options)
        if "magnitude" not in (options.get("columns") or {}):
            _refuse_raw_magnitudes(found)
        z = found.values["z"]
        if min_z is not None:
            keep = z > checks.number("min_z", min_z)
            if not keep.any():
                raise InputError(f"{found.origin}: no supernova is above min_z = {min_z:g}")
            found.keep(keep)
            found.notes.append(f"left out {np.sum(~keep):,} of {len(z):,} supernovae at z ≤ {min_z:g}")
        elif near := np.sum(z <= HUBBLE_FLOW):
            found.notes.append(
                f"kept {near:,} supernovae at z ≤ {HUBBLE_FLOW}, where peculiar motion rules; "
                f"min_z={HUBBLE_FLOW} (--supernova-min-z) leaves them out"
            )
        matrix, origin, note = total_covariance(found, covariance, covariance_holds)
        values = found.values
        try:
            return cls(
                values["z"], values["magnitude"], matrix, values.get("z_helio", values["z"]), notes=(*found.notes, note)
            )
        except InputError as error:
            raise InputError(f"{origin}: {error}") from None

    @property
    def cholesky(self) -> Floats:
        """The lower triangular L with L Lᵀ = covariance."""
        return vars(self)["_cholesky"]

    def _select(self, index: NDArray[np.intp]) -> dict[str, Any]:
        if (counts := np.bincount(index.ravel())).max() > 1:
            raise InputError(f"supernova {counts.argmax()} is selected twice, which makes the covariance singular")
        return super()._select(index) | {"covariance": self.covariance[np.ix_(index.ravel(), index.ravel())]}


def _refuse_raw_magnitudes(found: Found) -> None:
    """Where mb is standardised, as in Pantheon, the stretch column is zero. In JLA it is not, and mb is raw."""
    header, stretch = found.headers["magnitude"], found.values.get("stretch", np.zeros(1))
    if header.lower().replace("_", "") == "mb" and np.nan_to_num(stretch).any():
        raise InputError(
            f"{found.origin}, column {header}: beside a stretch x1 that is not zero, it is a raw magnitude; "
            'name the standardised one with columns={"magnitude": HEADER} (--column)'
        )


def _symmetric(given: ArrayLike, n: int) -> Floats:
    """A copy with the rounding asymmetry averaged out, made in blocks so that no second n × n array is needed."""
    matrix = checks.floats("covariance", given)
    if matrix.shape != (n, n):
        raise InputError(f"covariance has shape {matrix.shape}, but {n:,} supernovae need {(n, n)}")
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


def _factor(covariance: Floats) -> Floats:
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
        "is too small for that supernova's covariances with those before it"
    )
