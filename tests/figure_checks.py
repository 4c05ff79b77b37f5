"""What a referee would object to in a figure's lettering."""

import itertools
from unittest import mock

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

_SLACK = 1 / 72  # inches. A text's box is a little larger than its ink.


def drawn_texts(figure):
    """Each text that is really drawn, with its box in pixels. Ticks beyond an axis's ends have labels that are not."""
    found, draw = {}, Text.draw

    def recording(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text().strip():
            found[text] = text.get_window_extent(renderer)

    if not isinstance(figure.canvas, FigureCanvasAgg):
        FigureCanvasAgg(figure)
    with mock.patch.object(Text, "draw", recording):
        figure.draw_without_rendering()
    return found


def clipped_labels(figure, texts=None):
    """The texts that run off the figure."""
    page = figure.bbox.padded(_SLACK * figure.dpi)
    return [
        text.get_text()
        for text, box in (texts or drawn_texts(figure)).items()
        if not (page.contains(*box.min) and page.contains(*box.max))
    ]


def lettering_faults(figure, smallest=7):
    """The texts that are clipped, that overlap, or that are under `smallest` points."""
    texts = drawn_texts(figure)
    inks = [(text.get_text(), box.padded(-_SLACK * figure.dpi)) for text, box in texts.items()]
    return [
        *(f"clipped: {text}" for text in clipped_labels(figure, texts)),
        *(f"overlap: {a} and {b}" for (a, one), (b, other) in itertools.combinations(inks, 2) if one.overlaps(other)),
        *(f"small: {text.get_text()}" for text in texts if text.get_fontsize() < smallest),
    ]
