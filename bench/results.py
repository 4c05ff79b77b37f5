"""What a run of the benchmarks found, as a table, as JSON and as the scaling plot."""

import json
import os
import platform
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from importlib import metadata

import fastcosmo as fc

FORMAT_VERSION = 1
PACKAGES = {
    *("astropy", "camb", "celerite2", "colossus", "distributed", "emcee", "fastcosmo", "iminuit", "jax", "linmix"),
    *("blackjax", "cosmofit", "cosmologix", "llvmlite", "numba", "numpy", "pandas", "pyarrow", "pyccl", "scipy"),
}


def digits(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def duration(seconds):
    if seconds is None:
        return ""
    scale, unit = next((each for each in ((1, "s"), (1e-3, "ms"), (1e-6, "µs")) if seconds >= each[0]), (1e-9, "ns"))
    return f"{digits(seconds / scale)} {unit}"


@dataclass
class Row:
    work: str
    seconds: float | None = None
    peer: str = ""
    peer_seconds: float | None = None
    value: float | None = None
    unit: str = ""
    at_least: float | None = None
    at_most: float | None = None
    error: float | None = None
    peer_error: float | None = None
    note: str = ""

    @property
    def missed(self):
        too_low = self.at_least is not None and not self.value >= self.at_least
        return too_low or (self.at_most is not None and not self.value <= self.at_most)

    def cells(self):
        bounds = (("≥", self.at_least), ("≤", self.at_most))
        target = ", ".join(f"{sign} {self._quantity(bound)}" for sign, bound in bounds if bound is not None)
        errors = ["" if error is None else f"{error:.0e}" for error in (self.error, self.peer_error)]
        times = [duration(self.seconds), self.peer, duration(self.peer_seconds)]
        verdict = "MISSED" if self.missed else "met" if target else ""
        return [self.work, *times, self._quantity(self.value), target, verdict, *errors]

    def _quantity(self, value):
        if value is None or self.unit == "s":
            return duration(value)
        return digits(value) + (self.unit if self.unit in "×%" else f" {self.unit}")


@dataclass
class Results:
    rows: list = field(default_factory=list)
    panels: dict = field(default_factory=dict)
    skipped: set = field(default_factory=set)

    def table(self):
        header = ["Work", "fastcosmo", "Peer", "Its time", "Result", "Target", "", "Our error", "Its error"]
        notes = list(dict.fromkeys(row.note for row in self.rows if row.note))
        body, previous = [], None
        for row in self.rows:
            cells = row.cells()
            if row.note:
                cells[0] += f" [{notes.index(row.note) + 1}]"
            if previous == (row.work, row.seconds, row.note):
                cells[0] = cells[1] = cells[7] = ""
            previous = row.work, row.seconds, row.note
            body.append(cells)
        widths = [max(map(len, column)) for column in zip(header, *body, strict=True)]
        lines = [
            "  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(cells, "<><>>><>>", widths, strict=True))
            for cells in (header, ["-" * width for width in widths], *body)
        ]
        lines += ["", *(f"[{number}] {note}" for number, note in enumerate(notes, 1))]
        targets = sum(row.at_least is not None or row.at_most is not None for row in self.rows)
        lines.append(f"{targets - sum(row.missed for row in self.rows)} of {targets} targets met.")
        if self.skipped:
            lines.append(f"Skipped, because not installed: {', '.join(sorted(self.skipped))}.")
        return "\n".join(line.rstrip() for line in lines)

    def save(self, folder):
        """Write this run's files, named by its time, and return their paths."""
        now = datetime.now(UTC)
        folder.mkdir(exist_ok=True)
        paths = [folder / f"{now:%Y%m%d-%H%M%S}.json"]
        installed = {each.name.lower(): each.version for each in metadata.distributions()}
        content = {
            "format_version": FORMAT_VERSION,
            "time": now.isoformat(timespec="seconds"),
            "hardware": hardware(),
            "versions": {"python": platform.python_version()}
            | {name: installed[name] for name in sorted(PACKAGES & installed.keys())},
            "rows": [asdict(row) | {"missed": bool(row.missed)} for row in self.rows],
            "scaling": self.panels,
            "skipped_peers": sorted(self.skipped),
        }
        paths[0].write_text(json.dumps(content, indent=1, default=float), encoding="utf-8")
        if self.panels:
            paths.append(paths[0].with_name(f"{paths[0].stem}-scaling.png"))
            scaling_plot(self.panels).savefig(paths[1], dpi=150)
        return paths


def hardware():
    from cpuinfo import get_cpu_info
    from llvmlite.binding import get_host_cpu_name

    return {
        "cpu": get_cpu_info().get("brand_raw", platform.processor()),
        "architecture": f"{platform.machine()}, {get_host_cpu_name()}",
        "cpus": os.cpu_count(),
        "threads": fc.get_threads(),
        "memory_gb": round(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1e9, 1),
        "system": platform.platform(),
    }


def scaling_plot(panels):
    from fastcosmo.plots import canvas, style

    @style.styled
    def draw():
        columns = 2 if len(panels) == 4 else min(3, len(panels))
        rows = -(-len(panels) // columns)
        figure = canvas.new_figure(4.8 * columns, 4.2 * rows)
        for number, (title, panel) in enumerate(panels.items(), 1):
            axes = figure.add_subplot(rows, columns, number, title=title, xlabel=panel["xlabel"], ylabel="time [s]")
            colours = [style.BLUE, style.ORANGE, style.GREEN, style.PURPLE, style.GREY, "black"]
            axes.set_prop_cycle(color=colours, marker=list("os^vD*"))
            for line in panel["lines"]:
                axes.loglog(line["sizes"], line["seconds"], label=line["label"], markersize=4)
            axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.18), ncols=2)
        return figure

    return draw()
