"""How Sphinx builds the manual. The pages are plain Markdown, so all that only the site needs is here."""

import io
import re
from contextlib import redirect_stdout, suppress
from typing import Any

import numpy.typing
from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective

import fastcosmo

project = "fastcosmo"
author = "The fastcosmo developers"
release = fastcosmo.__version__

extensions = ["myst_parser", "sphinx.ext.autodoc"]
myst_enable_extensions = ["html_image"]
myst_heading_anchors = 3
highlight_language = "none"
smartquotes = False
default_role = "literal"

html_theme = "furo"
html_title = f"fastcosmo {release}"
html_show_copyright = False
html_copy_source = False
html_static_path = ["static"]
html_css_files = ["manual.css"]

FROM_ABOVE = {"index": "README.md", "changelog": "CHANGELOG.md"}
SIDEBAR = {
    "Start": ["install", "tutorial-model", "tutorial-candle", "glossary"],
    "Test a model": ["fit-a-cosmology", "your-own-model", "studies", "masers"],
    "Use a candle": ["reconstruct-the-expansion", "calibrate-a-candle", "audit-a-candle", "repeat-an-analysis"],
    "Read and write": ["your-own-data", "publishing", "commands"],
    "Build on it": [
        "distances",
        "profile-any-likelihood",
        "fit-a-line",
        "your-own-probe",
        "cobaya",
        "clusters-and-pipelines",
    ],
    "Judge it": ["coverage", "published-results", "performance"],
    "Methods": ["methods/*"],
    "Reference": ["Overview <reference>", "reference/*"],
    "The project": ["code-map", "changelog"],
}

maximum_signature_line_length = 90
python_use_unqualified_type_names = True
toc_object_entries_show_parents = "hide"
autodoc_member_order = "bysource"
python_trailing_comma_in_multi_line_signatures = False

# Each class's entry lists the members that are meant for users.
autodoc_default_options = {"undoc-members": True}


class ArrayLike:
    """Stands in for NumPy's alias, which a signature would spell out over three lines."""


class NDArray:
    def __class_getitem__(cls, dtype: Any) -> type:
        return numpy.ndarray


numpy.typing.ArrayLike = ArrayLike
numpy.typing.NDArray = NDArray


class CommandHelp(SphinxDirective):
    """What `fastcosmo COMMAND --help` prints."""

    required_arguments = 1

    def run(self) -> list[nodes.Node]:
        from fastcosmo.cli.main import main  # Only now, so that its annotations have the stand-ins.

        with redirect_stdout(io.StringIO()) as printed, suppress(SystemExit):
            main([*self.arguments, "--help"])
        return [nodes.literal_block(text=printed.getvalue())]


def read_from_above(app: Sphinx, page: str, source: list[str]) -> None:
    """The README and the changelog lie above this folder, and their links start from there."""
    if page in FROM_ABOVE:
        text = (app.srcdir.parent / FROM_ABOVE[page]).read_text(encoding="utf-8")
        text = re.sub(r'(\]\(|src=")docs/', r"\1", text).replace("](CHANGELOG.md)", "](changelog.md)")
        source[0] = re.sub(r"\]\((LICENSE|CITATION\.cff)\)", r"](../\1)", text)


def add_sidebar(app: Sphinx, page: str, source: list[str]) -> None:
    if page == "index":
        for caption, pages in SIDEBAR.items():
            source[0] += "\n".join(["\n```{toctree}", ":hidden:", ":glob:", f":caption: {caption}", *pages, "```\n"])


def escape_formulas(app: Sphinx, what: str, name: str, thing: Any, options: Any, lines: list[str]) -> None:
    """Docstrings are plain text with `code`, so that θ* and |γ| are no markup."""
    pieces = re.split(r"(`[^`]*`)", "\n".join(lines))
    pieces[::2] = [re.sub(r"([*|])", r"\\\1", prose) for prose in pieces[::2]]
    lines[:] = "".join(pieces).split("\n")


def drop_builtin_docstrings(app: Sphinx, what: str, name: str, thing: Any, options: Any, lines: list[str]) -> None:
    """A constant would show the docstring of its type, and a named tuple's field only its position."""
    if what == "data" or "".join(lines).startswith("Alias for field"):
        lines.clear()


def tidy_constructors(
    app: Sphinx, what: str, name: str, thing: Any, options: Any, signature: str | None, returned: str | None
) -> tuple[str, None] | None:
    """Users do not make results. Sphinx cannot read a dataclass's `<factory>`."""
    if what != "class" or signature is None:
        return None
    made_for_users = issubclass(thing, (fastcosmo.Result, fastcosmo.Interval))
    return ("" if made_for_users else signature.replace("<factory>", "...")), None


def name_public_bases(app: Sphinx, name: str, thing: type, options: Any, bases: list[Any]) -> None:
    public = [base for base in thing.__mro__[1:] if base.__name__ in fastcosmo.__all__]
    builtin = [base for base in thing.__mro__ if base.__module__ == "builtins"]
    bases[:] = [f":py:class:`~fastcosmo.{public[0].__name__}`" if public else builtin[0]]


def link_public_names(app: Sphinx, page: nodes.document) -> None:
    """`fc.name` leads to its entry in the reference."""
    for code in list(page.findall(nodes.literal)):
        named = re.fullmatch(r"fc\.([\w.]+)(\(.*\))?", code.astext())
        if named:
            link = addnodes.pending_xref(refdomain="py", reftype="obj", reftarget=f"fastcosmo.{named[1]}")
            code.replace_self(link)
            link += code


def setup(app: Sphinx) -> None:
    app.add_directive("command-help", CommandHelp)
    app.connect("source-read", read_from_above)
    app.connect("source-read", add_sidebar)
    app.connect("autodoc-process-docstring", drop_builtin_docstrings)
    app.connect("autodoc-process-docstring", escape_formulas)
    app.connect("autodoc-process-signature", tidy_constructors)
    app.connect("autodoc-process-bases", name_public_bases)
    app.connect("doctree-read", link_public_names)
