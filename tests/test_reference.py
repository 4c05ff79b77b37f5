"""The reference has an entry for every public name and command, and for nothing else."""

import re
from functools import reduce

import pytest
from manual import ROOT, read

import fastcosmo as fc
from fastcosmo.cli.main import main

ENTRIES = "\n".join(map(read, (ROOT / "docs" / "reference").glob("*.rst")))
MODULES = ("datasets", "simulate", "plots", "compiled")
PUBLIC = [name for name in fc.__all__ if name not in MODULES]
PUBLIC += [f"{module}.{name}" for module in MODULES for name in getattr(fc, module).__all__]


def test_it_has_each_public_name_once():
    entries = re.findall(r"^\.\. auto\w+:: fastcosmo\.([\w.]+)", ENTRIES, flags=re.MULTILINE)
    assert sorted(entries) == sorted([*PUBLIC, "catalogs.reading.extract.Options"])  # The keywords of `read`.


def test_each_public_function_and_class_has_a_docstring():
    things = {name: reduce(getattr, name.split("."), fc) for name in PUBLIC}
    assert [name for name, thing in things.items() if callable(thing) and not thing.__doc__] == []


def test_it_has_each_command_once(capsys):
    with pytest.raises(SystemExit):
        main(["--help"])
    commands = re.findall(r"^ {4}(\w+)", capsys.readouterr().out, flags=re.MULTILINE)
    assert sorted(re.findall(r"command-help:: (\w+)", ENTRIES)) == sorted(commands)
