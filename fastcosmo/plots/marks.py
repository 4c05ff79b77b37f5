"""Named points in the space of parameters, such as ΛCDM or a simulation's truth."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from .. import checks
from ..errors import InputError
from ..parameter import LCDM
from .style import plain

Values = Mapping[str, float]
Marks = str | Mapping[str, Values | str]

_MARKERS = (("*", 7.0), ("D", 3.5), ("o", 4.0), ("s", 3.8), ("^", 4.5), ("v", 4.5), ("P", 5.0), ("X", 5.0))
_LINE: dict[str, Any] = {"color": "black", "lw": 0.5}


class Mark(NamedTuple):
    """The `values` of those parameters that a figure shows, and the `look` of its marker."""

    title: str
    values: dict[str, float]
    look: dict[str, Any]


def checked_marks(
    results: Sequence[Any], shown: Sequence[str], marks: Marks | None, truth: Values | None
) -> list[Mark]:
    """The user's points. Each name must be one that the results have, and each point must have one that is `shown`."""
    if not isinstance(marks, str | Mapping | None):
        raise InputError(f'marks must be "lcdm" or a dict of points by label, not {type(marks).__name__}')
    points = {"ΛCDM": marks} if isinstance(marks, str) else dict(marks or {})
    roles = [(f"marks[{title!r}]", title, values) for title, values in points.items()]
    if truth:
        roles.append(("truth", "truth", truth))
    found = []
    for role, title, values in roles:
        numbers = _numbers(role, _lcdm(results) if values in ("lcdm", "ΛCDM") else values, results)
        if held := {name: numbers[name] for name in shown if name in numbers}:
            found.append((plain(str(title)), held))
        elif role != "truth":  # A simulation's whole truth may be given to any figure of it.
            raise InputError(f"{role} has no value of {' or '.join(shown)}, so this figure cannot show it")
    return [
        Mark(title, held, {"marker": marker, "ms": size, "mfc": "white", "mew": 0.7, "ls": dashes} | _LINE)
        for (title, held), (marker, size), dashes in zip(
            found, itertools.cycle(_MARKERS), itertools.cycle(["-", (0, (6, 3)), (0, (1, 2))])
        )
    ]


def draw_marks(axes: Axes, marks: Sequence[Mark], x: str, y: str | None) -> None:
    """A marker for each point that has both parameters, and a line for each that has one."""
    for _, values, look in marks:
        if x in values and y in values:
            axes.plot(values[x], values[y], zorder=4, **look)
        elif x in values:
            axes.axvline(values[x], ls=look["ls"], zorder=3, **_LINE)
        elif y in values:
            axes.axhline(values[y], ls=look["ls"], zorder=3, **_LINE)


def mark_keys(marks: Sequence[Mark], has_lines: bool) -> list[Line2D]:
    """`has_lines` says that some panel shows every mark as a line."""
    keys = [Line2D([], [], label=mark.title, **mark.look) for mark in marks]
    for mark, shown in zip(marks, keys, strict=True):
        if len(mark.values) == 1:
            shown.set_marker("")
        elif not has_lines:
            shown.set_linestyle("")
    return keys


def marked(marks: Sequence[Mark], name: str) -> list[float]:
    return [mark.values[name] for mark in marks if name in mark.values]


def _lcdm(results: Sequence[Any]) -> dict[str, float]:
    """Where the results' models are flat ΛCDM."""
    point = {"Omega_k0": LCDM["Omega_k0"]}
    for result in results:
        for name, value in result.provenance.settings.get("lcdm", LCDM).items():
            if point.setdefault(name, value) != value:
                raise InputError(f"these models are ΛCDM at different values of {name}; give marks= the one to show")
    return point


def _numbers(role: str, values: object, results: Sequence[Any]) -> dict[str, float]:
    if not isinstance(values, Mapping):
        raise InputError(f'{role} = {values!r} must be "lcdm" or a point, as in marks={{"mine": {{"w0": -0.9}}}}')
    known = [name for result in results for name in (*result.names, *getattr(result, "best_fit", ()))]
    known += [name for result in results for name in result.provenance.settings.get("fixed", ())]
    for name in values:
        if name not in (*known, *LCDM):
            nearest = checks.nearest(str(name), known, likeness=0)
            raise InputError(
                f"{role} has {name!r}, which is no parameter here; the nearest is {nearest!r}, "
                f"among {', '.join(dict.fromkeys(known))}"
            )
    return {name: checks.number(f"{role}[{name!r}]", value) for name, value in values.items()}
