"""Files of BAO and chronometers."""

import numpy as np
import pytest

import fastcosmo as fc

Z, VALUE, QUANTITY = [0.3, 0.5, 0.5], [8.0, 13.5, 22.0], ["DV", "DM", "DH"]
COVARIANCE = np.array([[0.01, 0, 0], [0, 0.04, -0.03], [0, -0.03, 0.16]])
ROWS = "0.3 8.0 DV_over_rs\n0.5 13.5 DM_over_rs\n0.5 22.0 DH_over_rs\n"
CLOCKS = {"z": [0.2, 0.6, 1.3], "H(z)": [75.0, 99.9, 160.0], "sigma_H": [5.0, 12.0, 30.0]}


@pytest.mark.parametrize(
    "text",
    [
        "# [z] [value at z] [quantity]\n" + ROWS,
        ROWS,
        "0.3 8.0 0.1 DV_over_rs\n0.5 13.5 0.2 DM_over_rs\n0.5 22.0 0.4 DH_over_rs\n",
        "Quantity;z_eff;Value\nD_V/r_d;0,3;8\ndm;0,5;13,5\nDH/rd;0,5;22\n",
    ],
    ids=range(4),
)
def test_layouts_of_bao(text, tmp_path):
    (tmp_path / "mean.txt").write_text(text)
    np.savetxt(tmp_path / "cov.txt", COVARIANCE)
    read = fc.BAO.read(tmp_path / "mean.txt", covariance=tmp_path / "cov.txt")
    assert read.digest == fc.BAO(z=Z, quantity=QUANTITY, value=VALUE, covariance=COVARIANCE).digest
    assert list(read.quantity) == QUANTITY


def test_bao_with_errors_alone():
    read = fc.BAO.read({"z": Z, "value": VALUE, "error": [0.1, 0.2, 0.4], "quantity": QUANTITY})
    np.testing.assert_allclose(read.covariance, np.diag(COVARIANCE.diagonal()))
    assert "independent" in repr(read)


@pytest.mark.parametrize(
    ("text", "covariance", "message"),
    [
        (ROWS, None, "has no errors"),
        (ROWS, np.eye(2), "wrong size"),
        (ROWS, np.linalg.inv(COVARIANCE / 10), "an inverse"),
        (ROWS.replace("DH_over_rs", "bao_Hz_rs"), COVARIANCE, r"mean\.txt.*'bao_Hz_rs' is not DM, DH or DV"),
        (ROWS.replace("13.5", "nan"), COVARIANCE, "row 2"),
    ],
    ids=range(5),
)
def test_bad_bao_files(text, covariance, message, tmp_path):
    (tmp_path / "mean.txt").write_text(text)
    with pytest.raises(fc.InputError, match=message):
        fc.BAO.read(tmp_path / "mean.txt", covariance)


def test_chronometers_with_either_matrix_or_none(tmp_path):
    own = np.diag(np.square(CLOCKS["sigma_H"]))
    shared = np.outer([4, 5, 8], [4, 5, 8])
    np.testing.assert_array_equal(fc.Chronometers.read(CLOCKS).covariance, own)
    for matrix in shared, own + shared:
        np.savetxt(tmp_path / "cov.csv", matrix, fmt="%d", delimiter=",")  # Its first number is not its size.
        np.testing.assert_array_equal(fc.Chronometers.read(CLOCKS, tmp_path / "cov.csv").covariance, own + shared)
    with pytest.raises(fc.InputError, match="another order"):
        fc.Chronometers.read(CLOCKS, (own + shared)[::-1, ::-1])


def test_chronometers_in_other_units():
    read = fc.Chronometers.read({"z": [0.2, 0.6], "H [m/s/Mpc]": [75e3, 1e5], "H_err": [5e3, 1e4]})
    np.testing.assert_allclose([read.H, read.covariance.diagonal()], [[75, 100], [25, 100]])


def test_the_shipped_tables_are_the_published_files(data_folder):
    stem = data_folder / "desi_dr2/desi_gaussian_bao_ALL_GCcomb"
    if not stem.parent.exists():
        pytest.skip("needs the files that the shipped tables were made from")
    assert fc.BAO.read(f"{stem}_mean.txt", f"{stem}_cov.txt").digest == fc.datasets.desi_dr2().digest
    z, rate, error = np.loadtxt(data_folder / "chronometers/moresco15.txt").T
    percents = np.loadtxt(data_folder / "chronometers/data_MM20.dat").T
    shared = np.array([rate * np.interp(z, percents[0], percents[k]) / 100 for k in (1, 4)])
    np.testing.assert_allclose(fc.datasets.chronometers().covariance, np.diag(error**2) + shared.T @ shared, rtol=1e-8)


def test_the_inverse_of_a_published_matrix_is_refused():
    bao, clocks = fc.datasets.desi_dr2(), fc.datasets.chronometers()
    with pytest.raises(fc.InputError, match="an inverse"):
        fc.BAO.read({"z": bao.z, "value": bao.value, "quantity": bao.quantity}, np.linalg.inv(bao.covariance))
    with pytest.raises(fc.InputError, match="an inverse"):
        fc.Chronometers.read({"z": clocks.z, "H": clocks.H}, np.linalg.inv(clocks.covariance))
