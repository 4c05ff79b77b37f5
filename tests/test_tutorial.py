"""The tutorial runs with no data folder, and prints what it says it prints.

To write today's output and pictures into it, run `python tests/test_tutorial.py`, and then reread its prose.
"""

import ast
import io
import re
import tempfile
from contextlib import chdir, redirect_stdout
from pathlib import Path

import pytest

PAGE = Path(__file__).resolve().parent.parent / "docs" / "tutorial.md"
STEP = re.compile(
    r'^```python\n(?P<code>.*?)^```\n(?:\n```text\n(?P<output>.*?)^```|\n<img src="(?P<picture>[^"]+)")?',
    re.DOTALL | re.MULTILINE,
)
NUMBER = re.compile(r"[-+]?\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]\d+)?")
ESTIMATE = re.compile(r"[-\d.]+ (?:±|\\pm) (?P<error>[\d.]+)(?: +\[.*?\])?")
LARGEST_PICTURE = 60_000


def run(page):
    """Each step, with what it prints and the value of its last line, as a notebook would show them."""
    names, results = {}, []
    for step in STEP.finditer(page):
        *statements, last = ast.parse(step["code"]).body
        shown = isinstance(last, ast.Expr)
        body = ast.Module(statements if shown else [*statements, last], [])
        with redirect_stdout(io.StringIO()) as printed:
            exec(compile(body, PAGE.name, "exec"), names)
            value = eval(compile(ast.Expression(last.value), PAGE.name, "eval"), names) if shown else None
        results.append((step, printed.getvalue(), value))
    return results, names


def tolerance(number):
    """Another CPU may draw other random samples. That moves an estimate by a few per cent of its error."""
    output, text = number.string, number[0]
    for estimate in ESTIMATE.finditer(output):
        if estimate.start() <= number.start() < estimate.end():
            return 0.2 * float(estimate["error"])
    if output[number.end() :].startswith(" effective"):
        return 0.2 * value_of(number)
    if output[number.end() :].startswith("% ±"):
        return 3.5  # A few of the 100 mocks lie at the very end of their interval.
    if "." not in text:
        return 0
    return max(0.03 * abs(value_of(number)), 2.5 * 10.0 ** -len(text.partition(".")[2]))


def value_of(number):
    return float(number[0].replace(",", ""))


def agree(printed, promised):
    """Whether two texts have the same words, and numbers that differ by no more than sampling would make them."""
    printed, promised = printed.replace("−", "-"), promised.replace("−", "-")
    if NUMBER.sub("#", printed).split() != NUMBER.sub("#", promised).split():
        return False
    pairs = zip(NUMBER.finditer(printed), NUMBER.finditer(promised), strict=True)
    return all(abs(value_of(found) - value_of(stated)) <= tolerance(stated) for found, stated in pairs)


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tutorial")
    (folder / "data").mkdir()
    with pytest.MonkeyPatch.context() as patch, chdir(folder):
        patch.setenv("FASTCOSMO_DATA", str(folder / "data"))
        patch.setattr(
            "fastcosmo.datasets.store._download", lambda *_, **__: pytest.fail("the tutorial must not download")
        )
        return *run(PAGE.read_text(encoding="utf-8")), folder


def test_each_step_prints_what_the_page_shows(tutorial):
    steps, _, _ = tutorial
    assert sum(bool(step["output"]) for step, _, _ in steps) >= 7
    for step, printed, _ in steps:
        assert agree(printed, step["output"] or ""), f"the page has\n{step['output']}\nbut it prints\n{printed}"


def test_each_picture_is_of_a_figure_that_shows_in_a_notebook(tutorial):
    steps, _, _ = tutorial
    pictures = {PAGE.parent / step["picture"]: figure for step, _, figure in steps if step["picture"]}
    assert set(pictures) == set(PAGE.parent.glob("img/tutorial-*"))
    for path, figure in pictures.items():
        assert path.stat().st_size < LARGEST_PICTURE
        assert figure._repr_png_().startswith(b"\x89PNG")


def test_the_prose_is_true(tutorial):
    _, names, folder = tutorial
    report, limited, fit = names["report"], names["limited"], names["fit"]
    assert names["quasars"].simulated
    assert report.survivors == ["flux_limit"]
    assert [each.log_bayes_factor > 3 for each in report.explanations] == [True, False, False, False]
    for name, truth in {"gamma": 0.65, "delta": 0.23, "limit": -31.8, "limit_width": 0.15}.items():
        assert limited[name].mean == pytest.approx(truth, abs=limited[name].std)
    alone = names["fc"].fit_cosmology(names["bao"], seed=1)["Omega_m0"]
    assert (fit["Omega_m0"].mean, fit["Omega_m0"].std) == pytest.approx((alone.mean, alone.std), abs=0.1 * alone.std)
    assert {"diagram.pdf", "moduli.ecsv", "fit.fcz"} <= {path.name for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("printed", "same"),
    [
        ("gamma = 0.6361 ± 0.0146  [0.6215, 0.6501] from 863 quasars", True),
        ("gamma = 0.6405 ± 0.0144  [0.6211, 0.6496] from 863 quasars", False),
        ("gamma = 0.6355 ± 0.0144  [0.6211, 0.6496] from 864 quasars", False),
        ("gamma = 0.6355 ± 0.0144  [0.6211, 0.6496] from 863 bursts", False),
    ],
)
def test_the_comparison_lets_only_sampling_noise_pass(printed, same):
    assert agree(printed, "gamma = 0.6355 ± 0.0144  [0.6211, 0.6496] from 863 quasars") == same


def rewrite(path):
    from PIL import Image

    page = path.read_text(encoding="utf-8")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        steps, _ = run(page)
    for step, printed, figure in reversed(steps):
        if step["output"] is not None:
            page = page[: step.start("output")] + printed.rstrip() + "\n" + page[step.end("output") :]
        if step["picture"]:
            figure.savefig(drawn := io.BytesIO(), dpi=190)
            Image.open(drawn).convert("RGB").quantize(96).save(path.parent / step["picture"], optimize=True)
    path.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    rewrite(PAGE)
