"""What one repeat does: make its sample, calibrate on it, and give one row of numbers."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from .. import checks, simulate
from ..candles.calibration import calibrate, calibrate_on
from ..candles.draws import origin, pair
from ..candles.form import parse_form
from ..candles.pooling import Sampling
from ..candles.relation import Relation
from ..catalogs import Quasars
from ..checks import Floats
from ..cosmology import Cosmology
from ..errors import InputError
from ..expansion.flat import flat_curves, scan_omega_m
from ..expansion.reconstruction import Reconstruction, condition, reconstruct
from ..inference.chains import EFFECTIVE_SIZE
from ..probes.compressed import ProbeLikelihood
from ..probes.nodes import Curves
from ..probes.supernovae import Supernovae
from ..records import Provenance

SCHEMES = ("bootstrap", "jackknife", "mocks")
Picker = Callable[[Quasars, int, np.random.Generator], Quasars]


@dataclass(frozen=True, eq=False)
class _Mocks:
    """A universe to observe again: flat ΛCDM and the relation, both at their fits to the given data."""

    supernovae: ProbeLikelihood
    shape: Curves
    distances: Floats
    relation: dict[str, float]


@dataclass(frozen=True, eq=False)
class Job:
    """Everything that a worker needs to compute any row."""

    quasars: Quasars
    expansion: Reconstruction
    scheme: str | Picker
    mocks: _Mocks | None
    truth: dict[str, float] | None
    provenance: Provenance

    @property
    def parameters(self) -> tuple[str, ...]:
        settings = self.provenance.settings
        return settings["parameters"] + (("Omega_m0",) if settings["omega_m"] else ())

    @property
    def columns(self) -> tuple[str, ...]:
        """NAME_rank is the posterior probability below the truth."""
        estimates = [column for name in self.parameters for column in (name, f"{name}_err")]
        pairs = [f"cov_{a}_{b}" for a, b in itertools.combinations(self.provenance.settings["parameters"], 2)]
        ranks = [f"{name}_rank" for name in self.parameters] if self.truth else []
        return (*estimates, *pairs, "n_quasars", *ranks)

    @property
    def limit(self) -> int | None:
        """How many different repeats there are, if their number is finite."""
        return len(self.quasars) if self.scheme == "jackknife" else None

    def row(self, k: int) -> Floats:
        """Repeat k, in the order of `columns`. It depends on the seed and on k alone."""
        settings, names = self.provenance.settings, self.provenance.settings["parameters"]
        rng = np.random.default_rng(np.random.SeedSequence(self.provenance.seed, spawn_key=(k,)))
        quasars, expansion = self._observe(k, rng)
        used, draws = pair(quasars, expansion, settings["extrapolate"])
        # Only the ranks need samples.
        sampling = Sampling(int(rng.integers(2**63)), effective_size=EFFECTIVE_SIZE if self.truth else 0)
        fit = calibrate_on(
            used, parse_form(used, evolve=settings["evolve"])[1], draws, sampling, self.provenance, expansion
        )
        mean, covariance = fit.mean, fit.covariance
        estimates = [(value, covariance[i, i] ** 0.5) for i, value in enumerate(mean)]
        ranks = [np.mean(fit.column(name) < self.truth[name]) for name in names] if self.truth else []
        if settings["omega_m"]:
            curve = scan_omega_m(fit.hubble_diagram(quasars).node_likelihood())
            omega_m, variance = curve.moments()
            estimates.append((omega_m, variance**0.5))
            ranks += [np.interp(self.truth["Omega_m0"], curve.grid, curve.cumulative())] if self.truth else []
        pairs = [covariance[i, j] for i, j in itertools.combinations(range(len(names)), 2)]
        return np.array([*itertools.chain(*estimates), *pairs, len(used), *ranks])

    def _observe(self, k: int, rng: np.random.Generator) -> tuple[Quasars, Reconstruction]:
        if self.mocks:
            likelihood = self.mocks.supernovae.redrawn(self.mocks.shape, rng)
            seed = int(rng.integers(2**63))
            quasars = simulate.observe(self.quasars, self.mocks.distances, rng, **self.mocks.relation)
            return quasars, condition([likelihood], self.expansion.options, seed)
        if callable(self.scheme):
            return self.scheme(self.quasars, k, rng), self.expansion
        count = len(self.quasars)
        rows = rng.integers(count, size=count) if self.scheme == "bootstrap" else np.delete(np.arange(count), k)
        return self.quasars[rows], self.expansion


def prepare(
    quasars: Quasars,
    supernovae: Supernovae | Reconstruction,
    scheme: str | Picker,
    *,
    seed: int,
    draws: int = 1000,
    evolve: Sequence[str] = (),
    extrapolate: bool = False,
    omega_m: bool = False,
) -> Job:
    """Do once what all repeats share. A given reconstruction is used as it is, with its own number of draws."""
    if not callable(scheme):
        checks.choice("scheme", scheme, SCHEMES)
    if not isinstance(supernovae, Supernovae | Reconstruction):
        raise InputError(f"repeats take Supernovae or a Reconstruction, not {type(supernovae).__name__}")
    if scheme == "mocks" and not isinstance(supernovae, Supernovae):
        raise InputError("mocks redraw the supernovae, so give the Supernovae and not their reconstruction")
    form = parse_form(quasars, evolve=evolve)[1]
    names = Relation.of(form, quasars, quasars.z).names
    expansion = reconstruct(supernovae, draws=draws, seed=seed) if isinstance(supernovae, Supernovae) else supernovae
    pair(quasars, expansion, extrapolate)
    settings = {
        "scheme": scheme if isinstance(scheme, str) else "function",
        "parameters": names,
        "evolve": form.evolve,
        "draws": len(expansion),
        "extrapolate": bool(extrapolate),
        "omega_m": bool(omega_m),
    }
    provenance = origin(quasars, form, expansion, settings, seed)
    if not isinstance(supernovae, Supernovae):
        return Job(quasars, expansion, scheme, None, None, provenance)

    # The reconstruction follows from the seed, and its last bits may depend on the BLAS, so it is not an input.
    inputs = {"quasars": quasars.digest, "supernovae": supernovae.digest}
    provenance = Provenance(inputs, settings, seed, provenance.simulated or scheme == "mocks")
    if scheme != "mocks":
        return Job(quasars, expansion, scheme, None, None, provenance)
    fit = calibrate(quasars, expansion, evolve=evolve, extrapolate=extrapolate, seed=seed)
    # Rounded, for the same reason.
    relation = {name: round(float(value), 6) for name, value in zip(names, fit.mean, strict=True)}
    true_omega_m = round(expansion.Omega_m0, 6)
    mocks = _Mocks(
        supernovae.likelihood(),
        flat_curves(expansion.grid, np.array([true_omega_m])),
        simulate.log_distance(quasars.z, Cosmology(H0=70.0, Omega_m0=true_omega_m)),
        relation | {"pivot": fit.relation.pivot},
    )
    truth = relation | ({"Omega_m0": true_omega_m} if omega_m else {})
    return Job(quasars, expansion, scheme, mocks, truth, provenance)
