"""The reference page lists every public name and command, and nothing else."""

import re
from pathlib import Path

import pytest

import fastcosmo as fc
from fastcosmo.cli.main import main

DOCS = Path(__file__).parent.parent / "docs"
PAGE = (DOCS / "reference.md").read_text(encoding="utf-8")
LINKS = re.findall(r"\[`([^`]+)`\]\(([^)#]+)#?([^)]*)\)", PAGE)
MODULES = ("datasets", "simulate", "plots", "compiled")


def listed(prefix):
    return sorted(name.removeprefix(prefix) for name, _, _ in LINKS if name.startswith(prefix))


def test_it_lists_each_public_name_once():
    public = [name for name in fc.__all__ if name not in MODULES]
    public += [f"{module}.{name}" for module in MODULES for name in getattr(fc, module).__all__]
    assert listed("fc.") == sorted(public)


def test_it_lists_each_command_once(capsys):
    with pytest.raises(SystemExit):
        main(["--help"])
    commands = re.findall(r"^ {4}(\w+)", capsys.readouterr().out, flags=re.MULTILINE)
    assert listed("fastcosmo ") == sorted(commands)


def test_each_link_leads_to_a_heading():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", (DOCS / page).read_text(encoding="utf-8"), flags=re.MULTILINE)
        return {"", *(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)}

    assert [(page, anchor) for _, page, anchor in LINKS if anchor not in anchors(page)] == []


@pytest.mark.parametrize("name", re.findall(r"`fc\.datasets\.(\w+)`\]\([^)]*\) †", PAGE))
def test_a_catalogue_that_is_said_to_ship_needs_no_data_folder(name, tmp_path, monkeypatch):
    monkeypatch.setenv("FASTCOSMO_DATA", str(tmp_path))
    monkeypatch.setattr("fastcosmo.datasets.store._download", lambda *_: pytest.fail("it was not in the package"))
    assert len(getattr(fc.datasets, name)()) > 0
