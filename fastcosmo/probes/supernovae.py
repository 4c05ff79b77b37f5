"""Standardised supernovae with a dense covariance."""

from dataclasses import dataclass
from typing import Any, Self, Unpack

import numpy as np

from .. import checks
from ..catalogs.columns import UNCHECKED, Column
from ..catalogs.limits import MAX_SUPERNOVAE
from ..catalogs.reading import Found, Options, read_columns
from ..catalogs.reading.covariance import total_covariance
from ..checks import Floats
from ..errors import InputError
from ..kernels.pool import interruptibly
from .compressed import ProbeLikelihood
from .nodes import Grid, base_distance
from .probe import Probe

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
class Supernovae(Probe):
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
    label = "supernovae"

    def __post_init__(self) -> None:
        if self.z_helio is None:
            vars(self)["z_helio"] = self.z
        super().__post_init__()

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

    def likelihood(self, grid: Grid | None = None) -> ProbeLikelihood:
        """Magnitudes are 5 log10(D_L·H0) + M, and so linear in a curve's nodes. The offset M is projected out."""
        from scipy.linalg import solve_triangular

        grid = grid or Grid(self.z_max)
        data = self.magnitude - 5 * base_distance(self.z, self.z_helio)
        columns = np.column_stack([5 * grid.matrix(self.z), data - data.mean(), np.ones(len(self))])
        whitened = interruptibly(lambda: solve_triangular(self.cholesky, columns, lower=True, check_finite=False))
        offset = whitened[:, -1:] / np.linalg.norm(whitened[:, -1])
        whitened -= offset * (offset * whitened).sum(axis=0)
        return ProbeLikelihood(
            grid.z_max, whitened[:, :-2].copy(), whitened[:, -2].copy(), self.label, self.digest, self.simulated
        )


def _refuse_raw_magnitudes(found: Found) -> None:
    """Where mb is standardised, as in Pantheon, the stretch column is zero. In JLA it is not, and mb is raw."""
    header, stretch = found.headers["magnitude"], found.values.get("stretch", np.zeros(1))
    if header.lower().replace("_", "") == "mb" and np.nan_to_num(stretch).any():
        raise InputError(
            f"{found.origin}, column {header}: beside a stretch x1 that is not zero, it is a raw magnitude; "
            'name the standardised one with columns={"magnitude": HEADER} (--column)'
        )
