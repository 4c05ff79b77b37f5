"""How well the mean of a reconstruction fits its data."""

from dataclasses import dataclass

from ..models.background import Background
from .sampler import Chi2

_DRAWS = 200  # Enough to count the fitted parameters to about a half.


@dataclass(frozen=True)
class Misfit:
    """The χ² of one set of data. `n_points` is 0 if it is not known, and `dof` is then negative."""

    label: str
    chi2: float
    n_points: int
    dof: float

    @classmethod
    def of(cls, label: str, chi2: Chi2, curves: Background, n_points: int, scales: int) -> "Misfit":
        shapes, ln_h = curves.shapes, curves.ln_h
        at_mean = float(chi2(Background(curves.grid, shapes.mean(axis=0)[None], ln_h.mean(axis=0)[None]))[0])
        # A draw's χ² exceeds the mean curve's by the number of parameters that the data fix, on average.
        fixed = float(chi2(Background(curves.grid, shapes[:_DRAWS], ln_h[:_DRAWS])).mean()) - at_mean
        return cls(label, at_mean, n_points, n_points - scales - max(fixed, 0.0))

    def __str__(self) -> str:
        return f"{self.label}: χ² = {self.chi2:.2f}" + (f" for {self.n_points:,} points" if self.n_points else "")
