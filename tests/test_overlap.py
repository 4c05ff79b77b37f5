"""No measurement counts twice, and independent ones still combine."""

import copy
import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import fastcosmo as fc
from fastcosmo.catalogs.overlap import overlap
from fastcosmo.cli.main import main

DESI, CLOCKS, MASERS = fc.datasets.desi_dr2(), fc.datasets.chronometers(), fc.datasets.megamasers()
BURSTS = fc.datasets.a118()
QUICK = {"effective_size": 500, "seed": 1}
ADVICE = r"independent=True \(--independent\)"


def as_real(mock):
    return replace(mock, simulated=False)


def as_arrays(supernovae, offset=0.0):
    return fc.Supernovae(supernovae.z, supernovae.magnitude + offset, supernovae.covariance)


def analysed_again(catalog, column, by, seed=1):
    values = getattr(catalog, column)
    return replace(catalog, **{column: np.random.default_rng(seed).normal(values, by)})


def moved(probe, redshifts):
    return replace(probe, z=[redshifts.get(each, each) for each in probe.z])


SUPERNOVAE = as_real(fc.simulate.supernovae(200, seed=1))
SECOND_ANALYSES = {
    "BAO": (DESI, analysed_again(DESI, "value", 0.1)),
    "BAO, some bins moved": (
        DESI,
        moved(analysed_again(DESI, "value", 0.1), {0.934: 0.93, 1.321: 1.317, 1.484: 1.491}),
    ),
    "BAO, as printed": (DESI, replace(analysed_again(DESI, "value", 0.1), z=DESI.z.round(2))),
    "chronometers": (CLOCKS, replace(analysed_again(CLOCKS, "H", 5), z=CLOCKS.z.round(3))[3:]),
    "round redshifts": [replace(analysed_again(CLOCKS, "H", 5, k), z=np.arange(1, 16) / 10) for k in (1, 2)],
    "supernovae": (SUPERNOVAE[:150], analysed_again(SUPERNOVAE, "magnitude", 0.05)[60:]),
    "bursts": (BURSTS, analysed_again(BURSTS, "y", 0.05)[::2]),
    "masers, new distances": (MASERS, analysed_again(MASERS, "distance", 0.5)),
    "masers, one shared": (MASERS[:3], fc.datasets.megamasers("cf3")[2:]),
}


@pytest.mark.parametrize("name", SECOND_ANALYSES)
def test_a_second_analysis_is_refused_until_it_is_called_independent(name):
    first, second = SECOND_ANALYSES[name]
    for pair in (first, second), (second, first):
        with pytest.raises(fc.InputError, match=ADVICE):
            fc.fit_cosmology(*pair)
    assert not overlap(first, replace(second, independent=True)[:])


def test_every_fit_refuses_and_takes_the_advice():
    first, second = SECOND_ANALYSES["BAO"]
    for call in (
        lambda *data: fc.fit_cosmology(*data, **QUICK),
        fc.profile_cosmology,
        lambda *data: fc.compare_models(*data, model="wcdm", mocks=10),
        lambda *data: fc.reconstruct(*data, draws=100, seed=1),
        lambda *data: fc.fit_jointly(BURSTS[BURSTS.z < 2], *data, draws=100, seed=1),
    ):
        with pytest.raises(fc.InputError, match="same redshifts"):
            call(first, second)
        assert second.digest in call(first, replace(second, independent=True)).provenance.inputs.values()


def test_the_very_same_rows_are_never_independent():
    declared = replace(DESI, independent=True)
    assert "identical" in overlap(DESI, declared)
    assert "1 row in common" in overlap(declared[:5], declared[4:])


@pytest.mark.parametrize("catalog", [DESI, CLOCKS, MASERS, BURSTS, SUPERNOVAE], ids=lambda each: type(each).__name__)
def test_disjoint_parts_combine_and_others_do_not(catalog):
    rng = np.random.default_rng(1)
    for chosen in [np.arange(len(catalog)) % 2 == 0, *(rng.permutation(len(catalog)) < 3 for _ in range(5))]:
        assert not overlap(catalog[chosen], catalog[~chosen])
        assert not overlap(copy.copy(catalog[chosen]), catalog[~chosen])  # A copy forgets where it came from.
        assert overlap(copy.copy(catalog[chosen]), catalog)


def test_transverse_and_radial_rows_combine_but_not_with_their_average():
    transverse, radial = (copy.copy(DESI[DESI.quantity == each]) for each in ("DM", "DH"))
    assert not overlap(transverse, radial)
    volume = np.cbrt(radial.z * transverse.value**2 * radial.value)
    assert overlap(radial, fc.BAO(radial.z, ["DV"] * len(radial), volume, np.diag(0.01 * volume) ** 2))


def test_mocks_at_the_same_redshifts_combine():
    for seed in range(20):
        for simulate, real in (fc.simulate.bao, DESI), (fc.simulate.chronometers, CLOCKS):
            assert not overlap(simulate(seed=seed), real) + overlap(simulate(seed=seed), simulate(seed=seed + 50))
        noise = np.random.default_rng(seed).normal(0, 0.4, len(BURSTS))
        assert not overlap(BURSTS, BURSTS.remeasured(BURSTS.y + noise, [BURSTS.x]))


@pytest.mark.parametrize("decimals", [1, 2, 3, 5])
@pytest.mark.parametrize("count", [3, 30, 600])
def test_independent_sets_share_rounded_redshifts_by_chance(count, decimals):
    rng = np.random.default_rng([count, decimals])

    def survey():
        z = np.where(rng.random(count) < 0.3, rng.normal(0.7, 0.01, count), rng.uniform(0.1, 2, count))
        y, x = rng.normal(-5, 0.3, (2, count)).round(max(decimals, 2))
        return fc.Candles(z.round(decimals), y=y, y_err=0.1, x=x, x_err=0.1, y_power=2, x_power=0, screen=False)

    assert [reason for _ in range(20) if (reason := overlap(survey(), survey()))] == []


def test_published_supernovae_are_recognised_as_arrays(pantheon):
    published = pantheon, fc.datasets.pantheon_plus(), fc.datasets.union3(), fc.datasets.des_dovekie()
    parts = [as_arrays(each[each.z > 0.1][::2], offset=19.3) for each in published]
    assert [each.footprint.release for each in parts] == [each.release for each in published]
    assert all("share supernovae" in overlap(*pair) for pair in itertools.combinations(parts, 2))
    for whole, part in zip(published, parts, strict=True):
        assert overlap(whole, analysed_again(part, "magnitude", 0.02))
        assert not overlap(as_arrays(whole[::2]), as_arrays(whole[1::2]))
        assert not overlap(whole, SUPERNOVAE)


def test_bins_cannot_be_told_from_a_compilation(pantheon):
    z = np.geomspace(0.02, 1.3, 31).round(3)
    bins = fc.Supernovae(z, 5 * fc.simulate.log_distance(z), 0.03**2 * np.eye(31) + 0.01)
    assert "binned supernovae may hold those of Pantheon" in overlap(pantheon, bins)
    assert not overlap(pantheon, replace(bins, independent=True))
    assert not overlap(pantheon[pantheon.z > 0.5], bins[z < 0.5])


def repeated(catalog, rows):
    return catalog[np.append(np.arange(len(catalog)), rows)]


@pytest.mark.parametrize("catalog", [MASERS, BURSTS, as_real(fc.simulate.quasars(300, seed=1))], ids=len)
def test_a_repeated_row_is_refused_but_a_resample_is_kept(catalog, tmp_path):
    resample = repeated(catalog, [2])
    with pytest.raises(fc.InputError, match=f"row {len(catalog)} repeats row 2.*{ADVICE}"):
        replace(resample, screen=True)
    for each in resample, replace(resample, screen=True, independent=True):
        each.save(tmp_path / "saved.fcz")
        loaded = fc.load(tmp_path / "saved.fcz")
        assert (loaded.digest, loaded.independent) == (each.digest, each.independent)
    earlier = {name: value for name, value in resample.__getstate__().items() if name != "independent"}
    opened = type(catalog)(**type(catalog).migrated(2, earlier | {"screen": True}))
    assert (opened.digest, opened.independent) == (resample.digest, False)


def test_a_large_rounded_table_has_equal_rows_by_chance():
    rng = np.random.default_rng(1)
    z, y, x = rng.normal([[2], [-5], [2]], 0.3, (3, 20_000)).round(2)
    assert len(np.unique([z, y, x], axis=1).T) < 19_900
    candles = fc.Candles(z, y=y, y_err=0.1, x=x, x_err=0.1, y_power=2, x_power=0)
    with pytest.raises(fc.InputError, match="would count twice"):
        replace(repeated(candles, np.arange(500)), screen=True)


CLOCK_TABLE = pd.DataFrame({"z": CLOCKS.z, "H": CLOCKS.H, "H_err": np.sqrt(CLOCKS.covariance.diagonal())})
THREE = pd.DataFrame({"z": 0.5, "value": [13.3, 22.6, 12.6], "error": [0.2, 0.4, 0.12], "quantity": ["DM", "DH", "DV"]})


@pytest.mark.parametrize(
    ("kind", "table", "message"),
    [
        (fc.Chronometers, pd.concat([CLOCK_TABLE, CLOCK_TABLE[4:5]]), "row 15 repeats row 4"),
        (fc.Chronometers, pd.concat([CLOCK_TABLE, CLOCK_TABLE.assign(H=CLOCKS.H + 7)]), "15 redshifts are measured"),
        (fc.BAO, THREE, "as D_V does"),
        (fc.BAO, THREE[::2], "as D_V does"),
    ],
    ids=range(4),
)
def test_a_table_that_counts_twice_is_refused_until_it_is_called_independent(kind, table, message):
    with pytest.raises(fc.InputError, match=f"{message}.*{ADVICE}"):
        kind.read(table)
    assert len(kind.read(table, independent=True)) == len(table)


def test_rows_at_one_redshift_may_be_correlated_or_few():
    assert len(fc.BAO(THREE.z, THREE.quantity, THREE.value, 0.03 * np.eye(3) + 0.01)) == 3
    assert len(fc.Chronometers.read(pd.concat([CLOCK_TABLE, CLOCK_TABLE[:2].assign(H=70.0)]))) == 17


def diagram_on(*probes, rows=slice(None)):
    bursts = BURSTS[rows]
    return fc.calibrate(bursts, fc.reconstruct(*probes, draws=100, seed=1), seed=1).hubble_diagram(bursts)


def fitted(*data):
    fit = fc.fit_cosmology(*data, **QUICK)
    return fit.label, repr(fit)


def test_a_diagram_keeps_the_calibrators_that_nothing_beside_it_overlaps():
    diagram = diagram_on(DESI[:9], CLOCKS)
    expected = fc.fit_cosmology(DESI[:9], CLOCKS, MASERS, BURSTS, **QUICK)
    np.testing.assert_allclose(fc.fit_cosmology(diagram, MASERS, **QUICK).samples, expected.samples, rtol=1e-9)
    for beside, count, is_left_out in [
        (DESI[:9], 1, False),
        (DESI[8:], 1, True),
        (analysed_again(DESI, "value", 0.1), 1, True),
        (DESI[9:], 2, False),
        (fc.simulate.bao(seed=1), 2, False),
    ]:
        label, text = fitted(diagram, beside)
        assert (label.count("BAO"), "chronometers" in label, "left out" in text) == (count, True, is_left_out)


def test_calibrating_supernovae_give_way_unless_overlap_is_ruled_out():
    mock = fc.simulate.supernovae(100, seed=2)
    diagram = diagram_on(mock)
    for beside, count in [
        ([mock], 1),
        ([replace(mock, independent=True)], 1),
        ([mock[:50]], 1),
        ([as_real(mock[:50])], 1),
        ([fc.simulate.supernovae(50, seed=3), mock], 2),
        ([replace(fc.simulate.supernovae(50, seed=3), independent=True)], 2),
    ]:
        assert fitted(diagram, *beside)[0].count("supernovae") == count
    nearby = diagram_on(SUPERNOVAE[SUPERNOVAE.z < 1.3])
    for beside in mock, SUPERNOVAE[SUPERNOVAE.z > 1.3]:
        assert fitted(nearby, beside)[0].count("supernovae") == 2


def test_two_diagrams_bring_each_calibrator_once():
    first = diagram_on(DESI, rows=slice(60))
    assert fitted(first, diagram_on(DESI, CLOCKS, rows=slice(60, None)))[0].startswith("BAO, chronometers, bursts")
    second = diagram_on(DESI[3:], rows=slice(60, None))
    with pytest.raises(fc.InputError, match="give beside them the BAO"):
        fc.fit_cosmology(first, second)
    assert fitted(first, second, DESI)[0].count("BAO") == 1


def test_a_command_refuses_and_takes_the_advice(tmp_path, capsys):
    THREE.to_csv(tmp_path / "three.csv", index=False)
    CLOCK_TABLE.assign(H=CLOCKS.H + 7).to_csv(tmp_path / "again.csv", index=False)
    for data in ["desi", f"bao:{tmp_path / 'three.csv'}"], ["chronometers", f"chronometers:{tmp_path / 'again.csv'}"]:
        assert main(["fit", *data]) != 0 and "--independent" in capsys.readouterr().err
        assert main(["fit", *data, "--independent"]) == 0
