"""Candles as a Cobaya likelihood, with distances from the host's theory code."""

import re
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np
from cobaya.likelihood import Likelihood

from ..candles.engines.density import Density
from ..candles.engines.pooling import typical
from ..candles.likelihood import marginal
from ..candles.relation.design import Design
from ..candles.relation.form import Form
from ..candles.relation.parameters import LOGARITHMIC
from ..catalogs import KINDS, Candles
from ..checks import Floats
from ..datasets.named import PUBLISHED, published
from ..errors import InputError
from ..models.nodes import base_distance
from ..tables.symbols import symbol
from ..version import __version__
from . import citations

_PREFIXES = {"quasars": "qso", "bursts": "grb", "hii": "hii", "candles": "candle"}
# Near the mean of log F_UV + 2 log10(D_L·H0) for real samples. It stays fixed, so that chains can be compared.
_QUASAR_PIVOT = -16.0
_QUASAR_PRIORS = {"gamma": (0.0, 1.0), "intercept": (-25.0, -15.0), "delta": (0.0, 2.0)}
# A flat prior reaches this many standard deviations, and then this far again for what another cosmology may change.
_PRIOR_SIGMAS = 20
_PRIOR_MARGIN = 3.0
_ONLY_CASE = np.zeros(1, np.int64)


class CandleRelation(Likelihood):
    """ln L of a candle's response, with its relation sampled beside the cosmology.

    `catalog` is a published set's name or a file, which `kind`, the powers and `read_options` describe as for
    `Candles.read`. It is cut to z_min < z ≤ z_max. A `trend` in redshift is marginalised: its line is sampled, and
    its departure from that is integrated out here. The other options are those of `calibrate`. Nothing is calibrated
    beforehand, so a supernova likelihood in the same run counts once.

    Cobaya takes no parameters from an instance. Unless the run is given its `params`, the relation is integrated out.
    """

    catalog: str | None = None
    kind: str | None = None
    y_power: float | None = None
    x_power: Any = None
    read_options: dict[str, Any] | None = None
    z_min: float | None = None
    z_max: float | None = None
    prefix: str | None = None
    trend: bool = True
    errors: str = "latent"
    evolve: Any = None
    quadratic: bool = False
    scatter: str = "gaussian"
    covariates: Any = None
    groups: str | None = None
    flux_limit: Any = None
    limit_width: float | None = None
    covariate_scatter: bool = False

    @classmethod
    def get_modified_defaults(cls, defaults: dict[str, Any], input_options: Mapping[str, Any] = {}) -> dict[str, Any]:
        """The parameters and their priors follow from the catalogue and the options."""
        return defaults | {"params": _Sampled(defaults | dict(input_options or {})).declarations()}

    @classmethod
    def _get_desc(cls, info: Mapping[str, Any] | None = None) -> str:
        known = published((info or {}).get("catalog") or "quasars")
        data = f"the {KINDS[known.kind].noun} of {known.title}" if known else "the user's own candles"
        return f"The likelihood of {data}, with their relation sampled, from fastcosmo \\cite{{fastcosmo}}."

    @classmethod
    def get_bibtex(cls) -> str:
        return citations.METHOD + citations.QUASARS + citations.OTHER_CANDLES

    def get_version(self) -> str:
        return __version__

    def initialize(self) -> None:
        self._sampled = _Sampled({name: getattr(self, name) for name in CandleRelation.__annotations__})
        self._redshifts, self._places = np.unique(self._sampled.candles.z, return_inverse=True)

    def initialize_with_params(self) -> None:
        if not self.input_params:
            self.params: dict[str, Any] = {}  # Or Cobaya would ask for them.
            self._redshifts = self._sampled.likelihood.grid.redshifts()[1:]
            self.log.info("The run has none of the relation's parameters, so they are integrated out.")

    def get_requirements(self) -> dict[str, Any]:
        return {"angular_diameter_distance": {"z": self._redshifts}, "Hubble": {"z": [0.0]}}

    def logp(self, _derived: dict[str, float] | None = None, **values: float) -> float:
        sampled = self._sampled
        z = self._redshifts
        public = sampled.public(values) if values else {}
        if public and _derived is not None:
            _derived[sampled.key("beta")] = public["beta"]
        distances = self.provider.get_angular_diameter_distance(z) * (1 + z) ** 2
        if not np.all(distances > 0):
            return -np.inf
        log_distances = np.log10(distances * self.provider.get_Hubble(0.0))
        if not public:
            shape = np.append(0.0, log_distances - base_distance(z))
            return float(sampled.likelihood.log_evidence(shape[None])[0])
        design = sampled.design.at(log_distances[self._places])
        pivoted = design.relation.pivoted(public)
        design, log_prior = sampled.with_departure(design, pivoted)
        return float(Density.at_mean(design).log_likelihood(pivoted[None], _ONLY_CASE)[0]) + log_prior


class QuasarRelation(CandleRelation):
    """`CandleRelation` for quasars: by default those of Lusso et al. (2020)."""

    kind: str | None = "quasars"

    @classmethod
    def get_bibtex(cls) -> str:
        return citations.METHOD + citations.QUASARS


class _Sampled:
    """The relation as Cobaya sees it. γ and β correlate at 0.999, so the intercept at a pivot takes β's place.

    `design` always has β_z, which is held at 0 unless the `asked` design has it. So giving it a prior frees it.
    """

    def __init__(self, options: Mapping[str, Any]) -> None:
        form = {each.name: options[each.name] for each in fields(Form) if options[each.name] is not None}
        likelihood = marginal(_candles(options), options["trend"], **form)
        self.likelihood = likelihood
        self.candles = likelihood.candles
        self.design = Design.of(likelihood.form.having("drift"), self.candles, likelihood.design.distances)
        self.asked = self.design if likelihood.trend else likelihood.design
        self.modes = likelihood.departure.curved @ likelihood.grid.matrix(self.candles.z).T
        self.log_volume = float(np.log(likelihood.departure.spread.diagonal()[: len(self.modes)]).sum())
        self.prefix = options["prefix"] or _PREFIXES[self.candles.kind]
        self.pivot = _QUASAR_PIVOT if self.candles.kind == "quasars" else self.design.relation.pivot
        if len({self.key(name) for name in self.asked.relation.names}) < len(self.asked.relation.names):
            raise InputError("two groups or columns differ only in signs that Cobaya's names cannot hold; rename one")

    def key(self, name: str) -> str:
        """Cobaya's name of a parameter."""
        return re.sub(r"\W", "_", f"{self.prefix}_{name}", flags=re.ASCII)

    def public(self, values: Mapping[str, float]) -> dict[str, float]:
        """The relation's parameters under their own names."""
        found = {name: values[self.key(name)] for name in self.design.relation.names if name != "beta"}
        return found | {"beta": values[self.key("intercept")] - found["gamma"] * self.pivot}

    def with_departure(self, design: Design, pivoted: Floats) -> tuple[Design, float]:
        """The design at the trend's best departure from a line, and what integrating that out adds to ln L."""
        if not len(self.modes):
            return design, 0.0
        linear = design.linearise(pivoted, limit_terms=False)
        changes = self.modes * linear.lever
        fisher = np.eye(len(changes)) + (changes * linear.information) @ changes.T
        amplitudes = -np.linalg.solve(fisher, changes @ linear.score)
        log_prior = self.log_volume - float(amplitudes @ amplitudes) / 2
        return design.at(design.distances + amplitudes @ self.modes), log_prior

    def declarations(self) -> dict[str, dict[str, Any]]:
        """Chains start about the relation's fit at the distances of a standard cosmology."""
        relation = self.asked.relation
        centre, covariance = typical(self.asked)
        to_sampled = np.eye(len(centre))
        to_sampled[relation.names.index("beta"), relation.names.index("gamma")] = self.pivot - relation.pivot
        centre = to_sampled @ centre
        covariance = to_sampled @ covariance @ to_sampled.T
        widths = np.sqrt(covariance.diagonal())
        # Cobaya steps one parameter at a time at first, so it wants each one's width with the others held.
        steps = widths / np.sqrt(np.linalg.inv(covariance / np.outer(widths, widths)).diagonal())
        names = ["intercept" if name == "beta" else name for name in relation.names]
        declared: dict[str, dict[str, Any]] = {}
        for name, mean, width, step in zip(names, centre.tolist(), widths.tolist(), steps.tolist(), strict=True):
            ref = {"dist": "norm", "loc": mean, "scale": width}
            declared[name] = {"prior": self._prior(name, mean, width), "ref": ref, "proposal": step}
        declared.setdefault("beta_z", {"value": 0.0})
        declared["beta"] = {"derived": True}
        labels = {name: symbol(name).math for name in declared} | {"intercept": r"\beta_0"}
        return {self.key(name): each | {"latex": labels[name]} for name, each in declared.items()}

    def _prior(self, name: str, mean: float, width: float) -> dict[str, Any]:
        reach = _PRIOR_SIGMAS * width + _PRIOR_MARGIN
        low, high = self.asked.relation.bounds.get(name, (float(np.floor(mean - reach)), None))
        if high is None:
            high = float(np.ceil(mean + reach))
        if self.candles.kind == "quasars" and name in _QUASAR_PRIORS:
            usual_low, usual_high = _QUASAR_PRIORS[name]
            # An exact covariate far from 0 moves the intercept, and a small sample may not fix the slope.
            if (name == "delta" or usual_low < mean - 5 * width) and mean + 5 * width < usual_high:
                low, high = usual_low, usual_high
        return {"dist": "loguniform", "a": low, "b": high} if name in LOGARITHMIC else {"min": low, "max": high}


def _candles(options: Mapping[str, Any]) -> Candles:
    catalog = options["catalog"]
    kind = options["kind"]
    reading = {name: options[name] for name in ("y_power", "x_power") if options[name] is not None}
    reading |= options["read_options"] or {}
    known = PUBLISHED["quasars"] if catalog is None else published(str(catalog))
    if known is None:
        candles = Candles.read(catalog, kind, **reading)
    elif known.kind not in KINDS or kind not in (None, known.kind):
        raise InputError(f"catalog = {catalog!r} holds {known.kind}, not {kind or 'candles'}")
    elif reading:
        raise InputError(f"catalog = {catalog!r} is a published set, so it takes no {' or '.join(reading)}")
    else:
        candles = known.load()
    z_min, z_max = options["z_min"], options["z_max"]
    kept = (candles.z > (z_min or 0)) & (candles.z <= (np.inf if z_max is None else z_max))
    if not kept.any():
        raise InputError(f"none of the {candles.noun} is between z_min = {z_min} and z_max = {z_max}")
    if np.ndim(options["flux_limit"]) and not kept.all():
        raise InputError("with z_min or z_max, give each object's flux_limit as a column of the catalogue")
    return candles[kept]
