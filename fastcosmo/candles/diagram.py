"""The Hubble diagram of calibrated candles, with its full covariance."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .. import checks
from ..catalogs import Candles
from ..catalogs.base import Rows
from ..checks import Floats
from ..errors import InputError
from ..files import PathLike
from ..models.nodes import Grid, base_distance
from ..probes.compressed import ProbeLikelihood
from ..probes.nodal import NodeLikelihood
from ..records import Provenance, digest
from ..results import Result
from .distances.on_nodes import node_sums
from .export import Moduli, to_pandas, write
from .relation.form import TERMS, Form
from .relation.parameters import Relation

if TYPE_CHECKING:
    import pandas

# The inverse of a covariance from M draws is too large by about 4/M.
FEWEST_DRAWS = 50
_DENSE_LIMIT = 20_000
# The draws may fix one mix of the terms a million times better than the candles do. Beyond this, rounding would decide.
_FLOOR = 1e-8


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class HubbleDiagram(Result):
    """log10(D_L·H0) in km/s for each candle. Index it by a mask, as a catalogue.

    `log_distance_err` is each point's own scatter. The calibration's error is common to all points, and is correlated
    with the scatter of those that were `calibrated` on, so that the covariance is

        D + A (V + V_e) Aᵀ − A V A_cᵀ − A_c V Aᵀ + Tᵀ T

    D is diagonal, A is `jacobian` transposed, A_c is A with zeros for the other candles, V is `noise_covariance` and
    V_e is `distance_covariance`, from this many `draws`. T is `trend_errors`: a row for each way in which a trend in
    redshift may depart from what was taken out of the points.

    An upper limit on y only bounds the distance, at `log_distance + to_limit`. Its point and error are those of the
    measurement that a fit would weigh alike.

    `form` is the calibration's, and `relation` is that of the points, which may have gained a term for the `trend`.
    `calibrators` are the likelihoods of the data behind the draws, if they are known.
    """

    candles: Candles
    relation: Relation
    form: Form
    trend: bool
    log_distance: Floats
    log_distance_err: Floats
    to_limit: Floats
    jacobian: Floats
    trend_errors: Floats
    calibrated: NDArray[np.bool_]
    noise_covariance: Floats
    distance_covariance: Floats
    supernova_omega_m: float | None
    provenance: Provenance
    draws: int | None = None
    calibrators: tuple[ProbeLikelihood, ...] = ()
    faults: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()

    @classmethod
    def from_format_1(cls, fields: dict[str, Any]) -> dict[str, Any]:
        return {"candles": fields.pop("quasars"), "form": fields["relation"].form, "trend": True} | fields

    @classmethod
    def from_format_2(cls, fields: dict[str, Any]) -> dict[str, Any]:
        count = len(fields["log_distance"])
        return fields | {"to_limit": np.zeros(count), "trend_errors": np.empty((0, count))}

    @property
    def z(self) -> Floats:
        """The candles' redshifts."""
        return self.candles.z

    def __len__(self) -> int:
        return len(self.candles)

    def __getitem__(self, rows: Rows) -> "HubbleDiagram":
        candles = self.candles[rows]
        index = np.atleast_1d(np.arange(len(self))[rows])  # type: ignore[index]
        if np.bincount(index).max() > 1:
            raise InputError("a point is selected twice, which makes the diagram's covariance singular")
        names = ("log_distance", "log_distance_err", "to_limit", "jacobian", "trend_errors", "calibrated")
        columns: dict[str, Any] = {name: getattr(self, name)[..., index] for name in names}
        origin = replace(self.provenance, inputs=self.provenance.inputs | {self.label: candles.digest})
        return replace(self, candles=candles, provenance=origin, **columns)

    __iter__ = None

    @cached_property
    def digest(self) -> str:
        return digest(self.z, self.log_distance, self.log_distance_err, *self.low_rank())

    def low_rank(self) -> tuple[Floats, Floats]:
        """U[k, candle] and S such that the covariance is D + Uᵀ S U."""
        noise = self.noise_covariance
        terms = 2 * len(self.jacobian)
        core = np.eye(terms + len(self.trend_errors))
        core[:terms, :terms] = np.block([[noise + self.distance_covariance, -noise], [-noise, np.zeros_like(noise)]])
        return np.vstack([self.jacobian, self.jacobian * self.calibrated, self.trend_errors]), core

    @property
    def covariance(self) -> Floats:
        """The dense N × N covariance, for use elsewhere. Fits here never form it."""
        if len(self) > _DENSE_LIMIT:
            raise InputError(f"{len(self):,} {self.label} are too many for a dense covariance; use low_rank()")
        columns, core = self.low_rank()
        return np.diag(self.log_distance_err**2) + columns.T @ core @ columns

    @property
    def label(self) -> str:
        return self.candles.noun

    def distance_modulus(self, H0: float = 70.0) -> tuple[Floats, Floats]:
        """Each candle's modulus for H0 in km/s/Mpc, and its own error, which leaves out the common one."""
        log_h0 = math.log10(checks.number("H0", H0, low=1))
        return 5 * (self.log_distance - log_h0) + 25, 5 * self.log_distance_err

    def to_pandas(self, H0: float = 70.0) -> "pandas.DataFrame":
        """One row a candle, with its modulus for this H0."""
        return to_pandas(self._moduli(H0))

    def export(self, path: PathLike, H0: float = 70.0) -> None:
        """Write the moduli for this H0, with their covariance and provenance, as CSV, ECSV or FITS."""
        write(self._moduli(H0), path)

    def _moduli(self, H0: float) -> Moduli:
        moduli, errors = self.distance_modulus(H0)
        columns, core = self.low_rank()
        return Moduli(
            candles=self.candles,
            H0=float(H0),
            values=moduli,
            errors=errors,
            bounds=np.where(self.candles.upper_limit, moduli + 5 * self.to_limit, np.nan),
            calibrated=self.calibrated,
            shared_columns=5 * columns,
            shared_core=core,
            has_trend=bool(self.relation.form.trend_terms),
            provenance=self.provenance,
        )

    def node_likelihood(self) -> NodeLikelihood:
        """The diagram's χ² for any distance curve, in O(N) by Woodbury's identity."""
        if self.draws is not None and self.draws < FEWEST_DRAWS:
            raise InputError(
                f"{self.draws} draw{'s' * (self.draws > 1)} of the distances cannot give this diagram its error; "
                f"calibrate on at least {FEWEST_DRAWS}, or give fit_cosmology the calibrating data beside it"
            )
        columns, core = self.low_rank()
        terms = len(self.jacobian)
        core[:terms, :terms] += _FLOOR * self.noise_covariance
        grid = Grid(float(self.z.max()))
        data = self.log_distance - base_distance(self.z)
        sums = node_sums(grid, self.z, self.log_distance_err**-2.0, np.vstack([data, columns]))
        mixed = sums.mixed[1:]
        with_data = sums.columns[0, 1:]
        inner = sums.columns[1:, 1:]
        correction = np.linalg.solve(np.eye(len(core)) + core @ inner, core)
        return NodeLikelihood(
            z_max=grid.z_max,
            fisher=sums.nodes - mixed.T @ correction @ mixed,
            score=sums.mixed[0] - with_data @ correction @ mixed,
            constant=float(sums.columns[0, 0] - with_data @ correction @ with_data),
        )

    def summary(self) -> dict[str, Any]:
        numbers = {"n_calibrated": int(self.calibrated.sum()), "z_max": float(self.z.max())}
        return counts(self.candles) | numbers | {"trend_terms": self.relation.form.trend_terms} | super().summary()

    def __repr__(self) -> str:
        terms = " and ".join(TERMS[term] for term in self.relation.form.trend_terms)
        trend = f"a trend in redshift is allowed for, as {terms}" if terms else "no trend is allowed for"
        trend += ", with a free shape" if len(self.trend_errors) else ""
        limits = f" ({count:,} only limits)" if (count := self.candles.upper_limit.sum()) else ""
        return self._printed(
            f"HubbleDiagram{self.provenance.tag}: {len(self):,} {self.label}{limits} to z = {self.z.max():.4g}, "
            f"{self.calibrated.sum():,} of which made the calibration; {trend}"
        )


def counts(candles: Candles) -> dict[str, Any]:
    """The number of objects for a summary. Quasars have it under their own name too."""
    return {"n_candles": len(candles)} | ({"n_quasars": len(candles)} if candles.noun == "quasars" else {})
