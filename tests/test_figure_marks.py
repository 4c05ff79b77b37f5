"""Marked points, crowded overlays, thin tails, and what becomes of a figure once it is drawn."""

import io

import matplotlib
import numpy as np
import pytest
from figure_checks import lettering_faults
from matplotlib import pyplot
from matplotlib.backends.backend_pdf import PdfPages
from scipy import stats
from test_plots import gaussian, stored, words

import fastcosmo as fc
from fastcosmo import plots
from fastcosmo.inference.posterior import Samples
from fastcosmo.plots.style import look
from fastcosmo.records import Provenance


def markers(axes):
    return [tuple(line.get_xydata()[0]) for line in axes.lines if line.get_marker() != "None"]


def test_a_mark_is_a_point_or_a_line_and_stays_in_view():
    result = gaussian(w0=(-0.7, 0.02), wa=(-1, 0.1), Omega_m0=(0.3, 0.01))
    figure = plots.contours(result, names=("w0", "wa"), marks={"ΛCDM": "lcdm", "$mine": {"wa": -2}})
    (axes,) = figure.axes
    assert markers(axes) == [(-1, 0)] and axes.lines[1].get_ydata() == [-2, -2]
    assert axes.get_xlim()[0] < -1 and axes.get_ylim()[0] < -2 and r"ΛCDM \$mine" in words(figure)
    figure = plots.corner(result, ["w0", "wa"], truth={"w0": -0.7, "wa": -1, "Omega_m0": 0.3}, marks="lcdm")
    assert markers(figure.axes[1]) == [(-1, 0), (-0.7, -1)]


def test_lcdm_is_where_a_users_model_says():
    model = fc.Model("mine", w=lambda z, w0, b: w0 - 1 + b * z, bounds={"b": (-2, 2)}, lcdm={"w0": 0, "b": 0})
    fit = fc.fit_cosmology(fc.datasets.desi_dr2(), model=model, effective_size=300, seed=1)
    assert markers(plots.contours(fit, names=("w0", "b"), marks="lcdm").axes[0]) == [(0, 0)]
    with pytest.raises(fc.InputError, match="different values of w0"):
        plots.corner([fit, gaussian(w0=(-1, 0.1))], marks="lcdm")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"truth": {"omega_m": 0.3}}, "'omega_m'.*nearest is 'Omega_m0'"),
        ({"marks": {"Planck": {"h0": 67}}}, "nearest is 'H0'"),
        ({"marks": "lcdm"}, "no value of Omega_m0 or H0"),
        ({"marks": "planck"}, "must be"),
        ({"marks": {"H0": 70}}, "must be"),
        ({"marks": ["lcdm"]}, "must be"),
        ({"truth": {"H0": np.nan}}, "H0"),
    ],
)
def test_a_mistaken_mark_is_refused(options, message):
    for draw in plots.corner, plots.contours:
        with pytest.raises(fc.InputError, match=message):
            draw(gaussian(Omega_m0=(0.3, 0.01), H0=(70, 1)), **options)


def test_eight_sets_differ_in_colour_and_in_dashes():
    assert all(len({look(rank)[key] for rank in range(8)}) == 8 for key in ("color", "linestyle"))
    results = {f"DESI+CMB+set {k}": gaussian(w0=(k / 10, 0.1), wa=(-k, 1)) for k in range(8)}
    assert lettering_faults(plots.contours(results, marks="lcdm")) == []


@pytest.mark.parametrize("length", [300, 1e6])
def test_a_thin_tail_squashes_nothing_and_is_reported(length):
    rng = np.random.default_rng(1)
    samples = rng.normal(size=(10_000, 2))
    samples[::33, 1] = rng.uniform(0, length, len(samples[::33]))
    result = fc.Posterior(**vars(Samples.of(samples, 10_000)), names=("a", "b"), provenance=Provenance())
    half = stats.norm.ppf(0.5 + 0.95 / 0.97 / 2)
    assert result.highest_density("b", 0.95) == pytest.approx((-half, half), abs=0.25)
    figure = plots.contours(result, [0.68])
    radii = np.hypot(*figure.axes[0].collections[0].get_paths()[0].vertices.T)
    assert radii == pytest.approx(stats.chi(2).ppf(0.68 / 0.97), abs=0.12)
    assert np.ptp(figure.axes[0].get_ylim()) < 15 and "3% of $b$ is off the axis" in words(figure)


def test_saved_files_have_no_type_3_font_and_settings_stay():
    figure, before = plots.delta_chi2(stored("profile")), dict(matplotlib.rcParams)
    figure.savefig(pdf := io.BytesIO(), format="pdf")
    figure.savefig(eps := io.BytesIO(), format="eps")
    assert b"/Type3" not in pdf.getvalue() and b"/FontFile2" in pdf.getvalue()
    assert b"/FontType 42" in eps.getvalue() and dict(matplotlib.rcParams) == before
    with PdfPages(book := io.BytesIO()) as pages:  # Its pages and its fonts must agree.
        pages.savefig(figure)
    assert b"/Type3" in book.getvalue() and b"/FontFile2" not in book.getvalue()


def test_a_figure_shows_through_pyplot_as_often_as_asked(monkeypatch):
    shown = []
    monkeypatch.setattr(pyplot, "show", lambda: shown.append([pyplot.figure(k) for k in pyplot.get_fignums()]))
    pyplot.close("all")
    figure = plots.delta_chi2(stored("profile"))
    for closes in False, True, True:
        figure.show()
        if closes:
            pyplot.close(figure)
    assert shown == [[figure]] * 3
