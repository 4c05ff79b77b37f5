"""A Gaussian measurement of cosmological parameters, such as the compressed CMB."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from .. import checks
from ..checks import Floats
from ..errors import InputError
from ..records import Record, digest
from .covariance import cholesky_factor, symmetrised


@checks.keywords()
@dataclass(frozen=True, eq=False, repr=False)
class GaussianPrior(Record):
    """The `mean` and `covariance` of the parameters `names`. A fit takes it as data, and calls it by its `label`.

    They may be a model's own, or any of H0, h_rd, r_d, M, omega_m, omega_b, omega_bc and theta_star. The last three
    bring radiation into the fit. Two that are equal, or that both have theta_star, are refused unless `independent`.
    """

    names: tuple[str, ...]
    mean: Any
    covariance: Any
    _: KW_ONLY
    label: str = "prior"
    simulated: bool = False
    notes: tuple[str, ...] = ()
    independent: bool = False

    if TYPE_CHECKING:
        whitening: ClassVar[Floats]

    def __post_init__(self) -> None:
        names = (self.names,) if isinstance(self.names, str) or not np.iterable(self.names) else tuple(self.names)
        if not names or not all(isinstance(name, str) for name in names) or len({*names}) < len(names):
            raise InputError(f"names = {self.names!r} must name at least one parameter, and each once")
        if not isinstance(self.label, str) or not self.label.strip():
            raise InputError(f'label = {self.label!r} must be a name for these data, such as "CMB"')
        mean = np.atleast_1d(checks.finite("mean", self.mean)).copy()
        if mean.shape != (len(names),):
            raise InputError(f"mean has shape {mean.shape}, but there are {len(names)} names")
        if "theta_star" in names and not 0 < mean[names.index("theta_star")] < 0.1:
            raise InputError(
                "theta_star is in radians, about 0.0104; divide 100 θ* by 100, and its covariance to match"
            )
        covariance = symmetrised(np.atleast_2d(checks.floats("covariance", self.covariance)), len(names), "parameters")
        vars(self).update(names=tuple(map(str, names)), mean=mean, covariance=covariance, notes=tuple(self.notes))
        for flag in "simulated", "independent":
            checks.flag(flag, getattr(self, flag))
        vars(self)["whitening"] = np.linalg.inv(cholesky_factor(covariance, "parameter"))
        super().__post_init__()

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def digest(self) -> str:
        return digest(self.mean, self.covariance, list(" ".join(self.names).encode()))

    def __repr__(self) -> str:
        errors = np.sqrt(self.covariance.diagonal())
        rows = (
            f"{name} = {mean:.7g} ± {error:.2g}"
            for name, mean, error in zip(self.names, self.mean, errors, strict=True)
        )
        return "\n  ".join([f"GaussianPrior{' (simulated)' * self.simulated}: {self.label}", *rows, *self.notes])


def refuse_repeated(priors: Sequence[GaussianPrior]) -> None:
    """There is one sky, so two measurements of its acoustic scale are hardly ever independent."""
    for first, second in combinations(priors, 2):
        is_one_sky = "theta_star" in first.names and "theta_star" in second.names
        is_real = not (first.simulated or second.simulated)
        is_repeated = first.digest == second.digest or (is_one_sky and is_real)
        if is_repeated and not (first.independent or second.independent):
            raise InputError(
                f"the {first.label} and the {second.label} would count one measurement twice; give one, or "
                "independent=True if they really are independent"
            )
