"""The Hubble diagram of calibrated quasars, with its full covariance."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..catalogs import Quasars
from ..catalogs.base import Rows
from ..checks import Floats
from ..errors import InputError
from ..expansion.likelihood import NodeLikelihood, low_rank_likelihood
from ..kernels.expansion.nodes import Indices
from ..records import Provenance, Record, digest
from .relation import Relation

_DENSE_LIMIT = 20_000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class HubbleDiagram(Record):
    """log10(D_L·H0) in km/s for each quasar. Index it by a mask, as a catalogue.

    `log_distance_err` is each point's own scatter. The calibration's error is common to all points, and is correlated
    with the scatter of those that were `calibrated` on, so that the covariance is

        D + A (V + V_e) Aᵀ − A V A_cᵀ − A_c V Aᵀ

    D is diagonal, A is `jacobian` transposed, A_c is A with zeros for the other quasars, V is `noise_covariance` and
    V_e is `distance_covariance`.
    """

    quasars: Quasars
    relation: Relation
    log_distance: Floats
    log_distance_err: Floats
    jacobian: Floats
    calibrated: NDArray[np.bool_]
    noise_covariance: Floats
    distance_covariance: Floats
    supernova_omega_m: float | None
    provenance: Provenance

    @property
    def z(self) -> Floats:
        return self.quasars.z

    def __len__(self) -> int:
        return len(self.quasars)

    def __getitem__(self, rows: Rows) -> "HubbleDiagram":
        quasars = self.quasars[rows]
        index = np.atleast_1d(np.arange(len(self))[rows])  # type: ignore[index]
        if np.bincount(index).max() > 1:
            raise InputError("a point is selected twice, which makes the diagram's covariance singular")
        names = ("log_distance", "log_distance_err", "jacobian", "calibrated")
        columns: dict[str, Any] = {name: getattr(self, name)[..., index] for name in names}
        origin = replace(self.provenance, inputs=self.provenance.inputs | {"quasars": quasars.digest})
        return replace(self, quasars=quasars, provenance=origin, **columns)

    __iter__ = None

    @cached_property
    def digest(self) -> str:
        return digest(self.z, self.log_distance, self.log_distance_err, *self.low_rank())

    def low_rank(self) -> tuple[Floats, Floats]:
        """U[k, quasar] and S such that the covariance is D + Uᵀ S U."""
        noise = self.noise_covariance
        core = np.block([[noise + self.distance_covariance, -noise], [-noise, np.zeros_like(noise)]])
        return np.vstack([self.jacobian, self.jacobian * self.calibrated]), core

    @property
    def covariance(self) -> Floats:
        """The dense N × N covariance, for use elsewhere. Fits here never form it."""
        if len(self) > _DENSE_LIMIT:
            raise InputError(f"{len(self):,} quasars are too many for a dense covariance; use low_rank()")
        columns, core = self.low_rank()
        return np.diag(self.log_distance_err**2) + columns.T @ core @ columns

    def node_likelihood(self) -> NodeLikelihood:
        """The diagram's χ² for any distance curve."""
        columns, core = self.low_rank()
        whitened = columns / self.log_distance_err
        # The covariance, in units of D, has these eigenvalues and otherwise 1.
        if np.linalg.eigvals(np.eye(len(core)) + core @ np.einsum("jn,kn->jk", whitened, whitened)).real.min() < 1e-10:
            raise InputError(
                "the diagram's covariance is singular: the calibration's draws of the distances do not vary enough "
                "to give it an error; calibrate on more draws"
            )
        return low_rank_likelihood(float(self.z.max()), self.z, self.log_distance, self.log_distance_err, columns, core)

    def summary(self) -> dict[str, Any]:
        counts = {"n_quasars": len(self), "n_calibrated": int(self.calibrated.sum())}
        return counts | {"z_max": float(self.z.max()), "simulated": self.provenance.simulated}

    def __repr__(self) -> str:
        return (
            f"HubbleDiagram{self.provenance.tag}: {len(self):,} quasars to z = {self.z.max():.4g}, "
            f"{self.calibrated.sum():,} of which made the calibration"
        )


def shared_rows(quasars: Quasars, others: Quasars) -> Indices:
    """For each quasar, the row of `others` with the same numbers, or −1. No row of `others` is used twice."""
    keys, other_keys = _keys(quasars), _keys(others)
    order, other_order = np.argsort(keys, kind="stable"), np.argsort(other_keys, kind="stable")
    keys, other_keys = keys[order], other_keys[other_order]
    copy_number = np.arange(len(keys)) - np.searchsorted(keys, keys)
    places = np.searchsorted(other_keys, keys) + copy_number
    found = places < np.searchsorted(other_keys, keys, side="right")
    rows = np.full(len(keys), -1)
    rows[order[found]] = other_order[places[found]]
    return rows


def _keys(quasars: Quasars) -> NDArray[np.uint64]:
    """A 64-bit hash of each row. Single precision lets it survive a trip through a text file, or a change of units."""
    keys = np.zeros(len(quasars), np.uint64)
    for column in quasars.z, quasars.log_fuv, quasars.log_fx, quasars.log_fuv_err, quasars.log_fx_err:
        keys = (keys ^ (keys >> np.uint64(29)) ^ column.astype(np.float32).view(np.uint32)) * np.uint64(
            0x9E3779B97F4A7C15
        )
    return keys
