"""The measurements that are linear in a model's values and in its curve: Gaussian priors, and supernovae's offsets."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..checks import Floats
from ..errors import InputError
from ..kernels.fits.chi2 import Linear
from ..models.nodes import NODES, Grid
from ..models.theory import Theory
from ..probes.compressed import ProbeLikelihood
from .given import Data

OF_THEORY = -1
# A prior on a derived parameter leaves a bent valley. In one ten times narrower than this, fits stop short.
_FINEST_DERIVED = 1e-5


class Rows(NamedTuple):
    """The kernel's `table`, and for each row the place of its data set among the labels, or OF_THEORY."""

    table: Linear
    owners: NDArray[np.intp]


class Offsets(NamedTuple):
    """Rows of unit error: data = by_node · g + by_modulus · 5 log10 H0 + by_magnitude · M."""

    by_node: Floats
    by_modulus: Floats
    by_magnitude: Floats
    data: Floats

    @classmethod
    def of(cls, supernovae: ProbeLikelihood, grid: Grid) -> "Offsets":
        rows = supernovae.offsets
        return cls(np.einsum("rj,jk->rk", rows[:, :NODES], grid.matrix(supernovae.z)), *rows[:, NODES:].T)

    def magnitude(self, from_curve: Floats, h0: Floats) -> tuple[Floats, float]:
        """The best M for each by_node[0] · g and H0, and its error given those."""
        left = self.data[0] - from_curve - self.by_modulus[0] * 5 * np.log10(h0)
        return left / self.by_magnitude[0], 1 / abs(float(self.by_magnitude[0]))


def magnitude_name(label: str) -> str:
    """That of M for one of several sets of supernovae."""
    return f"M_{label.replace(' ', '_')}"


def refuse_narrow_priors(data: Data, theory: Theory, derived: Collection[str]) -> None:
    """Those on `derived` parameters. In a GaussianPrior, what counts is each one's error given the others."""
    widths = [(name, mean, sd) for name, (mean, sd) in theory.priors.items()]
    for prior in data.priors:
        widths += zip(prior.names, prior.mean, 1 / np.linalg.norm(prior.whitening, axis=0), strict=True)
    for name, mean, sd in widths:
        if name in derived and sd < _FINEST_DERIVED * abs(mean):
            raise InputError(
                f"a prior holds {name} to {mean:g} ± {sd:.2g}, which is too narrow to fit, since {name} follows from "
                f"other parameters here; give it an sd above {_FINEST_DERIVED * abs(mean):.6g}"
            )


def linear_rows(data: Data, theory: Theory, slots: Sequence[str], grid: Grid, has_magnitude: bool) -> Rows:
    """Unless M is a parameter, it takes its best value, and the row that holds it drops out."""
    by_value, by_node, values, owners = [], [], [], []

    def add(owner: int, names: Sequence[str], weights: Floats, value: float, nodes: Floats | float = 0.0) -> None:
        row = np.zeros(len(slots))
        row[[slots.index(name) for name in names]] = weights
        by_value.append(row)
        by_node.append(np.broadcast_to(nodes, NODES))
        values.append(value)
        owners.append(owner)

    for name, (mean, sd) in theory.priors.items():
        add(OF_THEORY, [name], np.array([1 / sd]), mean / sd)
    for owner, prior in enumerate(data.priors, len(data.probes) + len(data.masers)):
        for weights in prior.whitening:
            add(owner, prior.names, weights, float(weights @ prior.mean))
    for owner, probe in enumerate(data.probes):
        if len(probe.offsets) > (first := 0 if has_magnitude else 1):
            for nodes, by_modulus, by_magnitude, value in list(zip(*Offsets.of(probe, grid), strict=True))[first:]:
                add(owner, ["H0_modulus", "M"], np.array([by_modulus, by_magnitude]), value, nodes)
    nodal = np.reshape(by_node, (-1, NODES))
    table = Linear(
        np.reshape(by_value, (-1, len(slots))), nodal if nodal.any() else np.zeros((len(nodal), 0)), np.array([values])
    )
    return Rows(table, np.array(owners, dtype=np.intp))


def expected_rows(table: Linear, values: Floats, shape: Floats) -> Floats:
    """Given one model's values and curve."""
    return table.by_value @ values + (table.by_node @ shape if table.by_node.size else 0)
