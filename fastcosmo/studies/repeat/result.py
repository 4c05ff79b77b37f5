"""The table of repeated calibrations or fits, and its summary."""

import copy
import functools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ... import checks
from ...checks import Floats
from ...errors import InputError
from ...files import PathLike
from ...inference.posterior import ONE_SIGMA, QUANTILES, Estimate
from ...records import Provenance
from ...results import Result
from ...tables import cells
from ...tables.results import flags
from ...tables.table import Table
from .rows import Columns, Plan, Rows

if TYPE_CHECKING:
    import pandas

    from .parquet import Dataset

_LEVELS = (ONE_SIGMA, 0.95)
# A reason may quote its repeat's own numbers, so there can be as many as there are rows.
_MAX_REASONS = 10


@dataclass(frozen=True, eq=False, repr=False)
class Repeats(Result):
    """A table with one row a repeat: `table["gamma"]` is a column, NaN where the repeat failed.

    The rows of a run with `out` stay in its folder and are read when asked for. A pickle or a saved file has them all.
    """

    plan: Plan
    rows: "Rows | Dataset"

    @classmethod
    @checks.keywords()
    def read(cls, folder: PathLike) -> "Repeats":
        """The repeats that a run with `out=folder` has finished, even if it is still running."""
        from . import parquet

        return cls(*parquet.read(Path(folder).resolve()))

    @property
    def provenance(self) -> Provenance:  # type: ignore[override]
        """The inputs, settings and seed."""
        return self.plan.provenance

    @property
    def parameters(self) -> tuple[str, ...]:
        """The names of what each repeat estimates."""
        return self.plan.parameters

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the table's columns."""
        return self.plan.all_columns

    @property
    def truth(self) -> dict[str, float] | None:
        """The values from which mocks were drawn."""
        return self.plan.truth

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, name: object) -> bool:
        return name in self.columns

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns)

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._whole([name])[name]

    def chunks(self, *names: str) -> Iterator[Columns]:
        """These columns (by default all) in consecutive pieces, for a table that is too long for memory."""
        return self.rows.chunks([checks.choice("column", name, self.columns) for name in names or self.columns])

    def to_pandas(self) -> "pandas.DataFrame":
        """The whole table."""
        import pandas

        return pandas.DataFrame(self._whole(self.columns))

    def to_latex(self) -> str:
        """A LaTeX `tabular` of each parameter's spread and mean quoted error, and for mocks its bias and coverage."""
        titles = ["Mean ± spread", "Quoted error"]
        if self.truth:
            titles += ["Truth", "Bias", *(f"Within {cl:.0%}" for cl in _LEVELS)]
        rows = []
        for name, entry in self._summary["parameters"].items():
            row = [cells.measurement(entry["mean"], entry["std"]), cells.number(entry["mean_error"], "#.2g")]
            if "truth" in entry:
                row += [cells.number(entry["truth"], ".5g"), cells.measurement(entry["bias"], entry["bias_error"])]
                row += [cells.text(f"{each['share']:.1%}") for each in entry["coverage"]]
            rows.append([cells.parameter(name), *row, *[cells.text("")] * (len(titles) - len(row))])
        header = list(map(cells.text, ["Parameter" + flags(self), *titles]))
        return Table(header, rows, f"{len(self):,} repeats by {self.plan.scheme}", self.notes).latex()

    def coverage(self, name: str, cl: float | Sequence[float] = ONE_SIGMA) -> Any:
        """The share of the successful mocks whose equal-tailed interval at each level `cl` holds the truth."""
        if f"{checks.choice('name', name, self.parameters)}_rank" not in self.columns:
            if self.truth is not None:
                raise InputError(f"the model from which these mocks were drawn has no {name}, so it has no coverage")
            raise InputError(f"coverage needs a known truth, from scheme='mocks'; these are {self.plan.scheme!r}")
        levels = np.array([checks.level(each) for each in np.ravel(cl).tolist()])
        held = np.zeros(len(levels))
        count = 0
        for (rank,) in self.successes(f"{name}_rank"):
            held += np.searchsorted(np.sort(abs(2 * rank - 1)), levels, side="right")
            count += len(rank)
        if not count:
            raise InputError("no repeat succeeded, so there is no coverage")
        return held / count if np.ndim(cl) else float(held[0] / count)

    def successes(self, *names: str) -> Iterator[Floats]:
        """Numeric columns without the failed rows, in pieces shaped (len(names), rows)."""
        for chunk in self.chunks(*names):
            piece = np.array([chunk[name] for name in names], dtype=np.float64)
            if (good := ~np.isnan(piece).any(axis=0)).any():
                yield piece[:, good]

    def summary(self) -> dict[str, Any]:
        """The spread of the estimates, and for mocks their bias and coverage, as plain values for JSON."""
        return copy.deepcopy(self._summary) | super().summary()

    @functools.cached_property
    def _summary(self) -> dict[str, Any]:
        failed = 0
        reasons = Counter[str]()
        for chunk in self.chunks("reason"):
            for reason in filter(None, chunk["reason"]):
                failed += 1
                if reason in reasons or len(reasons) < _MAX_REASONS:
                    reasons[reason] += 1
        return {
            "scheme": self.plan.scheme,
            "repeats": len(self),
            "failed": failed,
            "reasons": dict(reasons.most_common()),
            **(self._statistics(len(self) - failed) if failed < len(self) else {"parameters": {}, "covariance": []}),
            "seed": self.provenance.seed,
        }

    def _statistics(self, count: int) -> dict[str, Any]:
        """Over the `count` successes. Only the quantiles need a whole column, and they take one at a time."""
        names = self.parameters
        means, errors = (self._means(each, count) for each in (names, [f"{name}_err" for name in names]))
        deviations = (piece - means[:, None] for piece in self.successes(*names))
        scatter = sum((each @ each.T for each in deviations), np.zeros((len(names), len(names)))) / max(count - 1, 1)
        # Jackknife samples share all but one candle, so their spread understates the error by this factor.
        factor = (self.plan.limit - 1) / math.sqrt(self.plan.limit) if self.plan.limit else 1.0
        parameters: dict[str, dict[str, Any]] = {}
        for k, name in enumerate(names):
            mean = float(means[k])
            spread = math.sqrt(scatter[k, k])
            std = factor * spread
            lower, median, upper = self._quantiles(name, count)
            if self.plan.limit:
                lower, upper = mean - std, mean + std
            entry = vars(Estimate(mean, std, median, lower, upper)) | {"spread": spread, "mean_error": float(errors[k])}
            if self.truth and name in self.truth:
                entry["truth"] = self.truth[name]
                entry["bias"] = mean - self.truth[name]
                entry["bias_error"] = spread / math.sqrt(count)
                entry["coverage"] = [
                    {"cl": cl, "share": share, "error": math.sqrt(cl * (1 - cl) / count)}
                    for cl, share in zip(_LEVELS, self.coverage(name, _LEVELS).tolist(), strict=True)
                ]
            parameters[name] = entry
        return {"parameters": parameters, "covariance": (factor**2 * scatter).tolist()}

    def _means(self, names: Sequence[str], count: int) -> Floats:
        return sum((piece.sum(axis=1) for piece in self.successes(*names)), np.zeros(len(names))) / count

    def _quantiles(self, name: str, count: int) -> list[float]:
        column = np.empty(count)
        filled = 0
        for (values,) in self.successes(name):
            column[filled : filled + len(values)] = values
            filled += len(values)
        return np.quantile(column, QUANTILES, overwrite_input=True).tolist()

    def _faults(self) -> list[str]:
        return [*self.plan.faults, *(["no repeat succeeded"] if self._summary["failed"] == len(self) else [])]

    def _cautions(self) -> list[str]:
        plan = self.plan
        successes = len(self) - self._summary["failed"]
        notes: list[str] = []
        if not successes:
            return notes
        if successes < len(self):
            notes.append("the statistics leave out the failed repeats, which may not be typical ones")
        if plan.scheme in ("bootstrap", "jackknife"):
            notes.append(f"only the {plan.noun} are resampled, so the ± lacks the error of the {plan.calibrators}")
        if plan.limit:
            notes.append("the ± is the jackknife error, the spread times (N − 1)/√N")
            if successes < plan.limit:
                notes.append(f"it rests on only {successes:,} of the {plan.limit:,} samples")
        if plan.noun and "Omega_m0" in self.parameters:
            notes.append(f"Omega_m0 is not independent of the {plan.calibrators} that calibrate the {plan.noun}")
            if not plan.has_trend:
                notes.append("Omega_m0 allows for no trend in redshift, and any trend would bias it")
        return [*notes, *plan.cautions]

    def __repr__(self) -> str:
        summary = self._summary
        tag = self.provenance.tag
        lines = []
        width = max(map(len, self.parameters))
        for name, entry in summary["parameters"].items():
            estimate = Estimate(entry["mean"], entry["std"], entry["median"], entry["lower"], entry["upper"])
            lines.append(f"{name:{width}} = {estimate}  mean quoted error {entry['mean_error']:.3g}")
            if "truth" in entry:
                cover = (f"{c['share']:.1%} ± {c['error']:.1%} at {c['cl']:.1%}" for c in entry["coverage"])
                bias = f"truth {entry['truth']:.5g}, bias {entry['bias']:+.2g} ± {entry['bias_error']:.2g}"
                lines.append(f"{'':{width}}   {bias}, coverage {' and '.join(cover)}")
        lines += [f"{count:,} failed with {reason}" for reason, count in list(summary["reasons"].items())[:3]]
        return self._printed(f"Repeats{tag}: {len(self):,} by {self.plan.scheme}, {summary['failed']:,} failed", lines)

    def __getstate__(self) -> dict[str, Any]:
        whole = self._whole([*self.plan.columns, "reason"])
        reasons = tuple(whole.pop("reason"))
        return {"plan": self.plan, "rows": Rows(0, self.plan.columns, np.array(list(whole.values())), reasons)}

    def _whole(self, names: Sequence[str]) -> Columns:
        chunks = list(self.chunks(*names))
        return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in names}
