"""Every figure, in our style and in the user's at the width of a journal's column."""

import inspect
import pickle
from dataclasses import replace
from functools import cache
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from figure_checks import clipped_labels, drawn_texts, lettering_faults
from matplotlib.figure import Figure
from scipy import stats

import fastcosmo as fc
from fastcosmo import plots
from fastcosmo.inference.posterior import Samples
from fastcosmo.records import Provenance

FLAT = fc.Cosmology(H0=70, Omega_m0=0.3)


def stored(name):
    return fc.load(Path(__file__).parent / "formats" / "results-1" / f"{name}.fcz")


def gaussian(simulated=False, **parameters):
    means, errors = np.array(list(parameters.values())).T
    samples = np.random.default_rng(1).normal(means, errors, (3000, len(means)))
    origin = Provenance(simulated=simulated)
    return fc.Posterior(**vars(Samples.of(samples, 3000)), names=tuple(parameters), provenance=origin)


@cache
def bursts():
    """A real calibration that has neither quasars nor supernovae in it."""
    expansion = fc.reconstruct(fc.datasets.desi_dr2(), draws=200, seed=1)
    calibration = fc.calibrate(fc.datasets.a118(), expansion, effective_size=500, seed=1)
    return calibration, calibration.hubble_diagram(fc.datasets.a118())


@cache
def fit():
    data = fc.simulate.supernovae(100, seed=1), fc.datasets.desi_dr2(), fc.datasets.megamasers()
    return fc.fit_cosmology(*data, effective_size=500, seed=1)


def two_fits():
    return [gaussian(Omega_m0=(0.3, 0.02), w0=(-1, 0.1), H0=(70, 3)), gaussian(w0=(-0.8, 0.2), Omega_m0=(0.35, 0.05))]


ARGUMENTS = {
    "audit": lambda: [fc.audit(fc.datasets.a118(), bursts()[0].expansion, mocks=100, seed=1)],
    "belt": lambda: [stored("belt")],
    "contours": lambda: [stored("contours")],
    "corner": lambda: [two_fits()],
    "data_and_residuals": lambda: [fit()],
    "delta_chi2": lambda: [stored("profile")],
    "expansion_history": lambda: [bursts()[0].expansion],
    "hubble_diagram": lambda: [bursts()[1], bursts()[0].expansion],
    "hyperparameters": lambda: [bursts()[0].expansion],
    "influence": lambda: [fc.influence(fc.datasets.desi_dr2(), model="wcdm", effective_size=200, seed=1)],
    "leave_one_out": lambda: [stored("leave_one_out")],
    "luminosity_relation": lambda: [bursts()[0], fc.datasets.a118(), FLAT],
    "marginals": lambda: [two_fits(), "w0"],
    "maser_corner": lambda: [gaussian(H0=(73, 3), v1=(3500, 200), v2=(10_200, 250))],
    "matter_profiles": lambda: [stored("profile"), fc.profile_h0(fc.datasets.megamasers(), Omega_m0=(0, 1))],
    "model_comparison": lambda: [fc.compare_models(fc.datasets.desi_dr2(), model="wcdm", mocks=200, seed=1)],
    "omega_m_posteriors": lambda: [dict(zip(["BAO and 118 bursts", "BAO alone"], two_fits(), strict=True))],
    "posterior_and_profile": lambda: [gaussian(H0=(73, 3)), stored("profile")],
    "redshift_bins": lambda: [stored("simulated_bins"), stored("simulated_calibration")],
    "repeats": lambda: [stored("simulated_repeats")],
    "residual_correlation": lambda: [fc.residual_correlation(bursts()[0])],
    "residuals": lambda: [bursts()[0]],
    "tension": lambda: [fc.tension(fc.datasets.desi_dr2(), fc.datasets.cmb(), mocks=100, effective_size=500, seed=1)],
}


def words(figure):
    return " ".join(" ".join(text.get_text() for text in drawn_texts(figure)).split())


@pytest.mark.parametrize("name", plots.__all__)
def test_a_figure_is_legible_in_our_style_and_in_the_users(name):
    draw, arguments = getattr(plots, name), ARGUMENTS[name]()
    own = draw(*arguments)
    assert 3.4 <= own.get_figwidth() <= (7.0 if name in ("influence", "tension") else 3.4)
    assert lettering_faults(own) == []
    shown = words(own)
    assert "quasars" not in shown and ("supernovae" in shown) == (name == "data_and_residuals")
    simulated = any(getattr(each, "provenance", Provenance()).simulated for each in arguments)
    assert ("simulated" in shown) == simulated

    with matplotlib.rc_context({"font.family": "DejaVu Serif", "xtick.direction": "inout"}):
        if "ax" in inspect.signature(draw).parameters:
            mine = Figure((3.4, 2.6), layout="constrained")
            assert draw(*arguments, ax=mine.subplots()) is mine and len(mine.axes) == 1
        else:
            mine = Figure(own.get_size_inches())
            assert draw(*arguments, fig=mine) is mine and len(mine.axes) == len(own.axes) > 1
        assert lettering_faults(mine) == []
        assert {text.get_fontname() for text in drawn_texts(mine)} == {"DejaVu Serif"}
        assert ("simulated" in words(mine)) == simulated
    assert mine.axes[0].xaxis.majorTicks[0].get_tickdir() == "inout"


def test_the_check_finds_what_a_referee_would():
    figure = Figure((2, 1), layout="constrained")
    axes = figure.subplots()
    assert lettering_faults(figure) == []
    axes.set_ylabel("a label far longer than its axis")
    assert clipped_labels(figure) == ["a label far longer than its axis"]
    figure.text(0.6, 0.6, "one", size=5), figure.text(0.6, 0.6, "two")
    assert {"small: one", "overlap: one and two"} < set(lettering_faults(figure))


def test_a_figure_shows_by_itself_and_pickles():
    figure = plots.hubble_diagram(bursts()[1])
    assert pickle.loads(pickle.dumps(figure))._repr_png_().startswith(b"\x89PNG")


def test_figures_share_a_page_and_leave_the_rest_of_it_alone():
    page = Figure((7, 3.4))
    page.suptitle("mine")
    left, right = page.subfigures(1, 2)
    assert plots.corner(gaussian(True, w0=(-1, 0.1), wa=(0, 1)), fig=left) is page
    plots.delta_chi2({"one": stored("profile"), "two": stored("profile")}, ax=right.subplots())
    assert page.get_suptitle() == "mine" and left.get_suptitle() == "simulated data" and lettering_faults(page) == []
    with pytest.raises(fc.InputError, match="already has axes"):
        plots.residuals(bursts()[0], fig=left)
    with pytest.raises(fc.InputError, match="one Matplotlib Axes, not ndarray"):
        plots.belt(stored("belt"), ax=Figure().subplots(2))


def test_a_corner_overlays_each_result_where_it_has_the_parameter():
    first, second = two_fits()
    figure = plots.corner([first, replace(second, converged=False)], labels=["_50%_{ $", "=A1"])
    matter, _, _, w0, _, hubble = figure.axes
    assert [len(axes.lines) for axes in (matter, w0, hubble)] == [2, 2, 1]
    peaks = [line.get_xdata()[np.argmax(line.get_ydata())] for line in w0.lines]
    assert peaks == pytest.approx([-1, -0.8], abs=0.04)
    assert r"_50%_{ \$ =A1 (NOT VALID)" in words(figure)
    with pytest.raises(fc.InputError, match="takes a Posterior, or a list of them, and was given Posterior, Profile"):
        plots.corner([first, stored("profile")])


def test_overlaid_contours_hold_their_probability_in_the_order_asked():
    def bowl(p, _):
        return ((p[0] - 0.3) / 0.02) ** 2 + ((p[1] + 1) / 0.1) ** 2

    scanned = fc.profile(bowl, None, start={"Omega_m0": 0.3, "w0": -1.0}, scan=("Omega_m0", "w0"))
    axes = plots.contours([scanned, two_fits()[0]], [0.95], names=("w0", "Omega_m0")).axes[0]
    expected = np.array([-1, 0.3]) + np.outer([-1, 1], stats.chi2(2).ppf(0.95) ** 0.5 * np.array([0.1, 0.02]))
    np.testing.assert_allclose(axes.patches[0].get_path().get_extents().get_points(), expected, rtol=1e-3)
    np.testing.assert_allclose(axes.collections[0].get_paths()[0].get_extents().get_points(), expected, rtol=0.03)
    with pytest.raises(fc.InputError, match="choose them with names="):
        plots.contours(two_fits()[0])


def test_the_hubble_diagram_puts_candles_calibrators_and_draws_on_one_scale():
    quasars, supernovae = fc.simulate.quasars(100, seed=1), fc.simulate.supernovae(100, seed=1)
    truth = fc.Cosmology(H0=60, Omega_m0=0.3)
    draws = np.log10(60 * truth.luminosity_distance(quasars.z)) + np.random.default_rng(1).normal(0, 0.01, (200, 1))
    diagram = fc.calibrate(quasars, draws, effective_size=100, seed=1).hubble_diagram(quasars)
    axes = plots.hubble_diagram(diagram, draws, calibrators=[supernovae, fc.simulate.bao(seed=1)], H0=60).axes[0]
    lines = {line.get_label(): line for line in axes.lines} | {"BAO": axes.containers[0].lines[0]}
    tolerances = {"100 quasars": 0.4, "100 supernovae": 0.05, "BAO": 0.03, "the given distances, 68%": 0.02}
    for name, tolerance in tolerances.items():
        z, moduli = np.array(lines[name].get_data(), float)
        assert abs(np.mean(moduli - truth.distmod(z))) < tolerance
    with pytest.raises(fc.InputError, match="a column for each point"):
        plots.hubble_diagram(diagram[:50], draws)


def test_calibrators_lie_on_the_curve_that_was_drawn_through_them():
    bao, bursts = fc.datasets.desi_dr2(), fc.datasets.a118()
    expansion = fc.reconstruct(bao, seed=1)  # It is 0.1 mag from the best ΛCDM.
    diagram = fc.calibrate(bursts, expansion, effective_size=100, seed=1).hubble_diagram(bursts)
    axes = plots.hubble_diagram(diagram, expansion, calibrators=bao).axes[0]
    (points,) = (each.lines[0] for each in axes.containers if each.get_label() == "BAO")
    z, moduli = np.array(points.get_data(), float)
    curve = 5 * (expansion.mean_log_distance(z) - np.log10(70)) + 25
    assert np.mean(moduli - curve) == pytest.approx(0, abs=0.015)


def test_a_result_of_the_wrong_kind_is_refused_by_name():
    fit = two_fits()[0]
    for draw in plots.hubble_diagram, plots.audit, plots.repeats, plots.matter_profiles:
        with pytest.raises(fc.InputError, match=rf"plots.{draw.__name__} needs \w+ as `\w+`, not {type(fit).__name__}"):
            draw(fit)


def test_repeated_samples_still_give_one_smooth_region():
    rng = np.random.default_rng(1)
    samples = rng.choice(rng.normal(size=(10_000, 2)), 20_000)  # As an importance sampler leaves them.
    posterior = fc.Posterior(**vars(Samples.of(samples, 6700)), names=("w0", "wa"), provenance=Provenance())
    regions = plots.contours(posterior, [0.68]).axes[0].collections
    assert [len(path.to_polygons()) for region in regions for path in region.get_paths()] == [1]


def test_the_tail_of_the_mocks_meets_the_data_at_the_p_value():
    (test,) = ARGUMENTS["model_comparison"]()
    axes = plots.model_comparison(test).axes[0]
    shares, edges, _ = axes.patches[0].get_data()
    assert axes.collections[0].get_segments()[0][0, 0] == test.delta_chi2
    assert shares[np.searchsorted(edges, test.delta_chi2) - 1] == pytest.approx(test.exceeding / test.mocks)
