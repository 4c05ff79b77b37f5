"""LaTeX and HTML tables of results."""

import re
import string
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from matplotlib.mathtext import MathTextParser
from scipy import stats

import fastcosmo as fc
from fastcosmo.inference.posterior import Samples
from fastcosmo.records import Provenance
from fastcosmo.tables import cells

STORED = Path(__file__).parent / "formats" / "results-1"
LEVELS = (np.arange(20_000) + 0.5) / 20_000
NASTY = [
    "=A1",
    "50%_{",
    "[x]",
    "*",
    "$x^2$",
    "<b>&amp;</b>",
    "a\n\\end{tabular}",
    "ΛCDM, z ≤ 2, H₀",
    "z ≲ 1, ϵ, M⊙, Ångström, 類",
    string.punctuation,
]


def posterior(distributions, bounds=None, simulated=False, **fields):
    """Exact quantiles of the given distributions, each in an order of its own."""
    rng = np.random.default_rng(1)
    samples = np.column_stack([rng.permutation(each.ppf(LEVELS)) for each in distributions.values()])
    return fc.Posterior(
        **vars(Samples.of(samples, len(samples))),
        names=tuple(distributions),
        bounds=bounds or {},
        provenance=Provenance(simulated=simulated),
        **fields,
    )


def rows(latex):
    latex = re.sub(r"\\parbox.*?\\strut (.*?)\\strut\}", r"\1", latex)
    return [line.removesuffix(r" \\[2pt]").split(" & ") for line in latex.splitlines() if line.endswith("[2pt]")]


def nasty_table():
    named = {prefix + name: stats.norm() for name in NASTY for prefix in ("", "gamma_", "offset_")}
    return posterior(named, cautions=tuple(NASTY), simulated=True)


@pytest.mark.parametrize(
    ("numbers", "latex"),
    [
        ((0.64783, 0.00961), r"$0.6478 \pm 0.0096$"),
        ((0.64783, 0.00996), r"$0.648 \pm 0.010$"),
        ((73.348, 3.064, 2.880), "$73.3^{+3.1}_{-2.9}$"),
        ((73.348, 3.01, 2.98), r"$73.3 \pm 3.0$"),
        ((3401.7, 218.0), r"$3400 \pm 220$"),
        ((-0.0004, 0.25), r"$0.00 \pm 0.25$"),
        ((1.2341e-12, 4.4e-14), r"$(1.234 \pm 0.044)\times10^{-12}$"),
        ((3.21e44, 2.5e43), r"$(3.21 \pm 0.25)\times10^{44}$"),
        ((2.0, np.inf, 0.5), r"$2.00^{+\infty}_{-0.50}$"),
        ((0.315, 0.0), r"$0.315 \pm 0$"),
    ],
)
def test_a_measurement_is_rounded_to_its_error(numbers, latex):
    assert cells.measurement(*numbers).latex == latex


def test_rounding_loses_under_a_twentieth_of_the_error():
    rng = np.random.default_rng(1)
    for error, ratio in zip(10 ** rng.uniform(-12, 12, 500), rng.normal(0, 100, 500), strict=True):
        value, rounded, power = re.fullmatch(
            r"\(?(\S+) ± ([\d.]+)\)?(e.*)?", cells.measurement(ratio * error, error).plain.replace("−", "-")
        ).groups("")
        assert float(value + power) == pytest.approx(ratio * error, rel=0, abs=0.0501 * error)
        assert float(rounded + power) == pytest.approx(error, rel=0.0501, abs=0)


def test_a_posterior_is_quoted_by_its_shape():
    distributions = {
        "H0": stats.norm(73.88, 2.98),
        "nu": stats.gamma(3),
        "delta_x": stats.halfnorm(0, 0.1),
        "Omega_m0": stats.beta(4, 1),
        "wa": stats.uniform(-5, 10),
        "delta": stats.truncnorm(-2.5, np.inf, 0.25, 0.1),
    }
    bounds = {"delta_x": (0, None), "Omega_m0": (0, 1), "wa": (-5, 5), "delta": (0, None), "H0": (50, 200)}
    assert rows(posterior(distributions, bounds).to_latex()) == [
        ["Parameter", "Value"],
        ["$H_0$ [km s$^{-1}$ Mpc$^{-1}$]", r"$73.9 \pm 3.0$"],
        [r"$\nu$", "$2.7^{+2.0}_{-1.3}$"],
        [r"$\delta_x$", r"${<}\,0.20$ (95\%)"],
        [r"$\Omega_\mathrm{m}$", r"${>}\,0.47$ (95\%)"],
        ["$w_a$", "unconstrained"],
        [r"$\delta$", r"$0.252 \pm 0.098$"],
    ]


def test_a_thin_tail_that_reaches_a_bound_is_no_limit():
    class PeakWithShelf:
        @staticmethod
        def ppf(levels):
            return np.where(levels < 0.1, 100 * levels, stats.norm(10.5, 0.1).ppf(levels))

    assert posterior({"limit": PeakWithShelf}, {"limit": (0, 20)}).quotes()["limit"].plain == "10.50 ± 0.10"


def test_a_table_takes_a_confidence_level():
    shapes = {"H0": stats.norm(70, 2), "nu": stats.gamma(3), "delta_x": stats.halfnorm(0, 0.1)}
    profile = fc.profile(lambda p, _: (p[0] - 70) ** 2 / 4, None, start={"H0": 60.0}, scan="H0")
    result = posterior(shapes, {"delta_x": (0, None)})
    table = rows(result.to_latex(profile, cl=0.99))
    assert table[0][0] == r"Parameter (99\%)" and table[1][1:] == [r"$70.0 \pm 5.2$"] * 2
    assert [row[1] for row in table[2:4]] == ["$2.7^{+6.6}_{-2.3}$", r"${<}\,0.26$ (99\%)"]
    for cl, message in (95, "95% is cl=0.95"), (0.99999, "too few"):
        with pytest.raises(fc.InputError, match=message):
            result.to_latex(cl=cl)


@pytest.mark.parametrize(
    ("name", "latex"),
    [
        ("beta_z_quasars", r"$\beta_z$ (quasars)"),
        ("delta_HII_galaxies_2", r"$\delta$ (HII galaxies 2)"),
        ("offset_a_b_bursts", r"$\Delta\beta$ (a\_b, bursts)"),
        ("M_supernovae_2", "$M$ (supernovae 2) [mag]"),
        ("q0", "$q_0$"),
        ("v0", "$v_0$"),
        ("Omega_de0", r"$\Omega_\mathrm{de0}$"),
        ("λ", r"$\lambda$"),
        ("age", "age"),
        ("log_A", r"log\_A"),
    ],
)
def test_a_name_that_spells_a_symbol_gets_it(name, latex):
    assert cells.parameter(name).latex == latex


def test_results_stand_side_by_side_with_their_flags():
    first = posterior({"Omega_m0": stats.norm(0.3, 0.02)}, simulated=True)
    second = posterior({"w0": stats.norm(-1, 0.2), "Omega_m0": stats.norm(0.25, 0.05)}, faults=("too few draws",))
    latex = first.to_latex(second, labels=["ΛCDM", "50%_{"])
    assert rows(latex) == [
        ["Parameter", r"$\Lambda$CDM (simulated)", r"50\%\_\{ (NOT VALID)"],
        [r"$\Omega_\mathrm{m}$", r"$0.300 \pm 0.020$", r"$0.250 \pm 0.050$"],
        ["$w_0$", "--", r"$-1.00 \pm 0.20$"],
    ]
    assert "% 50%_{: too few draws" in latex
    assert [row[0] for row in rows(first.to_latex([second], names="w0"))] == ["Parameter", "$w_0$"]
    for others, options, message in (
        ([second], {"labels": ["one"]}, "a list of 2"),
        ([], {"names": ["h"]}, "no parameter 'h'; choose among Omega_m0"),
        (["ΛCDM"], {}, "was given str"),
    ):
        with pytest.raises(fc.InputError, match=message):
            first.to_latex(*others, **options)


def test_an_interval_on_a_bound_is_quoted_as_a_limit():
    def quoted(centre, bounds):
        profile = fc.profile(lambda p, _: (p[0] - centre) ** 2, None, start={"m": 0.2}, scan="m", bounds={"m": bounds})
        return profile.quotes()["m"].plain

    assert quoted(5.0, (0, None)) == "5.0 ± 1.0"
    assert quoted(0.5, (0, None)) == "< 2.5 (95%)"
    assert quoted(0.5, (None, 1)) == "> −1.5 (95%)"
    assert quoted(0.5, (0, 1)) == "unconstrained"


def test_profiles_belts_and_contours_stand_beside_a_posterior():
    others = [fc.load(STORED / f"{name}.fcz") for name in ("profile", "belt", "contours")]
    latex = posterior({"H0": stats.norm(73.88, 2.98)}).to_latex(*others, names=["H0", "=A1"])
    assert [row[1:] for row in rows(latex)] == [
        ["(1)", "(2)", "(3)", "(4)"],
        [r"$73.9 \pm 3.0$", "$73.3^{+3.1}_{-2.9}$", "$73.3^{+3.1}_{-2.9}$", "--"],
        ["--", "--", "--", r"$0.0 \pm 1.0$"],
    ]
    assert latex.count("% Quoted:") == 2


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)


def test_names_stay_text_in_a_notebook_and_for_getdist():
    result = nasty_table()
    page = Page(result._repr_html_())
    assert set(result.names) <= set(page.texts) and "Value (simulated)" in page.texts
    assert page.tags == {"div", "p", "b", "table", "thead", "tbody", "tr", "th", "td"}
    for parameter in result.to_getdist().paramNames.names:
        assert MathTextParser("path").parse(parameter.latexLabel()).width > 0


@pytest.mark.parametrize("path", sorted(STORED.glob("*.fcz")), ids=lambda path: path.stem)
def test_every_result_shows_as_a_table(path):
    result = fc.load(path)
    html = result._repr_html_()
    assert (html is not None) == hasattr(result, "summary")
    if html is not None:
        assert "td" in Page(html).tags and ("simulated" in html) == path.stem.startswith("simulated")


def test_names_stay_text_in_latex():
    table = rows(nasty_table().to_latex())
    assert len(table) == 1 + 3 * len(NASTY) and {len(row) for row in table} == {2}
    assert [row[0] for row in table[4:8]] == [
        r"50\%\_\{",
        r"$\gamma$ (50\%\_\{)",
        r"$\Delta\beta$ (50\%\_\{)",
        "{[}x]",
    ]
