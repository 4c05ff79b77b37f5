"""Progress bars, shown on standard error and only when asked for."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from . import checks

Advance = Callable[[int], object]


@contextmanager
def progress_bar(shown: bool, label: str, total: int | None, unit: str = "it") -> Iterator[Advance]:
    """Yield a function that adds to the count of finished items. Any thread may call it."""
    if not checks.flag("progress", shown):
        yield lambda done: None
        return
    from tqdm import tqdm

    with tqdm(desc=label, total=total, unit=unit, unit_scale=(total or 0) > 10_000, leave=False) as bar:
        yield bar.update
