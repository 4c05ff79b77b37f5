"""What a cosmological fit is given: sorted by kind, checked for overlaps, and turned into likelihoods."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from .. import checks
from ..candles.diagram import HubbleDiagram
from ..candles.likelihood import CandleLikelihood, marginal
from ..catalogs import Candles, Masers
from ..catalogs.overlap import refuse_overlap, resemblance
from ..checks import Floats
from ..errors import InputError
from ..masers.hosts import hosts_of
from ..models.integrator import LATE
from ..models.theory import Theory
from ..probes.compressed import ProbeLikelihood
from ..probes.gaussian import GaussianPrior, refuse_repeated
from ..probes.labels import numbered, phrase
from ..probes.nodal import NodeLikelihood
from ..probes.probe import Probe
from ..records import Provenance, notes_on

Fittable = Probe | Masers | GaussianPrior | Candles | HubbleDiagram


class DiagramLikelihood:
    """A diagram that does not know its calibrators: its points and their covariance, with no relation to refit.

    It answers a fit as a CandleLikelihood does.
    """

    label = "diagram"
    names = ()

    def __init__(self, diagram: HubbleDiagram) -> None:
        self.diagram = diagram
        self.likelihood = diagram.node_likelihood()
        self.grid = self.likelihood.grid
        self.digest = diagram.digest
        self.simulated = diagram.provenance.simulated
        self.notes = diagram.provenance.notes
        self.bounds: dict[str, tuple[float, float | None]] = {}

    def __len__(self) -> int:
        return len(self.diagram)

    def near(self, shape: Floats) -> NodeLikelihood:
        return self.likelihood

    def log_evidence(self, shapes: Floats) -> Floats:
        return -0.5 * self.likelihood.chi2(shapes)

    def best(self, shape: Floats) -> tuple[dict[str, float], float]:
        return {}, float(self.likelihood.chi2(shape[None])[0])

    def sample(self, shapes: Floats, rng: np.random.Generator) -> Floats:
        return np.empty((len(shapes), 0))

    def cautions(self, shape: Floats) -> Sequence[str]:
        return ()

    def distances(self, shape: Floats) -> tuple[Floats, Floats, Floats]:
        return self.diagram.z, self.diagram.log_distance, self.diagram.log_distance_err

    def to_limit(self, shape: Floats) -> Floats:
        return self.diagram.to_limit


CandleTerm = CandleLikelihood | DiagramLikelihood


@dataclass(frozen=True)
class Data:
    """Independent likelihoods. `catalogs` has the probes that are known row by row, by their digests.

    `cautions` say what a result depends on that the caller did not name, and `faults` are those of a diagram that is
    not refitted. The masers' distances keep their skewed errors if `two_sided`.
    """

    probes: tuple[ProbeLikelihood, ...] = ()
    masers: tuple[Masers, ...] = ()
    candles: tuple[CandleTerm, ...] = ()
    catalogs: dict[str, Probe] = field(default_factory=dict)
    cautions: tuple[str, ...] = ()
    two_sided: bool = True
    priors: tuple[GaussianPrior, ...] = ()
    faults: tuple[str, ...] = ()

    @cached_property
    def labels(self) -> list[str]:
        """One for each of the probes, masers, priors and candles, in that order. A second of a kind is "BAO 2"."""
        kinds = [each.label for each in self.probes] + ["masers"] * len(self.masers)
        kinds += [each.label for each in (*self.priors, *self.candles)]
        return numbered(kinds)

    @property
    def label(self) -> str:
        return phrase(self.labels)

    @property
    def counts(self) -> list[int]:
        """The points of each, or 0 for calibrators that were stored without that count."""
        return [each.n_points for each in self.probes] + [
            len(each) for each in (*self.masers, *self.priors, *self.candles)
        ]

    @property
    def measured(self) -> set[str]:
        """The parameters that the priors measure."""
        return {name for each in self.priors for name in each.names}

    @property
    def has_cepheids(self) -> bool:
        return any(each.has_cepheids for each in self.probes)

    @property
    def z_max(self) -> float:
        tops = [each.z_max for each in self.probes] + [each.grid.z_max for each in self.candles]
        return max(tops + [float(hosts_of(each).z.max()) for each in self.masers], default=LATE)

    def relation_names(self, taken: Collection[str]) -> list[tuple[str, ...]]:
        """Each candle's parameters. With several candles, or if one is `taken`, they end in a label: gamma_bursts."""
        if len(self.candles) < 2 and not any(name in taken for each in self.candles for name in each.names):
            return [tuple(each.names) for each in self.candles]
        endings = [label.replace(" ", "_") for label in self.labels[-len(self.candles) :]]
        return [tuple(f"{name}_{end}" for name in each.names) for each, end in zip(self.candles, endings, strict=True)]

    def provenance(self, settings: dict[str, Any], seed: int | None = None) -> Provenance:
        parts: tuple[Any, ...] = (*self.probes, *self.masers, *self.priors, *self.candles)
        inputs = {label: each.digest for label, each in zip(self.labels, parts, strict=True)}
        settings = settings | {"data": self.labels, "two_sided": self.two_sided}
        if self.masers:
            settings["sigma_pec"] = [each.sigma_pec for each in self.masers]
        for label, candles in zip(reversed(self.labels), reversed(self.candles), strict=False):
            if isinstance(candles, CandleLikelihood):
                settings[f"form of the {label}"] = vars(candles.form).copy()
                settings[f"trend of the {label}"] = candles.trend
                inputs |= {f"{label}, {name}": sha for name, sha in candles.inputs.items() if name != candles.label}
        notes = notes_on(zip(self.labels, parts, strict=True))
        return Provenance(inputs, settings, seed, any(each.simulated for each in parts), notes=notes)


def used(provenance: Provenance) -> list[str]:
    """The labels of a result's data."""
    return list(provenance.settings.get("data", provenance.inputs))


def gather(
    caller: str, given: Sequence[Any], theory: Theory, trend: bool | None, two_sided: bool, form: dict[str, Any]
) -> Data:
    """The likelihoods of what a user gave. `form` holds the options of `calibrate` that describe a relation."""
    if trend is not None:
        checks.flag("trend", trend)
    if len(given) == 1 and isinstance(given[0], list | tuple):
        given = given[0]
    if not given or not all(isinstance(each, Fittable) for each in given):
        kinds = ", ".join(type(each).__name__ for each in given) or "nothing"
        raise InputError(
            f"{caller} takes Supernovae, BAO, Chronometers, Masers, a GaussianPrior, and Candles or their "
            f"HubbleDiagram, and was given {kinds}"
        )
    probes = [each for each in given if isinstance(each, Probe)]
    masers = [each for each in given if isinstance(each, Masers)]
    candles = [each for each in given if isinstance(each, Candles | HubbleDiagram)]
    diagrams = [each for each in candles if isinstance(each, HubbleDiagram)]
    if form and len(diagrams) == len(candles):
        reason = "a diagram keeps its calibration's form" if diagrams else "there are no candles"
        raise InputError(f"{caller} has no use for {', '.join(form)}=, which would describe a relation: {reason}")
    priors = [each for each in given if isinstance(each, GaussianPrior)]
    for name in (name for each in priors for name in each.names):
        checks.choice(f"a parameter that a prior on {theory.title} names", name, theory.parameters)
    refuse_repeated(priors)
    refuse_overlap([*probes, *masers, *(each.candles if isinstance(each, HubbleDiagram) else each for each in candles)])
    if len(diagrams) == len(given) and not all(each.calibrators for each in diagrams):
        return _without_calibrators(diagrams, theory, trend)

    kept, cautions = _calibrators(diagrams, probes)
    likelihoods = (*kept, *(each.likelihood() for each in probes))
    terms = [marginal(each, trend, **({} if isinstance(each, HubbleDiagram) else form)) for each in candles]
    return Data(
        likelihoods,
        tuple(masers),
        tuple(terms),
        {each.digest: each for each in probes},
        cautions,
        checks.flag("two_sided", two_sided),
        tuple(priors),
    )


def _calibrators(diagrams: list[HubbleDiagram], probes: list[Probe]) -> tuple[list[ProbeLikelihood], tuple[str, ...]]:
    """The diagrams' calibrators that these probes cannot overlap, each once, and cautions on them."""
    kept: dict[str, ProbeLikelihood] = {}
    replaced: dict[str, ProbeLikelihood] = {}
    for diagram in diagrams:
        earlier = [each for each in kept.values() if each.digest not in {own.digest for own in diagram.calibrators}]
        for calibrator in diagram.calibrators:
            if any(_may_overlap(calibrator, probe) for probe in probes):
                replaced[calibrator.digest] = calibrator
            elif calibrator.digest not in kept and any(_may_overlap(calibrator, each) for each in earlier):
                raise InputError(
                    f"these diagrams were calibrated on different {calibrator.label}, which may overlap; "
                    f"give beside them the {calibrator.label} to be fitted"
                )
            else:
                kept[calibrator.digest] = calibrator

    notes = []
    if kept:
        labels = phrase([each.label for each in kept.values()])
        notes.append(f"fitted together with the {labels} that calibrated the diagram, and so not independent of them")
    if unused := replaced.keys() - {each.digest for each in probes}:
        labels = phrase(sorted({replaced[each].label for each in unused}))
        notes.append(
            f"the {labels} that calibrated the diagram are left out, since those beside it may overlap them; "
            "to fit both, give both"
        )
    if not all(each.calibrators for each in diagrams):
        notes.append("a diagram does not know its calibrators, so they are fitted only if they are given beside it")
    return list(kept.values()), tuple(notes)


def _may_overlap(calibrator: ProbeLikelihood, other: Probe | ProbeLikelihood) -> bool:
    """Whether they share objects, or might: a calibrator does not keep the rows of supernovae."""
    if calibrator.digest == other.digest:
        return True
    if calibrator.label != other.label or (isinstance(other, Probe) and other.independent):
        return False
    known = calibrator.footprint
    other_known = other.footprint
    if known is None or other_known is None:
        # Real data hold no mock, but a mock that went through a file looks real.
        is_forecast = other.simulated and not calibrator.simulated
        return not is_forecast and other.z.min() <= calibrator.z_max
    return bool(resemblance(known, other_known, is_real=not (calibrator.simulated or other.simulated)))


def _without_calibrators(diagrams: list[HubbleDiagram], theory: Theory, trend: bool | None) -> Data:
    if len(diagrams) > 1 or not theory.is_flat_lcdm:
        raise InputError(
            "a diagram made from an array of draws, or stored by an earlier version, does not know its calibrators, "
            "so by itself it gives only flat ΛCDM; pass them beside it, as in fit_cosmology(supernovae, diagram, ...)"
        )
    if trend is not None and trend != diagrams[0].trend:
        raise InputError(
            f"this diagram does not know its calibrators, so it cannot be refitted with trend={trend}; "
            "give that option to hubble_diagram, or pass the calibrators beside it"
        )
    note = "not independent of the distances that calibrated the diagram, which give most of its precision"
    return Data(
        candles=(DiagramLikelihood(diagrams[0]),), cautions=(note,), faults=diagrams[0].passed_on("the diagram")
    )
