"""What we write, put through the programs that a journal puts it through."""

import re
import shutil
import subprocess
import sys
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from test_tables import NASTY, nasty_table, posterior

import fastcosmo as fc
from fastcosmo.tables.escapes import in_math, in_text

STORED = Path(__file__).parent / "formats"
# Each class, with what its documents begin with.
JOURNALS = {
    "mnras": r"\documentclass{mnras}",
    "revtex4-2": r"\documentclass[prd,twocolumn]{revtex4-2}",
    "aastex631": r"\documentclass[twocolumn]{aastex631}",
}


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


def compiled(folder, body, preamble=r"\documentclass{article}"):
    """pdfLaTeX's log."""
    source = f"{preamble}\n\\begin{{document}}\n{body}\n\\end{{document}}\n"
    (folder / "paper.tex").write_text(source, encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    return (folder / "paper.log").read_text(errors="replace")


def in_float(table):
    kind = re.search(r"in a `(table\*?)`", table)[1]
    return f"\\begin{{{kind}}}\\small\\centering\n{table}\n\\end{{{kind}}}\n\nText.\\clearpage"


def tables():
    """One of each kind that is stored, and made-up ones of every width."""
    stored = map(fc.load, sorted(STORED.glob("results-*/*.fcz")))
    yield from dict.fromkeys(each.to_latex() for each in stored if hasattr(each, "to_latex"))
    shapes = {
        "Omega_m0": stats.beta(4, 1),
        "H0": stats.norm(68.17, 0.28),
        "theta_star": stats.norm(0.0104110, 3.1e-6),
        "beta_z_HII_galaxies": stats.skewnorm(5, -1, 0.03),
        "gamma_the mass of the black hole, from its broad lines_quasars": stats.norm(-0.02, 0.001),
    }
    result, rng = posterior(shapes, {"Omega_m0": (0, 1)}), np.random.default_rng(1)
    words = ["ΛCDM,", "w0waCDM", "DESI+CMB", "z ≲ 1", "Pantheon+", "supernovae", "and", "WMAP", "(NOT VALID)", *NASTY]
    for count in (*[1, 2, 2, 2, 3, 3, 4, 5, 6, 7] * 2, 12):
        labels = [" ".join(rng.choice(words, rng.integers(1, 4))) for _ in range(count)]
        names = rng.choice(result.names, rng.integers(1, 4), replace=False).tolist()
        yield result.to_latex(*[result] * (count - 1), labels=labels, names=names, cl=rng.choice([None, 0.95]))


@pytest.fixture(scope="module")
def floats():
    return list(map(in_float, tables()))


@needs("pdflatex")
@pytest.mark.parametrize("journal", JOURNALS)
def test_tables_fit_the_column_or_the_page_that_they_name(journal, floats, tmp_path):
    if subprocess.run(["kpsewhich", f"{journal}.cls"], capture_output=True).returncode:
        pytest.skip(f"needs {journal}.cls")
    too_wide = in_float("% in a `table`\n\\rule{260pt}{1pt}")
    opening = r"\twocolumngrid" * (journal == "aastex631")  # It would wait for the title.
    log = compiled(tmp_path, "\n".join([opening, *floats, too_wide]), JOURNALS[journal])
    assert len(re.findall(r"Overfull \\hbox", log)) == 1, re.findall(r"Overfull \\hbox.*\n.*", log)


def test_a_table_takes_no_more_room_than_it_needs_and_loses_no_column():
    result = posterior({"H0": stats.norm(68.17, 0.28), "Omega_m0": stats.norm(0.3, 0.004)})
    labels = ["ΛCDM on supernovae, BAO and the CMB"] * 2
    assert "in a `table`" in result.to_latex(result, labels=labels)
    assert "in a `table*`" in result.to_latex(*[result] * 4)
    many = result.to_latex(*[result] * 19)
    assert many.count(r"\begin{tabular}") == many.count("$H_0$") == 4 and many.count("68.17") == 20


@needs("pdflatex")
def test_no_character_stops_pdflatex(tmp_path):
    everything = "".join(map(chr, range(sys.maxunicode + 1)))
    # Of the characters that are printed as their number, a sample will do.
    chars = [*everything[:0x2400], *everything[::997], *filter(unicodedata.decomposition, everything[0x2400:])]
    spelt = dict.fromkeys(f"a{in_text(char)}b ${in_math(char)}$" for char in [*chars, "☉", "⩽", "⩾", "⟨", "⟩", "★"])
    kept = [each for k, each in enumerate(spelt) if "U+" not in each or k % 50 == 0]
    assert "Missing character" not in compiled(tmp_path, "\n\n".join(kept))


@needs("pdflatex")
def test_users_names_compile_in_a_table_and_as_getdists_labels(tmp_path):
    result = nasty_table()
    labels = [each.latexLabel() for each in result.to_getdist().paramNames.names]
    log = compiled(tmp_path, "\n\n".join([result.to_latex(result, labels=NASTY[:2]), *labels]))
    assert "Missing character" not in log


def test_signs_keep_their_meaning():
    assert in_text("ϵ M⊙ 10⁻³ é") == r"$\epsilon$ M$\odot$ 10$^{{-}}$$^{3}$ \'{e}"
    assert in_text("類") == "{[}U+985E]" and r"\lesssim" in in_text("z ≲ 1")
