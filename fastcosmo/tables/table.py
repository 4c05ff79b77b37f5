"""A table of cells, set as LaTeX or as HTML."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from .cells import Cell
from .escapes import one_line
from .widths import COLUMN, blocks, layout, within

Row = Sequence[Cell]


@dataclass(frozen=True)
class Table:
    """Rows under a `header`. The `title` and the `notes` are plain text."""

    header: Row
    rows: Sequence[Row]
    title: str = ""
    notes: Sequence[str] = ()

    def latex(self) -> str:
        """A `tabular` that needs no package. The title and the notes are comments, for the author to word a caption.

        It fits a journal's column or else its page, and a comment says which. What is wider goes on in a second one.
        """
        lines = [self.header, *self.rows]
        room, widths = layout([[cell.latex for cell in column] for column in zip(*lines, strict=True)])
        advice = "Fits one column, in a `table`" if room == COLUMN else "Fits the page's width, in a `table*`"
        comments = [f"{advice}, with type of up to 9 points.", self.title, *self.notes]

        def tabular(columns: list[int], comments: Sequence[str]) -> str:
            header, *rows = (
                # The gap keeps one row's lower error off the next row's upper one.
                " & ".join(within(line[k].latex, widths[k], is_label=k == 0) for k in columns) + r" \\[2pt]"
                for line in lines
            )
            rule = r"\hline\noalign{\smallskip}"
            begin = r"\begin{tabular}{@{}l" + r"@{\quad}c" * (len(columns) - 1) + "@{}}"
            remarks = [f"% {one_line(comment)}" for comment in comments if comment]
            return "\n".join([begin, rule, header, rule, *rows, r"\hline", *remarks, r"\end{tabular}"])

        *earlier, last = blocks(widths, room)
        return "\n\n\\medskip\n".join([*(tabular(columns, ()) for columns in earlier), tabular(last, comments)])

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
