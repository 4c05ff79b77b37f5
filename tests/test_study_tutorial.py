"""The second tutorial runs with no data folder, and prints what it says it prints.

To write today's output and pictures into it, run `python tests/test_study_tutorial.py`, and then reread its prose.
"""

import re
from pathlib import Path

import pytest
from figure_checks import lettering_faults
from test_tutorial import LARGEST_PICTURE, agree, rewrite, run

PAGE = Path(__file__).resolve().parent.parent / "docs" / "study-tutorial.md"
SKEWED = re.compile(r" \+([\d.]+) −([\d.]+)")


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FASTCOSMO_DATA", str(tmp_path_factory.mktemp("data")))
        patch.setattr("fastcosmo.datasets.store._download", lambda *_, **__: pytest.fail("it must not download"))
        return run(PAGE.read_text(encoding="utf-8"))


def with_even_errors(text):
    """Sampling noise decides whether a slightly skewed posterior is quoted with two errors."""
    return SKEWED.sub(lambda errors: f" ± {(float(errors[1]) + float(errors[2])) / 2:.6f}", text)


def test_it_is_short_and_prints_what_the_page_shows(tutorial):
    steps, _ = tutorial
    assert sum(step["code"].count("\n") for step, _, _ in steps) < 30
    assert sum(bool(step["output"]) for step, _, _ in steps) == 2
    for step, printed, _ in steps:
        assert agree(with_even_errors(printed), with_even_errors(step["output"] or "")), printed


def test_its_figures_show_in_a_notebook(tutorial):
    pictures = {PAGE.parent / step["picture"]: figure for step, _, figure in tutorial[0] if step["picture"]}
    assert set(pictures) == set(PAGE.parent.glob("img/study-*"))
    for path, figure in pictures.items():
        assert path.stat().st_size < LARGEST_PICTURE
        assert figure._repr_png_().startswith(b"\x89PNG")
        assert not lettering_faults(figure)


def test_the_prose_is_true(tutorial):
    grid = tutorial[1]["grid"]
    assert list(grid.best) == grid.data
    for data, best in grid.best.items():
        assert best.significance.sigma < grid.row(data, best.model).sigma


if __name__ == "__main__":
    rewrite(PAGE)
