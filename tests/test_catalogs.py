import dataclasses
import pickle

import numpy as np
import pytest
from astropy import units

import fastcosmo as fc

QUASARS = {
    "z": [0.5, 1.0, 2.0],
    "log_fuv": [-27.0, -27.5, -28.0],
    "log_fuv_err": [0.0, 0.02, 0.03],
    "log_fx": [-31.0, -31.5, -32.0],
    "log_fx_err": [0.1, 0.0, 0.3],
}
SUPERNOVAE = {"z": [0.1, 0.5, 1.0], "magnitude": [19, 23, 25], "covariance": np.diag([0.01, 0.02, 0.03]) + 0.001}
MASERS = {
    "name": ["a", "b", "c"],
    "distance": [50, 100, 7],
    "distance_err_plus": [5, 20, 0.1],
    "distance_err_minus": [4, 17, 0.1],
    "velocity": [3300, 7800, 680],
    "velocity_err": [1, 1, 0],
}
KINDS = [(fc.Quasars, QUASARS), (fc.Supernovae, SUPERNOVAE), (fc.Masers, MASERS)]


@pytest.mark.parametrize(("kind", "columns"), KINDS)
def test_catalogues_are_frozen_copies(kind, columns):
    given = {name: np.array(values) for name, values in columns.items()}
    catalogue = kind(**given)
    for name, values in given.items():
        own = getattr(catalogue, name)
        assert np.array_equal(own, values) and not np.shares_memory(own, values)
        assert values.flags.writeable and not own.flags.writeable
        assert name == "name" or own.dtype == np.float64
    with pytest.raises(dataclasses.FrozenInstanceError):
        catalogue.simulated = True


@pytest.mark.parametrize(("kind", "columns"), KINDS)
def test_indexing_saving_and_pickling(kind, columns, tmp_path):
    catalogue = kind(**columns, simulated=True, notes=["a note"])
    part = catalogue[np.array([True, False, True])]
    assert part.digest == catalogue[[0, -1]].digest == catalogue[::2].digest != catalogue.digest
    for name, values in columns.items():
        expected = np.asarray(values)[::2]
        assert np.array_equal(getattr(part, name), expected[:, ::2] if expected.ndim == 2 else expected)
    part.save(tmp_path / "part")
    for copy in fc.load(tmp_path / "part"), pickle.loads(pickle.dumps(part)):
        assert (len(copy), copy.digest, copy.notes) == (2, part.digest, ("a note",))
        assert "simulated" in repr(copy) and "a note" in repr(copy)


@pytest.mark.parametrize("rows", [[3], [True, False], [0.5], np.zeros(3, dtype=bool), "z", True, [[0, 1]]])
@pytest.mark.parametrize(("kind", "columns"), KINDS)
def test_bad_selections(kind, columns, rows):
    with pytest.raises(fc.InputError):
        kind(**columns)[rows]


def test_a_quasar_may_be_drawn_twice_but_not_a_supernova():
    assert list(fc.Quasars(**QUASARS)[[1, 1]].z) == [1, 1]
    with pytest.raises(fc.InputError, match=" 1 is selected twice"):
        fc.Supernovae(**SUPERNOVAE)[[1, 1]]


@pytest.mark.parametrize(
    ("kind", "change", "message"),
    [
        (0, {"z": [0.5, -0.2, 1]}, r"z\[1\] = -0.2 is negative"),
        (0, {"z": [0.5, 0, 1]}, r"z\[1\] = 0 must be above zero"),
        (0, {"log_fx": [-31, -31, np.nan]}, r"log_fx\[2\] = nan is not finite"),
        (0, {"log_fx": np.ma.array([-31, -31, -31], mask=[0, 1, 0])}, r"log_fx\[1\] = nan"),
        (0, {"log_fx": [-31, -999, -31]}, r"log_fx\[1\] = -999"),
        (0, {"log_fx": [1e-31, 2e-31, 1e-32]}, "1e-31 is a linear flux"),
        (0, {"log_fx_err": [0.1, -0.1, 0.1]}, r"log_fx_err\[1\] = -0.1 is negative"),
        (0, {"log_fuv": [-27, -27]}, "log_fuv has 2 rows but z has 3"),
        (0, {"z": []}, "z is empty"),
        (0, {"z": 1.0}, "one-dimensional"),
        (0, {"z": ["a", "b", "c"]}, "real numbers"),
        (0, {"z": np.broadcast_to(1.0, 10**12)}, "limit of 10,000,000"),
        (1, {"z": np.broadcast_to(1.0, 20_001)}, "limit of 20,000"),
        (1, {"covariance": np.eye(2)}, r"shape \(2, 2\), but 3 "),
        (1, {"covariance": np.diag([1, np.inf, 1])}, r"covariance\[1, 1\] = inf"),
        (1, {"covariance": np.diag([1, -1, 1])}, r"not positive definite: covariance\[1, 1\] = -1"),
        (1, {"covariance": [[1, 0, 2], [0, 1, 0], [2, 0, 1]]}, r"not positive definite: covariance\[2, 2\]"),
        (1, {"covariance": np.ones((3, 3)) + 1e-15 * np.eye(3)}, "not positive definite"),
        (1, {"covariance": np.tri(3)}, r"not symmetric: \[0, 1\] = 0 but \[1, 0\] = 1"),
        (2, {"distance_err_minus": [4, 0, 1]}, "must be above zero"),
        (2, {"name": ["a"]}, "name has shape"),
        (2, {"distance": [1, 2, 3] * units.kg}, "distance: the unit 'kg'"),
    ],
)
def test_bad_input_names_the_value(kind, change, message):
    kind, columns = KINDS[kind]
    with pytest.raises(fc.InputError, match=message):
        kind(**columns | change)


UNLIKELY = [
    (0, {"log_fuv": [30.1, 30.2, 30.3]}, r"log_fuv\[1\] = 30.2 is a linear flux or a luminosity"),
    (0, {"log_fx": [-13, -12, -14]}, r"log_fx\[0\] = -13 is not a quasar's flux density"),
    (0, {"log_fx": [-31, 0, -31]}, r"log_fx\[1\] = 0 is not the logarithm"),
    (0, {"log_fx": [-31, -31, -60]}, r"log_fx\[2\] = -60 marks a missing value"),
    (0, {"log_fx_err": [0.1, 9.99, 0.1]}, r"log_fx_err\[1\] = 9.99 marks a missing value"),
    (0, {"log_fx_err": [1e-32, 2e-32, 3e-32]}, r"log_fx_err\[1\] = 2e-32 is linear"),
    (0, {"z": [0.5, 9.99, 1]}, r"z\[1\] = 9.99 marks a missing value"),
    (1, {"magnitude": [19, -9, 25]}, r"magnitude\[1\] = -9 marks a missing value"),
    (2, {"distance": [50, 9999, 7]}, r"distance\[1\] = 9999 marks a missing value"),
    (2, {"velocity_err": [1, 99, 0]}, r"velocity_err\[1\] = 99 marks a missing value"),
]


@pytest.mark.parametrize(("kind", "change", "message"), UNLIKELY)
def test_arrays_get_the_checks_of_files(kind, change, message, tmp_path):
    kind, columns = KINDS[kind]
    with pytest.raises(fc.InputError, match=f"{message}.*screen=False"):
        kind(**columns | change)

    kept = kind(**columns | change, screen=False)
    kept.save(tmp_path / "kept")
    stored = {name: value for name, value in kept.__getstate__().items() if name not in ("screen", "extra")}
    copies = kept[:], fc.load(tmp_path / "kept"), pickle.loads(pickle.dumps(kept)), kind(**kind.migrated(1, stored))
    assert {copy.digest for copy in copies} == {kept.digest}


def test_quantities_are_converted():
    masers = fc.Masers(**MASERS | {"distance": [50e3, 100e3, 7e3] * units.kpc})
    assert masers.distance == pytest.approx(MASERS["distance"], rel=1e-15)


def test_rounding_asymmetry_is_averaged_out():
    rng = np.random.default_rng(1)
    modes = rng.normal(0, 0.02, (600, 5))
    covariance = 0.01 * np.eye(600) + modes @ modes.T + rng.uniform(-3e-8, 3e-8, (600, 600))
    supernovae = fc.Supernovae(rng.uniform(0.1, 1, 600), np.full(600, 20), covariance)
    assert np.array_equal(supernovae.covariance, (covariance + covariance.T) / 2)
    np.testing.assert_allclose(supernovae.cholesky @ supernovae.cholesky.T, supernovae.covariance, atol=1e-15)
    assert np.array_equal(supernovae.z_helio, supernovae.z)


def test_the_masers_ship_in_the_package(monkeypatch, tmp_path):
    monkeypatch.setenv("FASTCOSMO_DATA", str(tmp_path))
    masers = fc.datasets.megamasers()
    anchor = masers[masers.name == "NGC 4258"]
    assert (len(masers), anchor.distance[0], anchor.velocity[0]) == (6, 7.58, 679.3)


def test_published_quasars_equal_the_cds_table(lusso, data_folder):
    assert (len(lusso), np.sum(lusso.z <= 2.26), lusso.log_fx[0], lusso.log_fx_err[0]) == (2421, 2066, -31.3776, 0.0386)
    assert fc.Quasars.read(data_folder / "lusso2020/table3.dat").digest == lusso.digest
