"""The quasars as a Cobaya likelihood, with distances from the host's theory code."""

from typing import Any, ClassVar

import numpy as np
from cobaya.likelihood import Likelihood

from .. import datasets
from ..candles.relation import PLAIN, Design, Relation
from ..catalogs import Quasars
from ..kernels.candles.relation import log_likelihood

# Near the mean of log F_UV + 2 log10(D_L·H0) for real samples. It stays fixed, so that chains can be compared.
PIVOT = -16.0


class QuasarRelation(Likelihood):
    """ln L of the X-ray fluxes, with the relation sampled beside the cosmology.

    `catalog` is a file, or None for Lusso et al. (2020), and `z_max` cuts it. Nothing is calibrated beforehand, so a
    supernova likelihood in the same run counts once. γ and β correlate at 0.999, so the intercept is sampled at the
    pivot and β is derived.
    """

    catalog: str | None = None
    z_max: float | None = None
    params: ClassVar[dict[str, Any]] = {
        "qso_gamma": {"prior": {"min": 0.0, "max": 1.0}, "ref": 0.63, "proposal": 0.01, "latex": r"\gamma"},
        "qso_intercept": {"prior": {"min": -25.0, "max": -15.0}, "ref": -19.88, "proposal": 0.005, "latex": r"\beta_0"},
        "qso_delta": {"prior": {"min": 0.0, "max": 2.0}, "ref": 0.23, "proposal": 0.004, "latex": r"\delta"},
        "qso_beta_z": {"value": 0.0, "latex": r"\beta_z"},
        "qso_beta": {"derived": True, "latex": r"\beta"},
    }

    def initialize(self) -> None:
        quasars = datasets.lusso2020() if self.catalog is None else Quasars.read(self.catalog)
        self._quasars = quasars if self.z_max is None else quasars[quasars.z <= self.z_max]
        self._redshifts, self._places = np.unique(self._quasars.z, return_inverse=True)
        self._relation = Relation((*PLAIN, "beta_z"), PIVOT)

    def get_requirements(self) -> dict[str, Any]:
        return {"angular_diameter_distance": {"z": self._redshifts}, "Hubble": {"z": [0.0]}}

    def logp(self, _derived: dict[str, float] | None = None, **values: float) -> float:
        theta = np.array([values[f"qso_{name}"] for name in ("gamma", "intercept", "delta", "beta_z")], dtype=float)
        if _derived is not None:
            _derived["qso_beta"] = theta[1] - theta[0] * PIVOT
        distances = self.provider.get_angular_diameter_distance(self._redshifts) * (1 + self._redshifts) ** 2
        if not np.all(distances > 0):
            return -np.inf
        log_distance = np.log10(distances * self.provider.get_Hubble(0.0))[self._places]
        design = Design(self._relation, self._quasars, log_distance)
        return log_likelihood(self._relation.named(theta[None]), 0, *design.variables, *design.variances)
