"""Every example in the README and the manual runs."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUN_HERE = [page for page in PAGES if not page.stem.endswith("tutorial")]  # Other tests check their output too.
# These take long, and test_commands.py runs them.
ELSEWHERE = ("fastcosmo demo", "fastcosmo reproduce")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page", [page for page in RUN_HERE if blocks(page, "(?:python|sh)")], ids=lambda page: page.stem
)
def test_the_examples_run(page, data_folder, tmp_path):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    commands = [line for line in lines if line.startswith("fastcosmo ") and not line.startswith(ELSEWHERE)]
    script = [*blocks(page, "python"), "from fastcosmo.cli.main import main"]
    script += [f"assert main({shlex.split(line, comments=True)[1:]!r}) == 0" for line in commands]
    done = subprocess.run([sys.executable, "-c", "\n".join(script)], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "ConvergenceWarning" not in done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
