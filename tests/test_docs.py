"""The examples in the README and the manual run and print what the pages say, and the links lead somewhere."""

import re
import shlex

import pytest
from figure_checks import lettering_faults
from manual import BLOCK, EXAMPLE, PAGES, ROOT, TUTORIALS, agree, read, run, unfounded_numbers

import fastcosmo as fc
from fastcosmo.cli.main import main

LARGEST_PICTURE = 60_000
# These take long, and test_commands.py runs them.
ELSEWHERE = ("fastcosmo demo", "fastcosmo reproduce")


def name_of(page):
    return page.relative_to(ROOT).with_suffix("").as_posix().removeprefix("docs/")


def commands(page):
    lines = [line for language, body in BLOCK.findall(read(page)) if language == "sh" for line in body.splitlines()]
    return [line for line in lines if line.startswith("fastcosmo ") and not line.startswith(ELSEWHERE)]


def check_examples(page):
    """Run a page, compare what it shows, and return its variables."""
    steps, names = run(page)
    for example, printed, figure in steps:
        if example["output"] is not None or page in TUTORIALS:
            assert agree(printed, example["output"] or ""), (
                f"the page has\n{example['output']}\nbut it prints\n{printed}"
            )
        if example["picture"]:
            assert figure._repr_png_().startswith(b"\x89PNG")
            assert not lettering_faults(figure)
    for line in commands(page):
        assert main(shlex.split(line, comments=True)[1:]) == 0, line
    return names


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def no_downloads(tmp_path, monkeypatch):
    monkeypatch.setenv("FASTCOSMO_DATA", str(tmp_path))
    monkeypatch.setattr("fastcosmo.datasets.store._download", lambda *_, **__: pytest.fail("it must not download"))


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page not in TUTORIALS and (EXAMPLE.search(read(page)) or commands(page))],
    ids=name_of,
)
def test_the_examples_run(page, data_folder, capsys):
    check_examples(page)
    assert "warning:" not in capsys.readouterr().err


def test_the_tutorial_on_a_candle(no_downloads, tmp_path):
    names = check_examples(ROOT / "docs" / "tutorial-candle.md")
    report, limited, fit = names["report"], names["limited"], names["fit"]
    assert names["quasars"].simulated
    assert report.survivors == ["flux_limit"]
    assert [each.log_bayes_factor > 3 for each in report.explanations] == [True, False, False, False]
    for name, truth in {"gamma": 0.65, "delta": 0.23, "limit": -31.8, "limit_width": 0.15}.items():
        assert limited[name].mean == pytest.approx(truth, abs=limited[name].std)
    alone = fc.fit_cosmology(names["bao"], seed=1)["Omega_m0"]
    assert (fit["Omega_m0"].mean, fit["Omega_m0"].std) == pytest.approx((alone.mean, alone.std), abs=0.1 * alone.std)
    assert {"diagram.pdf", "moduli.ecsv", "fit.fcz"} <= {path.name for path in tmp_path.iterdir()}


def test_the_tutorial_on_a_model(no_downloads):
    page = ROOT / "docs" / "tutorial-model.md"
    assert sum(example["code"].count("\n") for example in EXAMPLE.finditer(read(page))) < 30
    grid = check_examples(page)["grid"]
    assert list(grid.best) == grid.data
    for data, best in grid.best.items():
        assert best.significance.sigma < grid.row(data, best.model).sigma


@pytest.mark.parametrize("page", TUTORIALS, ids=name_of)
def test_the_numbers_in_a_tutorials_prose_are_those_of_its_code_and_output(page):
    assert unfounded_numbers(read(page)) == []


@pytest.mark.parametrize(
    ("prose", "unfounded"),
    [
        ("δ's 79% is high, and γ is 0.64 from 100 mocks.", []),
        ("δ's 81% is high.", ["81%"]),
        ("All 100% of them have γ = −0.64.", ["100%", "-0.64"]),
        ("## The next step\n\nOf 100 mocks, 79% covered.", ["79%"]),
    ],
)
def test_a_stale_number_in_prose_is_found(prose, unfounded):
    page = "```python\nrun(repeats=100)\n```\n\n```text\ngamma = 0.6416, coverage 79.0% of 81\n```\n\n"
    assert unfounded_numbers(page + prose) == unfounded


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


def test_each_picture_is_small_and_drawn_by_an_example():
    examples = [(page, example) for page in PAGES for example in EXAMPLE.finditer(read(page))]
    pictures = {page.parent / example["picture"] for page, example in examples if example["picture"]}
    assert pictures == set((ROOT / "docs" / "img").iterdir())
    assert max(path.stat().st_size for path in pictures) < LARGEST_PICTURE


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", read(page)), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=name_of)
def test_links_lead_to_a_file_and_a_heading(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read(page)):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_pages_that_the_source_names_exist():
    sources = [*ROOT.glob("fastcosmo/**/*.py"), *ROOT.glob("csrc/**/*.p[xy][dix]"), *ROOT.glob("bench/*.py")]
    named = {name for source in sources for name in re.findall(r"docs/[\w/-]+\.md", read(source))}
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []


@pytest.mark.parametrize("name", re.findall(r"`(\w+)\(\)` †", read(ROOT / "docs" / "your-own-data.md")))
def test_a_catalogue_that_is_said_to_ship_needs_no_data_folder(name, no_downloads):
    assert len(getattr(fc.datasets, name)()) > 0
