"""The table of repeated calibrations, and its summary."""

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

from .. import checks
from ..checks import Floats
from ..errors import InputError
from ..files import PathLike
from ..inference.posterior import ONE_SIGMA, QUANTILES, Estimate
from ..records import Provenance, Record
from .rows import Columns, Plan, Rows

if TYPE_CHECKING:
    import pandas

    from .store import Dataset

_LEVELS = (ONE_SIGMA, 0.95)
# A reason may quote its repeat's own numbers, so there can be as many as there are rows.
_MAX_REASONS = 10


@dataclass(frozen=True, eq=False, repr=False)
class Repeats(Record):
    """A table with one row a repeat: `table["gamma"]` is a column, NaN where the repeat failed.

    The rows of a run with `out` stay in its folder and are read when asked for. A pickle or a saved file has them all.
    """

    plan: Plan
    rows: "Rows | Dataset"

    @classmethod
    def read(cls, folder: PathLike) -> "Repeats":
        """The repeats that a run with `out=folder` has finished, even if it is still running."""
        from . import store

        return cls(*store.read(Path(folder).resolve()))

    @property
    def provenance(self) -> Provenance:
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

    def coverage(self, name: str, cl: float | Sequence[float] = ONE_SIGMA) -> Any:
        """The share of the successful mocks whose equal-tailed interval at each level `cl` holds the truth."""
        if f"{checks.choice('name', name, self.parameters)}_rank" not in self.columns:
            raise InputError(f"coverage needs a known truth, from scheme='mocks'; these are {self.plan.scheme!r}")
        levels = np.array([checks.level(each) for each in np.ravel(cl).tolist()])
        held, count = np.zeros(len(levels)), 0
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
        return copy.deepcopy(self._summary)

    @functools.cached_property
    def _summary(self) -> dict[str, Any]:
        failed, reasons = 0, Counter[str]()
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
            **(self._statistics() if failed < len(self) else {"parameters": {}, "covariance": []}),
            "seed": self.provenance.seed,
            "simulated": self.provenance.simulated,
        }

    def _statistics(self) -> dict[str, Any]:
        names, size = self.parameters, len(self.parameters)
        table = np.hstack([*self.successes(*names, *(f"{name}_err" for name in names))])
        count, mean = table.shape[1], table.mean(axis=1)
        covariance = np.cov(table[:size], ddof=min(1, count - 1))
        spread = np.sqrt(np.diag(covariance))
        lower, median, upper = np.quantile(table[:size], QUANTILES, axis=1)
        std = spread
        if self.plan.limit:
            # Jackknife samples share all but one quasar, so their spread understates the error by this factor.
            factor = (self.plan.limit - 1) / math.sqrt(self.plan.limit)
            std, covariance = factor * spread, factor**2 * covariance
            lower, upper = mean[:size] - std, mean[:size] + std
        parameters: dict[str, dict[str, Any]] = {}
        for k, name in enumerate(names):
            entry = vars(Estimate(*(float(each[k]) for each in (mean, std, median, lower, upper))))
            parameters[name] = entry = entry | {"spread": float(spread[k]), "mean_error": float(mean[size + k])}
            if self.truth and name in self.truth:
                entry["truth"], entry["bias"] = self.truth[name], entry["mean"] - self.truth[name]
                entry["bias_error"] = entry["spread"] / math.sqrt(count)
                entry["coverage"] = [
                    {"cl": cl, "share": share, "error": math.sqrt(cl * (1 - cl) / count)}
                    for cl, share in zip(_LEVELS, self.coverage(name, _LEVELS).tolist(), strict=True)
                ]
        return {"parameters": parameters, "covariance": covariance.tolist()}

    def __repr__(self) -> str:
        summary = self._summary
        lines = [f"Repeats{self.provenance.tag}: {len(self):,} by {self.plan.scheme}, {summary['failed']:,} failed"]
        width = max(map(len, self.parameters))
        for name, entry in summary["parameters"].items():
            estimate = Estimate(entry["mean"], entry["std"], entry["median"], entry["lower"], entry["upper"])
            lines.append(f"{name:{width}} = {estimate}  mean quoted error {entry['mean_error']:.3g}")
            if "truth" in entry:
                cover = (f"{c['share']:.1%} ± {c['error']:.1%} at {c['cl']:.1%}" for c in entry["coverage"])
                bias = f"truth {entry['truth']:.5g}, bias {entry['bias']:+.2g} ± {entry['bias_error']:.2g}"
                lines.append(f"{'':{width}}   {bias}, coverage {' and '.join(cover)}")
        if self.plan.scheme in ("bootstrap", "jackknife"):
            lines.append("Only the quasars are resampled, so the ± lacks the supernovae's part of the quoted error.")
        if self.plan.limit:
            lines.append("The ± is the jackknife error, the spread times (N − 1)/√N.")
            if (used := len(self) - summary["failed"]) < self.plan.limit:
                lines.append(f"It rests on only {used:,} of the {self.plan.limit:,} samples.")
        if "Omega_m0" in self.parameters:
            lines.append("Omega_m0 is not independent of the supernovae that calibrate the quasars.")
        lines += [f"{count:,} failed with {reason}" for reason, count in list(summary["reasons"].items())[:3]]
        return "\n  ".join(lines)

    def __getstate__(self) -> dict[str, Any]:
        whole = self._whole([*self.plan.columns, "reason"])
        reasons = tuple(whole.pop("reason"))
        return {"plan": self.plan, "rows": Rows(0, self.plan.columns, np.array(list(whole.values())), reasons)}

    def _whole(self, names: Sequence[str]) -> Columns:
        chunks = list(self.chunks(*names))
        return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in names}
