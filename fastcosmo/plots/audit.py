"""The figure of an audit."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..studies.audit import Audit
from ..tables.results import validity_tag
from .canvas import mark_simulated, panel, root
from .legends import key
from .points import measured
from .style import REDSHIFT, look, p_value, plain, styled


@styled
def audit(report: Audit, *, ax: Axes | None = None) -> Figure:
    """The plain relation's residuals in bins of redshift, with what each explanation predicts of them."""
    axes = panel(ax, 3.1)
    for rank, each in enumerate(report.explanations):
        verdict = "" if each.survives else ", ruled out"
        name = f"{plain(each.label)}: {p_value(each.p_value, each.is_limit)}{verdict}"
        axes.plot(report.z, each.prediction, label=name, **look(rank))
    name = plain(f"{report.n_candles:,} {report.noun}{validity_tag(report)}")
    measured(axes, report.z, report.residual, report.residual_err, name)
    axes.set(xlabel=REDSHIFT, ylabel=f"residual of {report.y_label}")
    mark_simulated(axes, report)
    key(axes, "upper left")
    return root(axes)
