"""Is a candle standard? The plain relation against each rival, and what each would do to the cosmology."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import checks
from ..candles.calibration import Calibration, calibrate_on
from ..candles.diagnostics.anomalies import Oddity, find_oddities
from ..candles.engines.distance_draws import Distances, origin, pair
from ..candles.engines.pooling import Sampling
from ..candles.relation.design import Design
from ..candles.relation.form import parse_form
from ..candles.trend.explanations import Rival, judge_rivals, rival_forms
from ..catalogs import Candles
from ..checks import Floats
from ..errors import InputError
from ..expansion.reconstruction import Reconstruction, reconstruct
from ..fits.posterior import fit_cosmology
from ..inference.goodness import chi2_tail
from ..probes.labels import phrase
from ..progress import progress_bar
from ..records import Provenance, Record
from ..results import Result
from ..tables import cells
from ..tables.table import Table

# An explanation is ruled out below this p-value.
LEVEL = 0.01
_SAMPLES = 2000
_BINS = 12
_FEWEST_A_BIN = 15
_MISFIT = 1e-3
_LABELS = {
    "plain": "the plain relation",
    "drift": "a drift",
    "flux_limit": "a flux limit",
    "covariate_scatter": "scatter in the covariate",
}
_NOT_TRIED = {
    "flux_limit": "a sample with upper limits is taken to hold all of its non-detections",
    "covariate_scatter": "it needs a single covariate",
}
_WOULD_TELL = {
    "flux_limit": "each object's own detection limit, or a deeper sample, would fix the selection",
    "covariate_scatter": "repeated measurements of the covariate would fix its scatter",
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Explanation(Record):
    """One row of an audit. `delta_chi2` is its gain over the plain relation, and `parameters` are its best fit.

    `p_value` comes from this many `mocks`, and `is_limit` says that none was as extreme as the data. Ωm is that of flat
    ΛCDM, and `log_bayes_factor` is for a departure from it; they are NaN where no fit gives them. `prediction`
    is the mean residual from the plain relation that it expects in each of the audit's bins.
    """

    name: str
    delta_chi2: float
    p_value: float
    mocks: int
    is_limit: bool
    gamma: float
    gamma_err: float
    parameters: dict[str, float]
    omega_m: float
    omega_m_err: float
    log_bayes_factor: float
    prediction: Floats

    @property
    def label(self) -> str:
        return _LABELS[self.name]

    @property
    def survives(self) -> bool:
        return self.p_value >= LEVEL

    @property
    def p_value_error(self) -> float:
        """From the number of mocks."""
        return math.sqrt(self.p_value * (1 - self.p_value) / max(self.mocks, 1))

    def summary(self) -> dict[str, Any]:
        numbers = {name: value for name, value in vars(self).items() if name not in ("name", "prediction")}
        known = {name: None if value != value else value for name, value in numbers.items()}
        return known | {"p_value_error": self.p_value_error, "survives": self.survives}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Audit(Result):
    """The `explanations`, which `report[name]` picks from, and the `oddities` of the residuals from the best of them.

    The names are "plain", "drift", "flux_limit" and "covariate_scatter". Each has the table's columns, as `delta_chi2`,
    `p_value`, `gamma`, `omega_m` and `log_bayes_factor`, and its best fit in `parameters`.

    `residual` is the mean of y less the plain relation in bins at the redshifts `z`, with the error `residual_err`.
    """

    explanations: tuple[Explanation, ...]
    oddities: tuple[Oddity, ...]
    z: Floats
    residual: Floats
    residual_err: Floats
    n_candles: int
    noun: str
    y_label: str
    faults: tuple[str, ...]
    provenance: Provenance

    def __getitem__(self, name: str) -> Explanation:
        by_name = {each.name: each for each in self.explanations}
        return by_name[checks.choice("explanation", name, by_name)]

    @property
    def survivors(self) -> list[str]:
        """The names of the explanations that the data allow."""
        return [each.name for each in self.explanations if each.survives]

    def _cautions(self) -> list[str]:
        notes = []
        if self._misfit:
            notes.append(f"no explanation follows the binned residuals: χ² ≥ {self._misfit:.1f} in {len(self.z)} bins")
        tried = [each.name for each in self.explanations]
        notes += [
            f"{_LABELS[name]} was not tried, since {why}" for name, why in _NOT_TRIED.items() if name not in tried
        ]
        unweighed = [each.label for each in self.explanations if math.isnan(each.log_bayes_factor)]
        if 0 < len(unweighed) < len(self.explanations):
            notes.append(f"no ln B for {phrase(unweighed)}: no smooth expansion history was found for that diagram")
        if any(each.found for each in self.oddities):
            notes.append("the mocks have none of the oddities found, so the p-values are only a guide")
        return notes

    @property
    def _misfit(self) -> float:
        """The least χ² of any explanation against the binned residuals if even that is too high, and else 0."""
        least = min(np.sum(((self.residual - each.prediction) / self.residual_err) ** 2) for each in self.explanations)
        return float(least) if chi2_tail(least, len(self.z) - 1) < _MISFIT else 0.0

    @property
    def verdict(self) -> str:
        """What is ruled out, what cannot be told apart, and what data would tell."""
        kept = [each for each in self.explanations if each.survives]
        if self._misfit:
            return (
                f"No explanation follows these {self.noun}' residuals, though {phrase([each.label for each in kept])} "
                "did best; something that was not tried is at work, so look at the figure and at the sub-samples."
            )
        if self["plain"].survives:
            spread = max(abs(each.gamma - self["plain"].gamma) for each in kept)
            return (
                f"The plain relation survives, so nothing here shows that these {self.noun} are not standard; the "
                f"rivals that they allow move γ by up to {spread:.2g}, which more objects or a wider range of redshift "
                "would narrow."
            )
        lost = [each.label for each in self.explanations if not each.survives]
        ruled_out = f"The data rule out {phrase(lost)}"
        if len(kept) == 1:
            return f"{ruled_out}, and leave only {kept[0].label}; that does not exclude a cause that was not tried."
        gammas = [each.gamma for each in kept]
        tests = [_WOULD_TELL[e.name] for e in kept if e.name in _WOULD_TELL]
        return (
            f"{ruled_out}, but cannot tell apart {phrase([each.label for each in kept])}, which give γ from "
            f"{min(gammas):.2f} to {max(gammas):.2f}; {', and '.join(tests)}."
        )

    def to_latex(self) -> str:
        """The table as a LaTeX `tabular`."""
        return self._table().latex()

    def summary(self) -> dict[str, Any]:
        return {
            "explanations": {each.name: each.summary() for each in self.explanations},
            "survivors": self.survivors,
            "oddities": [vars(each) | {"found": each.found} for each in self.oddities],
            "verdict": self.verdict,
            "n_candles": self.n_candles,
        } | super().summary()

    def __repr__(self) -> str:
        table = self._table()
        rows = [["", "Δχ²", "p", "survives", "γ", "Ωm", "ln B"], *([cell.plain for cell in row] for row in table.rows)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n  ".join([table.title, *lines, *table.notes])

    def _repr_html_(self) -> str:
        return self._table().html()

    def _table(self) -> Table:
        unknown = cells.text("none")
        rows = [
            [
                cells.text(each.name.replace("_", " ")),
                cells.number(each.delta_chi2, ".1f"),
                cells.Cell(f"$<{each.p_value:.1g}$", f"< {each.p_value:.1g}")
                if each.is_limit
                else cells.number(each.p_value, ".2g"),
                cells.text("yes" if each.survives else "no"),
                cells.measurement(each.gamma, each.gamma_err),
                unknown if math.isnan(each.omega_m) else cells.measurement(each.omega_m, each.omega_m_err),
                unknown if math.isnan(each.log_bayes_factor) else cells.number(each.log_bayes_factor, ".1f"),
            ]
            for each in self.explanations
        ]
        header = [
            cells.text(f"Explanation{self.provenance.tag}"),
            *map(cells.parameter, ("delta_chi2", "p_value")),
            cells.text("Survives"),
            *map(cells.parameter, ("gamma", "Omega_m0", "log_bayes_factor")),
        ]
        title = f"Audit{self.provenance.tag}: {self.n_candles:,} {self.noun}{'' if self.valid else ', NOT VALID'}"
        return Table(header, rows, title, [*map(str, self.oddities), *self.notes, self.verdict])


@checks.keywords()
def audit(
    candles: Candles,
    expansion: Distances,
    *,
    mocks: int = 200,
    covariates: Sequence[str] = (),
    groups: str | None = None,
    extrapolate: bool = False,
    seed: int | None = None,
    progress: bool = False,
) -> Audit:
    """Fit the plain relation, a drift, a flux limit and scatter in the covariate, and judge each by its own `mocks`.

    `covariates` join every one of them. `groups` names the column whose sub-samples are tested for offsets, by default
    "group" if there is one. Ωm and the evidence against ΛCDM come from all the given candles, as in a Hubble diagram.
    """
    mocks = checks.count("mocks", mocks, low=round(1 / LEVEL), high=10**6)
    seed = checks.seed(seed)
    candles, plain = parse_form(candles, covariates=covariates)
    groups = "group" if groups is None and "group" in candles.extra else groups
    parse_form(candles, groups=groups)
    used, draws = pair(candles, expansion, extrapolate)
    settings = vars(plain) | {"mocks": mocks, "groups": groups, "extrapolate": bool(extrapolate)}
    provenance = origin(candles, plain, expansion, settings, seed)
    forms = rival_forms(plain, candles)
    designs = {name: Design.of(form, used, draws.mean) for name, form in forms.items()}
    reconstruction = expansion if isinstance(expansion, Reconstruction) else None
    with progress_bar(progress, "audit", len(forms) * mocks, " mocks") as advance:
        rivals = judge_rivals(designs, draws, mocks, np.random.default_rng(seed), advance)
        sampling = Sampling(seed, effective_size=_SAMPLES)
        fits = {
            name: calibrate_on(used, form, draws, sampling, provenance, reconstruction) for name, form in forms.items()
        }
        cosmologies = {name: _cosmology(fit, candles, seed) for name, fit in fits.items()}

    base = rivals["plain"].design.linearise(rivals["plain"].pivoted)
    parts = np.array_split(np.argsort(used.z, kind="stable"), min(_BINS, max(len(used) // _FEWEST_A_BIN, 2)))

    def binned(values: Floats) -> Floats:
        return np.array([np.average(values[part], weights=base.information[part]) for part in parts])

    explanations = tuple(
        Explanation(
            name=name,
            delta_chi2=rivals["plain"].chi2 - rival.chi2,
            p_value=rival.p_value,
            mocks=rival.mocks,
            is_limit=rival.mocks > 0 and rival.matches == 0,
            gamma=fits[name]["gamma"].mean,
            gamma_err=fits[name]["gamma"].std,
            parameters=rival.design.relation.public(rival.pivoted),
            prediction=binned(_unexplained(rivals["plain"]) - _unexplained(rival)),
            **cosmologies[name],
        )
        for name, rival in rivals.items()
    )
    allowed = sorted((name for name in rivals if rivals[name].p_value >= LEVEL), key=lambda name: rivals[name].chi2)
    simplest = ["plain"] if "plain" in allowed else allowed
    return Audit(
        explanations=explanations,
        oddities=find_oddities({_LABELS[name]: fits[name] for name in simplest}, candles, groups),
        z=binned(used.z),
        residual=binned(base.residual),
        residual_err=np.array([base.information[part].sum() ** -0.5 for part in parts]),
        n_candles=len(used),
        noun=candles.noun,
        y_label=candles.y_label,
        faults=tuple(f"with {_LABELS[name]}, {fit.notes[0]}" for name, fit in fits.items() if not fit.valid),
        provenance=provenance,
    )


def _unexplained(rival: Rival) -> Floats:
    """Each y less what this explanation expects of it."""
    scatter = rival.design.scatter(rival.pivoted)
    return scatter.residual - scatter.moments()[0]


def _cosmology(fit: Calibration, candles: Candles, seed: int) -> dict[str, Any]:
    """Ωm, and ln B against ΛCDM, if this explanation were the whole story."""
    found = dict.fromkeys(("omega_m", "omega_m_err", "log_bayes_factor"), math.nan)
    try:
        diagram = fit.hubble_diagram(candles, trend=False)
        omega_m = fit_cosmology(diagram, effective_size=_SAMPLES // 4, seed=seed)["Omega_m0"]
        found |= {"omega_m": omega_m.mean, "omega_m_err": omega_m.std}
        history = reconstruct(diagram, seed=seed)
        found["log_bayes_factor"] = history.log_bayes_factor if history.converged else math.nan
    except InputError:  # An array of draws, or a slope that cancels the distance.
        pass
    return found
