"""Cosmological models fitted to supernovae, to calibrated quasars, or to both."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import checks
from ..candles.diagram import HubbleDiagram
from ..candles.joint import uncalibrated_likelihood
from ..candles.relation import Design
from ..checks import Floats
from ..cosmology import Cosmology
from ..errors import InputError
from ..expansion.flat import flat_shapes, scan_omega_m
from ..expansion.likelihood import NodeLikelihood
from ..inference.chains import EFFECTIVE_SIZE, MAX_STEPS, run_chain
from ..inference.posterior import Posterior
from ..probes.nodes import Grid, base_distance
from ..probes.supernovae import Supernovae
from ..records import Provenance

MODELS = {
    "lcdm": ("Omega_m0",),
    "wcdm": ("Omega_m0", "w0"),
    "w0wacdm": ("Omega_m0", "w0", "wa"),
}
PRIORS = {"Omega_m0": (0.0, 1.0), "Omega_k0": (-1.0, 1.0), "w0": (-3.0, 1.0), "wa": (-5.0, 5.0)}
_STANDARD = {"Omega_m0": 0.3, "Omega_k0": 0.0, "w0": -1.0, "wa": 0.0}

_NOTES = {
    "quasars": "not independent of the supernovae that calibrated the quasars, which give most of its precision",
    "both": "the quasars' relation is refitted with the cosmology, so the supernovae count once",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CosmologyFit(Posterior):
    """The posterior of a model under flat priors within `bounds`, with its `best` fit and that fit's χ².

    For flat ΛCDM, `profile_interval` holds the ends at Δχ² = 1. `note` says what the result depends on.
    """

    best: dict[str, float]
    chi2_min: float
    n_points: int
    profile_interval: tuple[float, float] | None
    note: str

    def summary(self) -> dict[str, Any]:
        names = ("best", "chi2_min", "n_points", "profile_interval", "bounds", "note")
        return super().summary() | {name: getattr(self, name) for name in names}

    def _remarks(self) -> list[str]:
        remarks = [f"χ² = {self.chi2_min:.2f} for {self.n_points:,} points"]
        for name, (low, high) in self.bounds.items():
            assert low is not None and high is not None
            if min(self.best[name] - low, high - self.best[name]) < 1e-3 * (high - low):
                remarks.append(f"the best {name} is on the edge of its prior, [{low:g}, {high:g}]")
        return [*remarks, self.note] if self.note else remarks


def fit_cosmology(
    *data: Supernovae | HubbleDiagram,
    model: str = "lcdm",
    curved: bool = False,
    bounds: Mapping[str, tuple[float, float]] | None = None,
    effective_size: int = EFFECTIVE_SIZE,
    max_steps: int = MAX_STEPS,
    seed: int | None = None,
    progress: bool = False,
) -> CosmologyFit:
    """Fit "lcdm", "wcdm" or "w0wacdm", flat or `curved`, to supernovae, a Hubble diagram, or one of each.

    A diagram alone is fitted with its full covariance. With supernovae beside it, its calibration is set aside and
    the relation is marginalised instead, so that no supernova counts twice. `bounds` replaces ranges of PRIORS.
    """
    names = MODELS[checks.choice("model", str(model).lower(), MODELS)] + (("Omega_k0",) if curved else ())
    ranges = _ranges(names, bounds or {})
    supernovae, diagram = _sort(data)
    size = checks.effective_size(effective_size)
    settings = {"model": model.lower(), "curved": bool(curved), "effective_size": size, "max_steps": max_steps}
    seed, inputs, simulated, note = checks.seed(seed), {}, False, ""

    if supernovae is not None:
        z_max = max(float(each.z.max()) for each in (supernovae, diagram) if each is not None)
        likelihood = NodeLikelihood.of(supernovae.likelihood(Grid(z_max)))
        inputs, simulated = {"supernovae": supernovae.digest}, supernovae.simulated
    if diagram is not None:
        likelihood = diagram.node_likelihood() if supernovae is None else _with_quasars(likelihood, diagram, ranges)
        inputs, simulated = inputs | {"diagram": diagram.digest}, simulated or diagram.provenance.simulated
        note = _NOTES["quasars" if supernovae is None else "both"]

    if len(names) == 1:
        curve = scan_omega_m(likelihood, *ranges["Omega_m0"])
        (mean, variance), (best, chi2_min) = curve.moments(), curve.minimum
        levels = np.random.default_rng(seed).permutation(size) + 0.5  # Stratified, so the quantiles have no noise.
        fields = {
            "samples": np.interp(levels / size, curve.cumulative(), curve.grid)[:, None],
            "mean": np.array([mean]),
            "covariance": np.array([[variance]]),
            "effective_size": float(size),
            "converged": True,
        }
        point, interval = np.array([best]), curve.interval(1.0)
    else:
        chi2, (low, high) = _chi2(likelihood, ranges), np.array(list(ranges.values())).T
        point, interval = _best(chi2, ranges), None
        options: dict[str, Any] = {"seed": seed, "effective_size": size, "max_steps": max_steps, "progress": progress}
        fields = run_chain(lambda points: -0.5 * chi2(points), point, np.diag((0.005 * (high - low)) ** 2), **options)
        chi2_min = float(chi2(point[None])[0])
    return CosmologyFit(
        names=names,
        bounds=dict(ranges),
        provenance=Provenance(inputs, settings, seed, simulated),
        best=dict(zip(names, point.tolist(), strict=True)),
        chi2_min=chi2_min,
        n_points=sum(len(each) for each in (supernovae, diagram) if each is not None),
        profile_interval=interval,
        note=note,
        **fields,  # type: ignore[arg-type]
    )


def _sort(data: tuple[Any, ...]) -> tuple[Supernovae | None, HubbleDiagram | None]:
    if len(data) == 1 and isinstance(data[0], list | tuple):
        data = tuple(data[0])
    supernovae = [each for each in data if isinstance(each, Supernovae)]
    diagrams = [each for each in data if isinstance(each, HubbleDiagram)]
    if not data or len(data) != len(supernovae[:1] + diagrams[:1]):
        given = ", ".join(type(each).__name__ for each in data) or "nothing"
        raise InputError(f"fit_cosmology takes Supernovae, a HubbleDiagram or one of each, and was given {given}")
    return next(iter(supernovae), None), next(iter(diagrams), None)


def _ranges(names: tuple[str, ...], bounds: Mapping[str, tuple[float, float]]) -> dict[str, tuple[float, float]]:
    ranges = {name: PRIORS[name] for name in names}
    for name, given in bounds.items():
        ends = checks.finite(f"bounds[{checks.choice('a name in bounds', name, names)!r}]", given)
        if ends.shape != (2,) or ends[0] >= ends[1] or (name == "Omega_m0" and ends[0] < 0):
            raise InputError(f"bounds[{name!r}] = {given} is not a possible (low, high)")
        ranges[name] = float(ends[0]), float(ends[1])
    return ranges


def _shapes(grid: Grid, names: list[str], points: Floats) -> Floats:
    """g[point, node], NaN for a model that has no such distances."""

    def models(rows: Floats) -> Cosmology:
        return Cosmology(H0=100.0, **dict(zip(names, rows.T, strict=True)))

    z = grid.redshifts()
    shapes = np.full((len(points), len(z)), np.nan)
    if (possible := models(points).reaches(z[-1])).any():
        shapes[possible] = grid.shapes(models(points[possible]))
    return shapes


def _chi2(likelihood: NodeLikelihood, ranges: dict[str, tuple[float, float]]) -> Callable[[Floats], Floats]:
    low, high = np.array(list(ranges.values())).T

    def chi2(points: Floats) -> Floats:
        allowed, values = ((points >= low) & (points <= high)).all(axis=1), np.full(len(points), np.inf)
        if allowed.any():
            values[allowed] = likelihood.chi2(_shapes(likelihood.grid, list(ranges), points[allowed]))
        values[np.isnan(values)] = np.inf
        return values

    return chi2


def _best(chi2: Callable[[Floats], Floats], ranges: dict[str, tuple[float, float]]) -> Floats:
    from scipy.optimize import differential_evolution

    start = [np.clip(_STANDARD[name], *ends) for name, ends in ranges.items()]
    options = {"vectorized": True, "updating": "deferred", "polish": False, "tol": 0, "atol": 1e-6, "popsize": 20}
    with np.errstate(invalid="ignore"):
        found = differential_evolution(lambda x: chi2(x.T), list(ranges.values()), x0=start, seed=0, **options)
    if not np.isfinite(found.fun):
        raise InputError(f"no model within the bounds {ranges} has distances at the data's redshifts")
    return found.x


def _with_quasars(
    supernovae: NodeLikelihood, diagram: HubbleDiagram, ranges: dict[str, tuple[float, float]]
) -> NodeLikelihood:
    """Add the quasars with their relation marginalised, linearised about the joint best fit."""
    grid = supernovae.grid
    shape = flat_shapes(grid, np.array([scan_omega_m(supernovae).minimum[0]]))
    for _ in range(4):
        distances = grid.evaluate(shape, diagram.z, base_distance(diagram.z))[0]
        both = supernovae + uncalibrated_likelihood(Design(diagram.relation, diagram.quasars, distances), grid.z_max)
        shape = _shapes(grid, list(ranges), _best(_chi2(both, ranges), ranges)[None])
    # δ is refitted for each model, so χ² keeps its Σ ln s² term. Count that from the diagram's s, to leave χ² near N.
    scatter = diagram.log_distance_err / diagram.jacobian[1]
    return replace(both, constant=both.constant - float(np.sum(np.log(scatter**2))))
