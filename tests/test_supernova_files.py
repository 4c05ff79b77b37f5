"""Light-curve tables with their covariances, in the layouts that the surveys publish."""

import argparse
import gzip

import numpy as np
import pytest

import fastcosmo as fc
from fastcosmo.cli import inputs

N = 30
RNG = np.random.default_rng(1)
Z = np.linspace(0.02, 1.2, N).round(4)
MB = (24 + 5 * np.log10(Z)).round(4)
DMB = RNG.uniform(0.08, 0.2, N).round(4)
MODES = RNG.normal(0, 0.03, (N, 4))
SYSTEMATIC = MODES @ MODES.T
TOTAL = SYSTEMATIC + np.diag(DMB**2)
TABLE = {"zcmb": Z, "mb": MB, "dmb": DMB}
COSMOMC = "#name zcmb zhel dz mb dmb x1 dx1 color dcolor 3rdvar d3rdvar cov_m_s cov_m_c cov_s_c set ra dec biascor\n"


def listed(matrix):
    return f"{len(matrix)}\n" + "".join(f"{x}\n" for x in matrix.ravel())


def square(matrix, separator):
    return "".join(separator.join(map(str, row)) + "\n" for row in matrix)


@pytest.mark.parametrize(("matrix", "said"), [(SYSTEMATIC, "systematic only, and dmb² is added"), (TOTAL, "as total")])
def test_cosmomc_layout_with_either_matrix(matrix, said, tmp_path):
    rows = (f"sn{k} {Z[k]} {Z[k] + 0.001} 0.0 {MB[k]} {DMB[k]}" + " 0" * 12 + "\n" for k in range(N))
    (tmp_path / "lc.txt").write_text(COSMOMC + "".join(rows))
    (tmp_path / "sys.txt").write_text(listed(matrix))
    supernovae = fc.Supernovae.read(tmp_path / "lc.txt", covariance=tmp_path / "sys.txt")
    np.testing.assert_allclose(supernovae.covariance, TOTAL, rtol=1e-14)
    assert np.array_equal([supernovae.z, supernovae.z_helio, supernovae.magnitude], [Z, Z + 0.001, MB])
    assert said in repr(supernovae)


@pytest.mark.parametrize(
    "content",
    [
        listed(TOTAL).encode(),
        listed(TOTAL).partition("\n")[2].encode(),
        listed(TOTAL).replace("\n", " ").encode(),
        listed(TOTAL).replace(".", ",").encode(),
        listed(TOTAL).replace("\n", "\r\n\r\n").encode("utf-16"),
        ("Covariance, in mag²\n# 30 by 30\n" + listed(TOTAL)).encode("cp1252"),
        square(TOTAL, " ").encode("utf-8-sig"),
        square(TOTAL, ",").encode(),
        f"```csv\n{square(TOTAL, ',')}```".encode(),
        square(TOTAL, ";").replace(".", ",").encode(),
        (f"{N:.18e}\n" + square(TOTAL, "\t")).encode(),
    ],
    ids=range(11),
)
def test_forms_of_a_matrix(content, tmp_path):
    (tmp_path / "cov").write_bytes(content)
    assert np.array_equal(fc.Supernovae.read(TABLE, tmp_path / "cov").covariance, TOTAL)


def test_des_layouts(tmp_path):
    raw = {"mB": MB + 1, "mBERR": DMB / 3, "x1": RNG.normal(size=N), "zCMB": Z + 0.002, "MUERR": DMB / 2}
    (tmp_path / "sys.txt.gz").write_bytes(gzip.compress(listed(SYSTEMATIC).encode()))
    year5 = fc.Supernovae.read(raw | {"zHD": Z, "MU": MB + 19, "MUERR_FINAL": DMB}, tmp_path / "sys.txt.gz")
    rows = "".join(f"SN: {k} {Z[k]} {MB[k] + 19} {DMB[k]}\n" for k in range(N))
    (tmp_path / "hd.csv").write_text("# MU = distance modulus\nVARNAMES: CID zHD MU MUERR\n" + rows)
    np.savez(tmp_path / "inverse.npz", nsn=[N], cov=np.linalg.inv(TOTAL)[np.triu_indices(N)])
    for supernovae in year5, fc.Supernovae.read(tmp_path / "hd.csv", tmp_path / "inverse.npz"):
        assert np.array_equal([supernovae.z, supernovae.magnitude], [Z, MB + 19])
        np.testing.assert_allclose(supernovae.covariance, TOTAL, atol=1e-14)


@pytest.mark.parametrize("errors", [{}, {"dmb": 0 * DMB}, {"dmb": np.sqrt(TOTAL.diagonal())}, {"mb_err_DIAG": 5 * DMB}])
def test_errors_that_are_not_to_be_added(errors, tmp_path):
    np.save(tmp_path / "total.npy", TOTAL)
    assert np.array_equal(fc.Supernovae.read({"z": Z, "mb": MB} | errors, tmp_path / "total.npy").covariance, TOTAL)


@pytest.mark.parametrize("matrix", [0.5 * TOTAL, 3 * TOTAL])
def test_an_ambiguous_matrix_needs_the_users_word(matrix):
    with pytest.raises(fc.InputError, match=r"may or may not hold .*covariance_holds"):
        fc.Supernovae.read(TABLE, matrix)
    before = matrix.copy()
    for holds, expected in ("total", matrix), ("systematic", matrix + np.diag(DMB**2)):
        supernovae = fc.Supernovae.read(TABLE, matrix, covariance_holds=holds)
        assert np.array_equal(supernovae.covariance, expected) and "as you said" in supernovae.notes[-1]
    assert np.array_equal(matrix, before)


def test_rows_leave_the_matrix_with_the_table():
    table = TABLE | {"mb": np.where(np.arange(N) == 20, -9, MB)}
    supernovae = fc.Supernovae.read(table, SYSTEMATIC, min_z=0.1, drop_bad_rows=True)
    keep = (Z > 0.1) & (np.arange(N) != 20)
    assert supernovae.digest == fc.Supernovae(Z, MB, TOTAL)[keep].digest
    assert "dropped 1 of 30" in repr(supernovae) and "left out 2 of 29" in repr(supernovae)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (listed(TOTAL[1:, 1:]), "wrong size: it is for 29 supernovae, but the 30 rows"),
        (square(TOTAL[1:, 1:], " "), "wrong size: it has 841 numbers"),
        (listed(TOTAL) + "0.1\n", "wrong size: it has more than 900"),
        ("", "wrong size: it has 0 numbers"),
        (listed(TOTAL).replace(str(TOTAL[1, 1]), "nan"), "row 2, column 2: nan is not finite"),
        (listed(TOTAL).replace(str(TOTAL[1, 1]), "****"), r"row 2, column 2: '\*+' is not a number"),
        (listed(TOTAL).replace(str(TOTAL[0, 1]), "-999"), "not positive definite"),
        (square(TOTAL, ",").replace(str(TOTAL[0, 0]), "n/a"), "row 1, column 1: 'n/a' is not a number"),
        (square(TOTAL, ",").replace(str(TOTAL[1, 1]), "#DIV/0!"), "row 2, column 2: '#DIV/0!' is not a number"),
        (listed(np.tril(TOTAL)), "not symmetric"),
        (listed(np.linalg.inv(TOTAL)), "an inverse"),
    ],
    ids=range(11),
)
def test_bad_matrices(content, message, tmp_path):
    (tmp_path / "mine.cov").write_text(content)
    with pytest.raises(fc.InputError, match=rf"mine\.cov.*{message}"):
        fc.Supernovae.read(TABLE, tmp_path / "mine.cov")


def test_tables_that_are_not_enough():
    with pytest.raises(fc.InputError, match="no errors for mb"):
        fc.Supernovae.read({"z": Z, "mb": MB})
    with pytest.raises(fc.InputError, match="no errors for mb"):
        fc.Supernovae.read({"z": Z, "mb": MB}, TOTAL, covariance_holds="systematic")
    with pytest.raises(fc.InputError, match="looks like systematic errors alone"):
        fc.Supernovae.read({"z": Z, "mb": MB, "unknown": DMB}, SYSTEMATIC + 1e-5 * np.eye(N))
    with pytest.raises(fc.InputError, match="raw magnitude"):
        fc.Supernovae.read(TABLE | {"x1": DMB})
    assert len(fc.Supernovae.read(TABLE | {"x1": DMB}, columns={"magnitude": "mb"})) == N


def test_pantheon_binned_and_not(data_folder, pantheon):
    folder = data_folder / "pantheon"
    binned = fc.Supernovae.read(folder / "lcparam_DS17f.txt", folder / "sys_DS17f.txt")
    assert (len(binned), binned.covariance[0, 0]) == (40, pytest.approx(0.000455 + 0.0311**2))
    again = fc.Supernovae.read(folder / "lcparam_DS17f.txt", binned.covariance)
    assert again.digest == binned.digest
    table = folder / "lcparam_full_long_zhel.txt"
    systematic = pantheon.covariance - fc.Supernovae.read(table).covariance
    for matrix in systematic, pantheon.covariance:
        np.testing.assert_allclose(fc.Supernovae.read(table, matrix).covariance, pantheon.covariance, rtol=1e-12)
    with pytest.raises(fc.InputError, match="it is for 40 supernovae, but the 1,048 rows"):
        fc.Supernovae.read(table, folder / "sys_DS17f.txt")


def test_pantheon_plus_through_the_commands_options(data_folder):
    parser, stem = argparse.ArgumentParser(), data_folder / "pantheon_plus/Pantheon+SH0ES"
    parser.set_defaults(progress=False)
    inputs.add_input_options(parser)
    own = [f"--supernovae={stem}.dat", f"--covariance={stem}_STAT+SYS.cov", "--supernova-min-z=0.01"]
    mine, published = (
        inputs.read_inputs(parser.parse_args(each)).probes[0] for each in (own, ["--supernovae=Pantheon+"])
    )
    assert len(mine) == 1590 and mine.digest == published.digest
    assert "left out 111" in repr(mine) and "as total" in repr(mine)


@pytest.mark.parametrize("holds", [None, "total"])
@pytest.mark.parametrize(("header", "errors"), [("dmb", DMB), ("mb_err_DIAG", 1.4 * DMB)])
def test_a_table_in_another_order_than_its_matrix(header, errors, holds):
    order = np.random.default_rng(2).permutation(N)
    with pytest.raises(fc.InputError, match=f"{header} .* do not follow the diagonal .* another order"):
        fc.Supernovae.read({"z": Z[order], "mb": MB[order], header: errors[order]}, TOTAL, covariance_holds=holds)


def test_errors_that_hardly_vary_need_not_follow_the_diagonal():
    errors = np.random.default_rng(3).uniform(0.099, 0.101, N)
    total = SYSTEMATIC + np.diag(errors**2)
    assert np.array_equal(fc.Supernovae.read(TABLE | {"dmb": errors}, total).covariance, total)


def test_what_pantheon_plus_forbids():
    with pytest.raises(fc.InputError, match=r"for plots only.*covariance=PATH"):
        fc.Supernovae.read({"zHD": Z, "m_b_corr": MB, "m_b_corr_err_DIAG": DMB})
    near = TABLE | {"zcmb": np.append(0.004, Z[1:])}
    with pytest.raises(fc.InputError, match=r"1 of its supernovae at z ≤ 0\.01.*min_z=0\.01.*min_z=0 keeps"):
        fc.Supernovae.read(near)
    assert [len(fc.Supernovae.read(near, min_z=min_z)) for min_z in (0, 0.01)] == [N, N - 1]


def test_the_real_files_of_union3_and_des(data_folder):
    union3 = fc.Supernovae.read(data_folder / "union3/lcparam_full.txt", data_folder / "union3/mag_covmat.txt")
    assert union3.digest == fc.datasets.union3().digest
    table, matrix = data_folder / "des_dovekie/DES-Dovekie_HD.csv", data_folder / "des_dovekie/STAT+SYS.npz"
    des = fc.Supernovae.read(table, matrix)
    assert des.digest == fc.datasets.des_dovekie().digest
    errors, order = np.loadtxt(table, usecols=6, skiprows=9), np.argsort(des.magnitude)
    with pytest.raises(fc.InputError, match="another order"):
        fc.Supernovae.read({"zHD": des.z[order], "MU": des.magnitude[order], "MUERR": errors[order]}, des.covariance)
