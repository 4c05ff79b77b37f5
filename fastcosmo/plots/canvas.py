"""Where a figure is drawn: on the user's axes, in the user's figure, or in a new one that is a column wide."""

import io
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure, SubFigure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from ..errors import InputError
from .style import ORANGE

COLUMN = 3.4  # inches
PAGE = 7.0  # inches
_TRUE_TYPE: dict[Any, Any] = {"pdf.fonttype": 42, "ps.fonttype": 42}
Sheet = Figure | SubFigure


class OwnFigure(Figure):
    """A figure that pyplot does not hold until it is shown, and whose files have fonts that journals take."""

    def show(self, warn: bool = True) -> None:
        """In a window or a notebook, as `pyplot.show` does."""
        from matplotlib import pyplot

        if self.canvas.manager is None or not pyplot.fignum_exists(self.canvas.manager.num):
            adopt: Any = lambda **_: self  # noqa: E731
            pyplot.figure(FigureClass=adopt)
        pyplot.show()

    def savefig(self, fname: Any, **options: Any) -> None:
        """With TrueType fonts in a PDF or in PostScript, where Matplotlib would write Type 3."""
        from matplotlib.backends.backend_pdf import PdfPages

        # The pages' fonts are written when their file closes, and must be of the type that is set then.
        with matplotlib.rc_context({} if isinstance(fname, PdfPages) else _TRUE_TYPE):
            super().savefig(fname, **options)

    def _repr_png_(self) -> bytes:
        self.savefig(buffer := io.BytesIO(), format="png")
        return buffer.getvalue()


def new_figure(width: float, height: float) -> Figure:
    """A figure, sized in inches, that pyplot knows nothing of."""
    figure = OwnFigure(figsize=(width, height), dpi=200, layout="constrained")
    FigureCanvasAgg(figure)
    return figure


def panel(ax: Axes | None, height: float = 2.7) -> Axes:
    """The user's axes, or those of a new figure."""
    if ax is None:
        return new_figure(COLUMN, height).subplots()
    if not isinstance(ax, Axes):
        raise InputError(f"ax must be one Matplotlib Axes, not {type(ax).__name__}")
    return ax


def sheet(fig: Sheet | None, height: float, width: float = COLUMN) -> Sheet:
    """The user's empty figure or subfigure, or a new one."""
    if fig is None:
        return new_figure(width, height)
    if not isinstance(fig, Sheet):
        raise InputError(f"fig must be a Matplotlib Figure or SubFigure, not {type(fig).__name__}")
    if fig.axes:
        raise InputError("fig already has axes; give an empty figure, or one of `fig.subfigures(...)`")
    whole = root(fig)
    if not whole.axes and not isinstance(whole.get_layout_engine(), ConstrainedLayoutEngine):
        whole.set_layout_engine("constrained")
    return fig


def root(part: Axes | Sheet) -> Figure:
    """The whole figure that holds this."""
    holder: Any = part
    while not isinstance(holder, Figure):
        holder = holder.figure
    return holder


def inches(part: Axes | Sheet) -> tuple[float, float]:
    """Its width and height."""
    return part.bbox.width / root(part).dpi, part.bbox.height / root(part).dpi


def mark_simulated(part: Axes | Sheet, *results: Any) -> None:
    """Say so above the figure, or above the user's axes, if any of the results or catalogues is simulated."""
    if not any(getattr(result, "provenance", result).simulated for result in results):
        return
    words = "simulated data"
    look = {"color": ORANGE, "fontweight": "bold"}
    if isinstance(part, Axes) and not isinstance(part.figure, OwnFigure):
        part.set_title(words, loc="right", fontdict=look, fontsize="small")
    else:
        figure = root(part) if isinstance(part, Axes) else part
        figure.suptitle(f"{figure.get_suptitle()}\n{words}".strip(), **look)
