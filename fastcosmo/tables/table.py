"""A table of cells, set as LaTeX or as HTML."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from .cells import Cell
from .escapes import one_line

Row = Sequence[Cell]


@dataclass(frozen=True)
class Table:
    """Rows under a `header`. The `title` and the `notes` are plain text."""

    header: Row
    rows: Sequence[Row]
    title: str = ""
    notes: Sequence[str] = ()

    def latex(self) -> str:
        """A `tabular` that needs no package. The title and the notes are comments, for the author to word a caption."""

        def line(row: Row) -> str:
            # The gap keeps one row's lower error off the next row's upper one.
            return " & ".join(cell.latex for cell in row) + r" \\[2pt]"

        return "\n".join(
            [
                rf"\begin{{tabular}}{{l{'c' * (len(self.header) - 1)}}}",
                r"\hline\noalign{\smallskip}",
                line(self.header),
                r"\hline\noalign{\smallskip}",
                *map(line, self.rows),
                r"\hline",
                *(f"% {one_line(comment)}" for comment in (self.title, *self.notes) if comment),
                r"\end{tabular}",
            ]
        )

    def html(self) -> str:
        def line(row: Row, tag: str) -> str:
            cells = (f'<{tag} style="text-align:left">{escape(cell.plain)}</{tag}>' for cell in row)
            return f"<tr>{''.join(cells)}</tr>"

        return "\n".join(
            [
                # These classes keep a notebook from typesetting what lies between two dollar signs.
                '<div class="tex2jax_ignore mathjax_ignore">',
                f"<p><b>{escape(self.title)}</b></p>",
                f"<table><thead>{line(self.header, 'th')}</thead><tbody>",
                *(line(row, "td") for row in self.rows),
                "</tbody></table>",
                *(f"<div>{escape(note)}</div>" for note in self.notes),
                "</div>",
            ]
        )
