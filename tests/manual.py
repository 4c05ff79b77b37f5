"""The manual's examples: how to run them, and how to compare what they print with what a page says.

`python tests/manual.py [PAGE...]` writes today's output and pictures into the pages, and lists the numbers in the
tutorials' prose that no longer follow. It needs the real catalogues. Reread the prose afterwards.
"""

import ast
import io
import re
import sys
import tempfile
import textwrap
from contextlib import chdir, redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TUTORIALS = [page for page in PAGES if page.stem.startswith("tutorial")]

# A block of Python, then perhaps what it prints, then perhaps a picture of the figure on its last line.
EXAMPLE = re.compile(
    r'^```python\n(?P<code>.*?)^```\n(?:\n```text\n(?P<output>.*?)^```\n)?(?:\n<img src="(?P<picture>[^"]+)")?',
    re.DOTALL | re.MULTILINE,
)
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```\n", re.DOTALL | re.MULTILINE)
NUMBER = re.compile(r"[-+]?\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]\d+)?")
ESTIMATE = re.compile(r"[-\d.]+ ± (?P<error>[\d.]+)(?: +\[.*?\])?")
SKEWED = re.compile(r" \+([\d.]+) -([\d.]+)")
STATED = re.compile(r"(?<![\w.])(-?\d+(?:\.\d+)?)(%?)")
# Numbers in the tutorials' prose that define something, and are no result.
DEFINITIONS = ("68% interval", "above 3 is strong", "grows by 5", "step 3")


class Step(NamedTuple):
    example: re.Match
    printed: str
    shown: Any


def read(page):
    return page.read_text(encoding="utf-8")


def run(page):
    """Each example, with what it prints and the value of its last line, as in a notebook; and their variables."""
    names = {"__name__": "__main__"}
    steps = []
    for example in EXAMPLE.finditer(read(page)):
        statements = ast.parse(example["code"]).body
        last = statements.pop().value if isinstance(statements[-1], ast.Expr) else ast.parse("None").body[0].value
        with redirect_stdout(io.StringIO()) as printed:
            exec(compile(ast.Module(statements, []), page.name, "exec"), names)
            shown = eval(compile(ast.Expression(last), page.name, "eval"), names)
        steps.append(Step(example, printed.getvalue(), shown))
    return steps, names


def value_of(number):
    return float(number[0].replace(",", ""))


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


def with_even_errors(text):
    """Sampling noise decides whether a slightly skewed posterior is quoted with two errors."""
    return SKEWED.sub(lambda errors: f" ± {(float(errors[1]) + float(errors[2])) / 2:.6f}", text.replace("−", "-"))


def agree(printed, promised):
    """Whether two texts have the same words, and numbers that differ by no more than sampling would make them."""
    printed, promised = with_even_errors(printed), with_even_errors(promised)
    if NUMBER.sub("#", printed).split() != NUMBER.sub("#", promised).split():
        return False
    pairs = zip(NUMBER.finditer(printed), NUMBER.finditer(promised), strict=True)
    return all(abs(value_of(found) - value_of(stated)) <= tolerance(stated) for found, stated in pairs)


def unfounded_numbers(text):
    """The numbers in the prose that are no rounding of one in their section's code or output, or in earlier code."""
    unfounded = []
    earlier_code = ""
    for section in re.split(r"^#+ .*\n", text.replace("−", "-"), flags=re.MULTILINE):
        blocks = BLOCK.findall(section)
        earlier_code += "".join(body for language, body in blocks if language == "python")
        shown = STATED.findall(earlier_code + "".join(body for _, body in blocks))
        prose = " ".join(re.sub(r"<img .*|\]\(.*?\)", "", BLOCK.sub("", section)).split())
        for phrase in DEFINITIONS:
            prose = prose.replace(phrase, "")
        for number, unit in STATED.findall(prose):
            rounding = 0.5 * 10.0 ** -len(number.partition(".")[2])
            if not any(unit == its_unit and abs(float(each) - float(number)) <= rounding for each, its_unit in shown):
                unfounded.append(number + unit)
    return unfounded


def folded(printed):
    """With its long notes on several lines, so that a page needs no scrolling."""
    lines = printed.rstrip().splitlines()
    return "".join(textwrap.fill(line, 120, subsequent_indent="    ", break_on_hyphens=False) + "\n" for line in lines)


def rewrite(page):
    from PIL import Image

    text = read(page)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        steps, _ = run(page)
    for example, printed, figure in reversed(steps):
        if example["output"] is not None:
            text = text[: example.start("output")] + folded(printed) + text[example.end("output") :]
        if example["picture"]:
            figure.savefig(drawn := io.BytesIO(), dpi=190)
            Image.open(drawn).convert("RGB").quantize(96).save(page.parent / example["picture"], optimize=True)
    page.write_text(text, encoding="utf-8")


def shows_results(page):
    return any(example["output"] is not None or example["picture"] for example in EXAMPLE.finditer(read(page)))


if __name__ == "__main__":
    for page in [Path(name).resolve() for name in sys.argv[1:]] or filter(shows_results, PAGES):
        rewrite(page)
        stale = unfounded_numbers(read(page)) if page in TUTORIALS else []
        print(page.relative_to(ROOT), *([f"has {', '.join(stale)} in its prose alone"] if stale else []))
