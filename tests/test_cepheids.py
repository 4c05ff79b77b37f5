"""Supernovae with their hosts' moduli and their other columns, in Python and in commands."""

import json
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx

import fastcosmo as fc
from fastcosmo.cli.fit import fit_report
from fastcosmo.cli.main import main

BAO, CMB = fc.datasets.desi_dr2(), fc.datasets.cmb()
TABLE = """name,z,mb,dmb,survey,{header}
a,0.003,11.9,0.11,7,31.1
b,0.006,{hosted},0.12,7,32.4
c,0.008,13.7,0.13,7,{blank}
d,0.03,16.3,0.14,8,{blank}
e,0.2,20.6,0.15,9,{last}
"""


@pytest.fixture(scope="module")
def shoes(data_folder):
    return fc.datasets.pantheon_plus(cepheids=True)


@pytest.fixture(scope="module")
def ladder():
    """Simulated, with H0 = 73 and M = −19.25. The hosts share an error."""
    rng, z = np.random.default_rng(1), np.geomspace(0.003, 1.2, 120)
    hosts = np.where(z < 0.012, rng.uniform(30, 33, len(z)), np.nan)
    hosted = np.isfinite(hosts)
    covariance = np.diag(rng.uniform(0.1, 0.15, len(z)) ** 2) + 0.02**2 * np.outer(hosted, hosted)
    moduli = np.where(hosted, hosts, fc.Cosmology(73, 0.3).distmod(z))
    magnitude = rng.multivariate_normal(moduli - 19.25, covariance, method="cholesky")
    extra = {"name": [f"sn{k}" for k in range(len(z))], "survey": np.arange(len(z)) % 3}
    return fc.Supernovae(z, magnitude, covariance, host_modulus=hosts, extra=extra, simulated=True)


def table(tmp_path, header="host_modulus", blank="", last=""):
    path = tmp_path / "sn.csv"
    path.write_text(TABLE.format(header=header, hosted=13.1, blank=blank, last=last), encoding="utf-8")
    return path


def command(capsys, *words):
    assert main([*map(str, words), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_the_ladder_against_a_grid(ladder):
    axes = np.linspace(0.1, 0.55, 61), np.linspace(66, 81, 76), np.linspace(-19.45, -19.05, 81)
    matter, h0, magnitude = np.meshgrid(*axes, indexing="ij")
    moduli = np.where(ladder.has_host, ladder.host_modulus, fc.Cosmology(1.0, axes[0]).distmod(ladder.z))
    columns = np.stack(np.broadcast_arrays(ladder.magnitude - moduli, 1.0 * ~ladder.has_host, -1.0), axis=1)
    gram = columns @ np.linalg.inv(ladder.covariance) @ columns.swapaxes(1, 2)
    factors = np.stack([np.ones_like(h0), 5 * np.log10(h0), magnitude], axis=-1)
    chi2 = np.einsum("mhai,mij,mhaj->mha", factors, gram, factors)
    plain = fc.fit_cosmology(ladder, seed=1)
    held = fc.fit_cosmology(ladder, priors={"M": (-19.3, 0.03)}, seed=1)
    prior = np.exp(-0.5 * ((magnitude + 19.3) / 0.03) ** 2)
    masses = []
    for fit, weights in (plain, np.exp(-chi2 / 2)), (held, np.exp(-chi2 / 2) * prior):
        masses.append(weights.sum())
        for name, values in {"Omega_m0": matter, "H0": h0, "M": magnitude}.items():
            mean = np.average(values, weights=weights)
            std = np.average((values - mean) ** 2, weights=weights) ** 0.5
            assert (fit[name].mean, fit[name].std) == approx((mean, std), abs=0.04 * std)
    narrowing = 40 / (0.03 * np.sqrt(2 * np.pi))
    assert held.log_evidence - plain.log_evidence == approx(np.log(masses[1] / masses[0] * narrowing), abs=0.05)


def test_pantheon_plus_shoes(shoes):
    fit = fc.fit_cosmology(shoes, seed=1)
    assert (len(shoes), shoes.has_host.sum(), fit.notes) == (1657, 77, [])
    for name, (value, error) in {"H0": (73.53, 1.02), "Omega_m0": (0.332, 0.018), "M": (-19.244, 0.030)}.items():
        assert (fit.best[name], fit[name].std) == approx((value, error), abs=0.05 * error)
    assert fit.chi2_min == approx(1452.02, abs=0.05)
    assert "the supernovae and CMB are in tension" in fc.fit_cosmology(shoes, BAO, CMB, seed=1).notes[0]


def test_m_is_reported_when_h0_is_known(ladder):
    flow = ladder[~ladder.has_host]
    assert "M" not in fc.fit_cosmology(flow, BAO, seed=1)
    by_masers = fc.fit_cosmology(flow, fc.datasets.megamasers(), seed=1)
    by_m = fc.fit_cosmology(flow, fixed={"M": by_masers.best["M"]}, seed=1)
    assert by_m.best["H0"] == approx(by_masers.best["H0"], abs=0.02)
    other = fc.simulate.supernovae(50, seed=2)
    assert {"M_supernovae", "M_supernovae_2"} <= {*fc.fit_cosmology(ladder, other, seed=1).names}


def test_the_rows_of_a_fit_show_its_tension(ladder):
    fit = fc.fit_cosmology(ladder, BAO, CMB, seed=1)
    rows = fit.data[0]
    residuals = rows.value - rows.prediction
    assert residuals @ np.linalg.solve(ladder.covariance, residuals) == approx(rows.chi2, abs=0.01)
    assert_array_equal(rows.quantity == "hosted", ladder.has_host)
    legend = fc.plots.data_and_residuals(fit).legends[0]
    assert "with a host's modulus" in [each.get_text() for each in legend.get_texts()]


def test_a_reconstruction_takes_h0_from_cepheids_or_says_not(ladder):
    fit, alone = fc.fit_cosmology(ladder, seed=1), fc.reconstruct(ladder, draws=1000, seed=1)
    assert (alone.scale("H0").mean(), alone.scale("H0").std()) == approx((fit["H0"].mean, fit["H0"].std), abs=0.25)
    assert not alone.notes
    both = fc.reconstruct(ladder, fc.datasets.chronometers(), draws=200, seed=1)
    assert "H0 is from the chronometers alone" in both.notes[0]


def test_columns_follow_selections_and_files(ladder, tmp_path):
    part = ladder[ladder.column("Survey") == 1]
    part.save(tmp_path / "part.fcz")
    loaded = fc.load(tmp_path / "part.fcz")
    assert loaded.extra["name"].tolist()[:2] == ["sn1", "sn4"]
    assert_array_equal(loaded.host_modulus, ladder.host_modulus[1::3])
    assert replace(part, extra={}).digest == part.digest != replace(part, host_modulus=None).digest
    hosts = ladder[ladder.has_host]
    with pytest.raises(fc.InputError, match="none is left in the Hubble flow"):
        fc.fit_cosmology(hosts)


def test_the_published_columns(shoes, pantheon):
    first = {name: values[0] for name, values in shoes.extra.items()}
    assert (first["name"], first["survey"], first["ra"], first["dec"]) == ("2011fe", 51, 210.774, 54.2737)
    assert (first["z_cmb"], first["color"], first["stretch"]) == (0.00122, -0.1076, -0.548188)
    assert pantheon.extra["name"][0] == "03D1au"


def test_the_release_is_read_as_the_published_set(shoes, data_folder):
    path = data_folder / "pantheon_plus" / "Pantheon+SH0ES.dat"
    matrix = np.loadtxt(path.with_name("Pantheon+SH0ES_STAT+SYS.cov"), skiprows=1).reshape(1701, -1)
    assert fc.Supernovae.read(path, matrix, min_z=0.01, cepheids=True).digest == shoes.digest
    plain = fc.Supernovae.read(path, matrix, min_z=0.01)
    assert (len(plain), plain.has_host.any()) == (1590, False)
    assert_array_equal(plain.extra["x1"], shoes.extra["stretch"][shoes.z > 0.01])


@pytest.mark.parametrize("blank", ["", "nan", "-9", "-999", "0", "99", "--"])
def test_a_users_table(tmp_path, blank):
    found = fc.Supernovae.read(table(tmp_path, blank=blank), cepheids=True, min_z=0.01)
    assert_allclose(found.host_modulus, [31.1, 32.4, np.nan, np.nan])
    assert {name: each.tolist() for name, each in found.extra.items()} == {"name": [*"abde"], "survey": [7, 7, 8, 9]}


def test_moduli_are_read_only_if_asked_for(tmp_path):
    plain = fc.Supernovae.read(table(tmp_path), min_z=0.01)
    assert not plain.has_host.any() and "host_modulus is not used" in plain.notes[0]
    named = fc.Supernovae.read(table(tmp_path, "TRGB"), columns={"host_modulus": "trgb"}, min_z=0.01, extra=False)
    assert (named.has_host.sum(), named.extra) == (2, {})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"header": "other"}, "no column for the moduli of hosts"),
        ({"last": "310.5"}, "row 5, column host_modulus: 310.5 is not a galaxy's"),
        ({"last": "3x.1"}, "row 5, column host_modulus: '3x.1'"),
        ({"header": "CEPH_DIST"}, "has 1 of its supernovae at z ≤ 0.01"),
    ],
)
def test_bad_tables(tmp_path, options, message):
    with pytest.raises(fc.InputError, match=message):
        fc.Supernovae.read(table(tmp_path, **options), cepheids=True)


def test_commands_keep_the_hosts_below_a_cut(ladder, tmp_path, capsys):
    ladder.save(tmp_path / "ladder.fcz")
    assert "H0" in command(capsys, "fit", tmp_path / "ladder.fcz", "--supernova-min-z", 0.023)["parameters"]
    own = command(capsys, "fit", f"supernovae:{table(tmp_path)}", "desi", "--cepheids", "--supernova-min-z", 0.01)
    assert {"H0", "M", "r_d"} <= own["parameters"].keys()
    assert main(["fit", "desi", "--cepheids"]) == 1


def test_commands_with_the_cmb_need_no_download(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("FASTCOSMO_DATA", str(tmp_path / "nothing"))
    found = command(capsys, "fit", "desi", "cmb:desi", "--model", "w0wacdm", "--compare", "--mocks", 10)
    assert found["comparison"]["delta_chi2"] == approx(8.03, abs=0.05)
    held = command(capsys, "fit", "desi", "--fix", "omega_b=0.0222", "--model", "wcdm", "--mocks", 10)
    assert held["null_fit"]["fixed"] == {"omega_b": 0.0222}
    assert fit_report(fc.fit_cosmology(CMB, seed=1)).figures.keys() == {"fit_corner", "fit_history"}
