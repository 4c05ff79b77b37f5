"""Samples of a posterior, and their summaries."""

import re
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import checks
from ..checks import Floats
from ..errors import InputError
from ..records import Provenance
from ..results import Result
from ..tables import cells
from ..tables.escapes import in_legend
from ..tables.results import UNCONSTRAINED, Quoted, flags, model_name, typeset_model
from ..tables.symbols import symbol

if TYPE_CHECKING:
    import getdist
    import pandas

ONE_SIGMA = 0.6827
# Of an estimate's lower end, median and upper end.
QUANTILES = (0.1587, 0.5, 0.8413)
# A bound cuts a posterior if this share of it lies within a tenth of a standard deviation: a Gaussian's share 2σ out.
_CUT_SHARE = 0.005
# A posterior this high at a bound, relative to its peak, gives only a limit: a Gaussian's height at 1σ.
_LIMIT_HEIGHT = 0.61
# In standard deviations: the most by which mean ± std may miss the median and the quantiles, and still stand for them.
_SYMMETRY = 0.1
# Fewer than this outside an interval leave its ends uncertain by more than about 0.1σ.
_TAIL_SAMPLES = 20


@dataclass(frozen=True)
class Estimate:
    """One parameter's marginal posterior. `lower` and `upper` are the 15.87% and 84.13% quantiles."""

    mean: float
    std: float
    median: float
    lower: float
    upper: float

    def __str__(self) -> str:
        places = max(0, 2 - int(np.floor(np.log10(self.std)))) if self.std > 0 else 6
        return f"{self.mean:.{places}f} ± {self.std:.{places}f}  [{self.lower:.{places}f}, {self.upper:.{places}f}]"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Samples:
    """What a sampler returns: equally weighted `samples`, shaped (n, k), worth `effective_size` independent ones.

    `mean` and `covariance` are the samples', or the quadrature's own where one made the samples. `log_likelihood`,
    if it is known, has ln L at each sample up to a constant, with Gaussian priors counted as data.
    """

    samples: Floats
    mean: Floats
    covariance: Floats
    effective_size: float
    converged: bool
    log_likelihood: Floats | None = None

    @staticmethod
    def of(
        samples: Floats, effective_size: float, converged: bool = True, log_likelihood: Floats | None = None
    ) -> "Samples":
        """With the samples' own mean and covariance."""
        mean = samples.mean(axis=0)
        covariance = np.cov(samples.T).reshape(samples.shape[1], samples.shape[1])
        return Samples(
            samples=samples,
            mean=mean,
            covariance=covariance,
            effective_size=effective_size,
            converged=converged,
            log_likelihood=log_likelihood,
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Posterior(Samples, Quoted, Result):
    """Equally weighted `samples` of the parameters `names`, shaped (n, k), worth `effective_size` independent ones.

    `posterior["H0"]` has one parameter's `mean`, `std` and `median`, and its 15.87% and 84.13% quantiles as `lower` and
    `upper`. `mean` and `covariance` follow `names`, and `log_likelihood`, if it is known, follows the samples.

    `bounds` holds the hard edges of the prior, as (low, high) with None for an open end, for those parameters that have
    any.
    """

    names: tuple[str, ...]
    provenance: Provenance
    bounds: dict[str, tuple[float | None, float | None]] = field(default_factory=dict)
    faults: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()

    CONVENTION = "mean ± {error} or, if skewed, median and central {level}; limits hold {limit} of the posterior"

    def column(self, name: str) -> Floats:
        """The samples of one parameter."""
        return self.samples[:, self._index(name)]

    def __getitem__(self, name: str) -> Estimate:
        k = self._index(name)
        lower, median, upper = np.quantile(self.samples[:, k], QUANTILES).tolist()
        return Estimate(float(self.mean[k]), float(np.sqrt(self.covariance[k, k])), median, lower, upper)

    def __contains__(self, name: object) -> bool:
        return name in self.names

    def quantiles(self, name: str, cl: float = ONE_SIGMA) -> tuple[float, float]:
        """The ends of the equal-tailed interval that holds `cl` of the posterior."""
        tail = (1 - checks.level(cl)) / 2
        lower, upper = np.quantile(self.column(name), [tail, 1 - tail]).tolist()
        return lower, upper

    def highest_density(self, name: str, cl: float = ONE_SIGMA) -> tuple[float, float]:
        """The ends of the shortest interval that holds `cl` of the posterior."""
        ordered = np.sort(self.column(name))
        inside = min(int(checks.level(cl) * len(ordered)), len(ordered) - 1)
        widths = ordered[inside:] - ordered[: len(ordered) - inside]
        best = int(np.argmin(widths))
        # The width is flat near its minimum, so the raw argmin is noisy. A cubic through its neighbours is not.
        reach = min(best, len(widths) - 1 - best, len(widths) // 4)
        if reach > 10:
            near = np.arange(best - reach, best + reach + 1)
            smooth = near[np.argmin(np.polynomial.Polynomial.fit(near, widths[near], 3)(near))]
            # Where a long tail begins among the neighbours, no cubic follows them.
            best = smooth if widths[smooth] < (1 + 3 / len(ordered) ** 0.5) * widths[best] else best
        return float(ordered[best]), float(ordered[best + inside])

    def quotes(self, cl: float | None = None) -> dict[str, cells.Cell]:
        if cl is not None and (1 - checks.level(cl)) * self.effective_size < _TAIL_SAMPLES:
            raise InputError(
                f"{self.effective_size:,.0f} effective samples are too few for cl = {cl}; "
                f"give effective_size={_TAIL_SAMPLES / (1 - cl):.0f} or more"
            )
        return {name: self._quote(name, cl) for name in self.names}

    def to_pandas(self) -> "pandas.DataFrame":
        """One row a sample, one column a parameter."""
        import pandas

        return pandas.DataFrame(self.samples.copy(), columns=list(self.names))

    def to_getdist(self, label: str | None = None) -> "getdist.MCSamples":
        """The samples for GetDist, with symbols, the prior's edges and any likelihoods. Copies become weights.

        `label` is for its legends, and by default names the model and the data. In a name, what it forbids becomes "_".
        """
        from getdist import MCSamples

        safe = {name: re.sub(r"[\s*?]", "_", name) for name in self.names}
        ranges = {safe[name]: ends for name, ends in self.bounds.items()}
        usual = ", ".join(filter(None, [model_name(self.provenance.settings), getattr(self, "label", "")]))
        title = typeset_model(in_legend((str(label or usual) or type(self).__name__) + flags(self)))
        labels = [symbol(name).math for name in self.names]
        converted = MCSamples(names=list(safe.values()), labels=labels, ranges=ranges, label=title)
        # Copies of a draw can differ in what was drawn afterwards. GetDist sees their kinship if they are neighbours.
        _, first, which = np.unique(self.samples[:, 0], return_index=True, return_inverse=True)
        order = np.argsort(first[which], kind="stable")
        starts = np.flatnonzero(np.diff(self.samples[order], axis=0, prepend=np.nan).any(axis=1))
        rows = order[starts]
        copies = np.diff(starts, append=len(order))
        costs = None if self.log_likelihood is None else -self.log_likelihood[rows]
        # Samples given to the constructor would make it print.
        converted.setSamples(self.samples[rows], weights=copies.astype(float), loglikes=costs)
        converted.updateBaseStatistics()
        return converted

    def summary(self) -> dict[str, Any]:
        return {
            "parameters": {name: vars(self[name]) for name in self.names},
            "covariance": self.covariance.tolist(),
            "effective_size": self.effective_size,
            "converged": self.converged,
        } | super().summary()

    def __repr__(self) -> str:
        title = f"{type(self).__name__}{self.provenance.tag}: {self.effective_size:,.0f} effective samples"
        width = max(map(len, self.names), default=0)
        rows = [f"{name:{width}} = {self[name]}" for name in self.names]
        return self._printed(title, [*rows, *self._remarks()])

    def _faults(self) -> list[str]:
        unconverged = [] if self.converged else ["NOT CONVERGED: the samples may not follow the posterior"]
        return [*unconverged, *self.faults]

    def _cautions(self) -> list[str]:
        return [*self._cuts(), *self.cautions]

    def _quote(self, name: str, cl: float | None) -> cells.Cell:
        estimate = self[name]
        values = self.column(name)
        floor, ceiling = (_piles_up(values, end) for end in self.bounds.get(name, (None, None)))
        if floor and ceiling:
            return UNCONSTRAINED
        if floor or ceiling:
            level = cl or cells.LIMIT_LEVEL
            end = float(np.quantile(values, level if floor else 1 - level))
            return cells.limit("<" if floor else ">", end, estimate.upper - estimate.lower, level)
        lower, upper = (estimate.lower, estimate.upper) if cl is None else self.quantiles(name, cl)
        error = estimate.std * (1 if cl is None else NormalDist().inv_cdf((1 + cl) / 2))
        gaussian = estimate.mean + error * np.array([-1, 0, 1])
        if np.abs(gaussian - (lower, estimate.median, upper)).max() <= _SYMMETRY * estimate.std:
            return cells.measurement(estimate.mean, error)
        return cells.measurement(estimate.median, upper - estimate.median, estimate.median - lower)

    def _cuts(self) -> list[str]:
        return [
            f"the prior's edge at {name} = {end:g} cuts its posterior"
            for name, ends in self.bounds.items()
            for side, end in enumerate(ends)
            if end is not None and self._is_cut(name, side, end)
        ]

    def _is_cut(self, name: str, side: int, end: float) -> bool:
        """Whether `end`, the lower bound (side 0) or the upper one (side 1), cuts the posterior."""
        return self._share_at_edge(name, end) > _CUT_SHARE

    def _share_at_edge(self, name: str, end: float) -> float:
        values = self.column(name)
        return float(np.mean(abs(values - end) < 0.1 * values.std()))

    def _index(self, name: str) -> int:
        if name not in self.names:
            raise InputError(f"there is no parameter {name!r}; this result has {', '.join(self.names)}")
        return self.names.index(name)


def _piles_up(values: Floats, end: float | None) -> bool:
    """Whether the density at the bound `end` is near its peak."""
    if end is None or not np.ptp(values):
        return False
    distances = np.abs(values - end)
    lower, upper = np.quantile(distances, QUANTILES[::2])
    # Bins a quarter of a standard deviation wide, from the bound to the furthest sample. Empty ones are left out.
    bins, counts = np.unique(distances // ((upper - lower or np.ptp(values)) / 8), return_counts=True)
    return bool(bins[0] == 0 and counts[0] > _LIMIT_HEIGHT * counts.max())
