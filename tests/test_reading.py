"""Every form of a table gives the numbers of a clean file."""

import numpy as np
import openpyxl
import pandas as pd
import pyarrow.parquet
import pytest
import table_forms
from astropy import units as u
from astropy.io import fits
from astropy.table import QTable, Table
from table_forms import FORMS

import fastcosmo as fc
from fastcosmo.catalogs.columns import TEXT, Column
from fastcosmo.catalogs.reading import read_columns

SPELLINGS = {
    fc.Quasars: {
        "z": ["z", "Redshift", "Z_SPEC"],
        "log_fuv": ["logFUV", "log_fuv", "LOG10_F2500"],
        "log_fuv_err": ["e_logFUV", "log_fuv_err", "sigma_logFUV"],
        "log_fx": ["logFX", "LOG_FX", "log_F2keV"],
        "log_fx_err": ["e_logFX", "log_fx_err", "logFX_error"],
    },
    fc.Masers: {
        "name": ["name", "Galaxy"],
        "distance": ["distance", "D_A"],
        "distance_err_plus": ["distance_err_plus", "D_err_hi"],
        "distance_err_minus": ["distance_err_minus", "D_err_lo"],
        "velocity": ["velocity", "cz", "V_CMB"],
        "velocity_err": ["velocity_err", "e_cz"],
    },
    fc.Supernovae: {"z": ["zcmb", "z", "zHD"], "magnitude": ["mb", "MU"], "error": ["dmb", "MUERR"]},
}
RANGES = {"z": (0.02, 7), "log_fuv": (-29, -25), "log_fx": (-33, -29), "distance": (5, 150), "velocity": (1e3, 9e3)}
NAMES = ["NGC 4258", "Müller", "=A1", "$x_{", "a,b;c", "O'Neil", "1234", "J0303-0023"]


def random_columns(kind, rng, n, digits):
    ranges = RANGES | {"magnitude": (14, 27)}
    columns = {name: rng.uniform(*ranges.get(name, (0.01, 0.5)), n).round(digits) for name in SPELLINGS[kind]}
    return columns | ({"name": rng.choice(NAMES, n)} if kind is fc.Masers else {})


@pytest.mark.parametrize("form", FORMS)
def test_random_tables_survive_each_form(form, tmp_path):
    rng = np.random.default_rng(list(form.encode()))
    for trial, kind in enumerate(list(SPELLINGS) * 3):
        n = int(rng.choice([1, 2, 7, 150]))
        columns = random_columns(kind, rng, n, digits=int(rng.choice([2, 3, 5, 11])))
        table = {str(rng.choice(SPELLINGS[kind][name])): values for name, values in columns.items()}
        table |= {"RA": rng.uniform(0, 360, n), "remark": rng.choice(["ok", "n/a", "-999"], n)}
        table = {str(name): table[name] for name in rng.permutation(list(table))}
        catalogue = kind.read(FORMS[form](table, tmp_path / f"table{trial}"))
        if kind is fc.Supernovae:
            assert np.array_equal(catalogue.covariance, np.diag(columns.pop("error") ** 2))
        if kind is fc.Masers and form in ("fits", "votable"):
            columns["name"] = np.char.replace(columns["name"], "ü", "?")
        for name, values in columns.items():
            assert np.array_equal(getattr(catalogue, name), values), (trial, name)


def written(tmp_path, text):
    (tmp_path / "table.txt").write_text(text, encoding="utf-8")
    return tmp_path / "table.txt"


def test_a_long_table_keeps_its_order(tmp_path):
    columns = random_columns(fc.Quasars, np.random.default_rng(1), 9000, digits=12)
    assert fc.Quasars.read(FORMS["decimal-comma"](columns, tmp_path / "long")).digest == fc.Quasars(**columns).digest


@pytest.mark.parametrize(
    "text",
    [
        "Galaxy,Distance (kpc),distance_err,cz [m/s],e_cz\nA,51500,4500,3319900,800\n",
        "name distance [kpc] e_distance [kpc] v (km s-1) e_v (km s-1)\nA 51500 4500 3319.9 0.8\n",
        "name,D_kpc,e_D_Mpc,v_kms,e_v\nA,51500,4.5,3319.9,0.8\n",
        "name,D,e_D,v,e_v\n,kpc,Mpc,km/s,m/s\nA,51500,4.5,3319.9,800\n",
        "# name D e_D v e_v\n# - [kpc] [Mpc] [km/s] [m/s]\nA 51500 4.5 3319.9 800\n",
        'name,"D\n(kpc)",e_D,v,e_v\nA,51500,4500,3319.9,0.8\n',
        "| name | D | e_D | v | e_v |\n|---|---|---|---|---|\n| A | 51.5 | 4.5 | 3,319.9 | 0.8 |\n",
        "name;D;e_D;v;e_v\nA;51,5;4,5;3.319,9;0,8\n",
        "name;D;e_D;v;e_v\nA;51,5;+4,5;3\xa0319,9;8,0E-1\n",
        "name\xa0D e_D v e_v\nA 5.15D+01 4.5 3319.9 .8",
    ],
)
def test_units_and_notation_in_text(text, tmp_path):
    masers = fc.Masers.read(written(tmp_path, text))
    found = [masers.distance, masers.distance_err_plus, masers.distance_err_minus, masers.velocity, masers.velocity_err]
    assert np.ravel(found) == pytest.approx([51.5, 4.5, 4.5, 3319.9, 0.8], rel=1e-14)


@pytest.mark.parametrize("form", ["vizier", "cds", "fits", "ecsv", "votable", "parquet", "arrow"])
def test_declared_units_are_honoured(form, tmp_path):
    table = {"name": ["A"], "D": [51500.0], "E_D": [4500.0], "e_D": [4.0], "v": [3319900.0], "e_v": [0.8]}
    if form == "fits":  # Its names ignore case.
        table["D_err_plus"], table["D_err_minus"] = table.pop("E_D"), table.pop("e_D")
    units = {"D": "kpc", "e_D": "Mpc", "D_err_minus": "Mpc", "v": "m/s", "e_v": "km/s"}
    masers = fc.Masers.read(FORMS[form](table, tmp_path / "t", {name: units[name] for name in units.keys() & table}))
    found = [masers.distance, masers.distance_err_plus, masers.distance_err_minus, masers.velocity, masers.velocity_err]
    assert np.ravel(found) == pytest.approx([51.5, 4.5, 4.0, 3319.9, 0.8], rel=1e-14)


def test_tables_in_memory_keep_their_units(tmp_path):
    class Measured(np.ndarray):
        units = "kpc"  # As pint and unyt name it.

    table = {"D": [51500.0], "D_err": [4500.0], "v": [3319.9], "v_err": [0.8]}
    frame = pd.DataFrame(table)
    frame.attrs["units"] = {"D": "kpc"}
    sources = [
        pyarrow.parquet.read_table(FORMS["parquet"](table, tmp_path / "t", {"D": "kpc"})),
        table_forms.arrow(table, None, {"D": "kpc"}).to_batches()[0],
        fits.getdata(FORMS["fits"](table, tmp_path / "t.fits", {"D": "kpc"})),
        frame,
        table | {"D": np.array(table["D"]).view(Measured)},
    ]
    for source in sources:
        masers = fc.Masers.read(source)
        assert (masers.distance[0], masers.distance_err_plus[0]) == (51.5, 4.5), type(source)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_name_after_the_first_megabyte_is_not_garbled(encoding, tmp_path):
    text = "name,D,e_D,v,e_v\n" + f"{'A' * 150},50,4,3300,1\n" * 7000 + "Müller–Å,50,4,3300,1\n"
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    masers = fc.Masers.read(tmp_path / "t.csv", independent=True)
    assert masers.name[-1] == "Müller–Å"


def test_a_character_across_the_first_megabyte(tmp_path):
    header = "name,D,e_D,v,e_v\n" + ("#" * 1023 + "\n") * 1023
    text = header + "#" * (2**20 - len(header) - 2) + "\nü,50,4,3300,1\n"
    assert fc.Masers.read(written(tmp_path, text)).name[0] == "ü"


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_no_character_of_a_column_of_bytes_is_replaced(encoding):
    names = np.array(["Müller".encode(encoding), b""])
    table = {"name": names, "D": [50, 60], "e_D": [4, 4], "v": [3300, 3400], "e_v": [1, 1]}
    assert list(fc.Masers.read(table).name) == ["Müller", "row 2"]


@pytest.mark.parametrize(
    ("marker", "value"),
    [("?=0", 0.0), ("?=1", 1.0), ("?=1.00+", 1.0), ("?=.5-=", 0.5), ("*?=0", 0.0), ("*[0/3]?=2.", 2.0)],
)
def test_a_cds_null_marker_is_a_number(marker, value, tmp_path):
    table = {name: column * 3 for name, column in quasar().items()} | {"e_logFX": [0.1, value, 0.3]}
    path, readme = table_forms.cds(table, tmp_path / "t.dat"), tmp_path / "ReadMe"
    readme.write_text(readme.read_text().replace("e_logFX Its", f"e_logFX {marker} Its"))
    assert list(fc.Quasars.read(path, drop_bad_rows=True).log_fx_err) == [0.1, 0.3]


def quasar(log_fuv=-27.0):
    return {"z": [1.5], "logFUV": [log_fuv], "e_logFUV": [0.02], "logFX": [-31.0], "e_logFX": [0.1]}


@pytest.mark.parametrize("write", [table_forms.vizier, table_forms.cds])
@pytest.mark.parametrize(
    ("unit", "value"),
    [
        ("[mW/m2]", -27.0),
        ("[W/m2/Hz]", -30.0),
        ("[Jy]", -4.0),
        ("[nJy]", 5.0),
        ("[10-7W/cm2/Hz]", -27.0),
        ("[-]", -27.0),
    ],
)
def test_logarithmic_units_shift_a_flux_and_not_its_error(write, unit, value, tmp_path):
    quasars = fc.Quasars.read(write(quasar(value), tmp_path / "t", {"logFUV": unit, "e_logFUV": unit}))
    assert (quasars.log_fuv[0], quasars.log_fuv_err[0]) == (-27, 0.02)


def test_quantities_and_units_given_by_hand():
    assert fc.Quasars.read(QTable(quasar() | {"logFUV": [-1.0] * u.dex(u.mJy)})).log_fuv[0] == -27
    assert fc.Quasars.read(quasar(-4.0), units={"log_fuv": "Jy"}).log_fuv[0] == -27
    mislabelled = Table(quasar(), units={"logFUV": "kg"})
    assert fc.Quasars.read(mislabelled, units={"log_fuv": "erg/s/cm^2/Hz"}).log_fuv[0] == -27


def test_columns_named_by_hand(tmp_path):
    path = written(tmp_path, "z,zphot,UV,e_UV,logFX,e_logFX,X2,X2_err\n1,2,-27,0.02,-31,0.1,-32,0.2\n")
    quasars = fc.Quasars.read(path, columns={"z": "ZPHOT", "log_fuv": "UV", "log_fx": "X2"})
    assert [getattr(quasars, name)[0] for name in SPELLINGS[fc.Quasars]] == [2, -27, 0.02, -32, 0.2]


def test_a_table_with_no_header(tmp_path):
    path = written(tmp_path, "# no names\nA 1 -27 0.02 -31 0.1\nB 2 -28 0.03 -32 0.2\n")
    columns = {name: f"col{at + 2}" for at, name in enumerate(SPELLINGS[fc.Quasars])}
    assert list(fc.Quasars.read(path, columns=columns).log_fx) == [-31, -32]


@pytest.mark.parametrize("header", ["", "# [z] [value at z] [quantity]\n", "# Made in 2025 by a script\n"])
def test_a_known_layout_with_a_column_of_text(header, tmp_path):
    wanted = Column("z", ("z",)), Column("value", ("value valueatz",)), Column("quantity", ("quantity",), TEXT)
    path = written(tmp_path, header + "0.295 7.94 DV_over_rs\n0.51 13.6 DM_over_rs\n")
    found = read_columns(path, wanted, 10, layouts=[("z", "value", "quantity")])
    assert (list(found.values["value"]), found.values["quantity"][1]) == ([7.94, 13.6], "DM_over_rs")
    assert any("no header" in note for note in found.notes) == ("[z]" not in header)


def test_a_readme_kept_elsewhere(tmp_path):
    table_forms.cds(quasar(), tmp_path / "table3.dat").rename(tmp_path / "renamed.txt")
    assert fc.Quasars.read(tmp_path / "renamed.txt", readme=tmp_path / "ReadMe").z[0] == 1.5


def test_one_of_several_tables(tmp_path):
    book, hdus = openpyxl.Workbook(), [fits.PrimaryHDU()]
    for name, flux in ("OLD", -27.0), ("NEW", -28.0):
        sheet = book.create_sheet(name)
        for row in table_forms.rows(quasar(flux)):
            sheet.append(row)
        hdus.append(fits.BinTableHDU(Table(quasar(flux)), name=name))
    book.save(tmp_path / "t.xlsx")
    fits.HDUList(hdus).writeto(tmp_path / "t.fits")
    for path in tmp_path / "t.xlsx", tmp_path / "t.fits":
        assert fc.Quasars.read(path, sheet="NEW").log_fuv[0] == -28
        with pytest.raises(fc.InputError, match="several such tables, 'OLD', 'NEW'"):
            fc.Quasars.read(path)


def test_rows_are_dropped_only_on_request_and_counted(tmp_path):
    path = written(tmp_path, "D,e_D,v,e_v\n50,4,3300,1\n,4,3300,1\n#55,4,3300,1\n60,-999,3300,1\n70,4,3300,1\n")
    masers = fc.Masers.read(path, drop_bad_rows=True)
    assert list(masers.distance) == [50, 70] and list(masers.name) == ["row 1", "row 4"]
    assert "dropped 2 of 4 rows" in repr(masers) and "skipped 1 row that a # comments out" in repr(masers)
