"""Each mistake in a table gets one line that names the file, the row, the column and the cause."""

import argparse
import gzip
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from astropy.table import MaskedColumn, Table
from table_forms import FORMS

import fastcosmo as fc
from fastcosmo.cli import table_options
from fastcosmo.cli.main import main

HEADER = "name,z,logFUV,e_logFUV,logFX,e_logFX\n"
ROW = "Q,1.5,-27.1,0.02,-31.2,0.1\n"
TABLE = {"z": [1.0, 2, 3], "logFUV": [-27.0] * 3, "e_logFUV": [0.02] * 3, "logFX": [-31.0] * 3, "e_logFX": [0.1] * 3}


def refusal(source, kind=fc.Quasars, **options):
    with pytest.raises(fc.InputError) as caught:
        kind.read(source, **options)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def third(old, new):
    return HEADER + ROW + "\n" + ROW + ROW.replace(old, new) + ROW


CASES = [
    (third("-31.2", ""), "row 3 (line 5), column logFX: the cell is empty"),
    (third("-31.2", "NaN"), "row 3 (line 5), column logFX: NaN is not finite"),
    (third("-31.2", "-inf"), "column logFX: -inf is not finite"),
    (third("-31.2", "-999"), "row 3 (line 5), column logFX: -999 marks a missing value"),
    (third("-31.2", "-99.9"), "column logFX: -99.9 marks a missing value"),
    (third("-31.2", "-9.99"), "column logFX: -9.99 is not the logarithm"),
    (third("-31.2", "0"), "column logFX: 0 is not the logarithm"),
    (third("-31.2", "6.3e-32"), "row 3 (line 5), column logFX: 6.3e-32 is not the logarithm"),
    (third("-31.2", ">-31.2"), "row 3 (line 5), column logFX: the value is a lower limit"),
    (third("1.5", "1_5"), "column z: '1_5' is not a number"),
    (third("1.5", "-1"), "column z: -1 is negative"),
    (third("1.5", "99"), "column z: 99 marks a missing value"),
    (third("1.5", '"1,500"'), "column z: '1,500' is ambiguous"),
    (third("0.1\n", "-0.2\n"), "column e_logFX: -0.2 is negative"),
    (third("0.1\n", "9.99\n"), "column e_logFX: 9.99 marks a missing value"),
    (third(",0.02", ""), "row 3 (line 5): the row is shorter"),
    (third("1.5", "1,5"), "row 3 (line 5): the row is longer"),
    (third("Q,1.5,-27.1", "#N/A,1.5,#N/A"), "row 3 (line 5), column logFUV"),
    (third("Q", '"Q'), "line 5: a quote opens here"),
    (HEADER + ROW + ROW.replace("Q", '"') * 2 + ROW, "line 3: a quote opens here"),
    (HEADER + ROW.replace("Q", "Q,7") * 3, "row 1 (line 2): the row is longer"),
    (HEADER.replace("name", "name,id") + ROW * 3, "row 1 (line 2): the row is shorter"),
    (HEADER + ROW.replace(",0.02", "") + ROW * 3, "row 1 (line 2): the row is shorter"),
    (HEADER + "Q,,,,,\n" + ROW, "row 1 (line 2), column z: the cell is empty"),
    (HEADER + "Q,--,--,--,--,--\n" + ROW, "row 1 (line 2), column z: '--'"),
    (HEADER + ROW + HEADER + ROW, "row 2 (line 3), column z: 'z' is not a number"),
    (HEADER + ROW + ROW.replace("Q", "Mean"), "line 3: the row 'Mean' sums up the others"),
    (HEADER + "Q,N/A,N/A,N/A,N/A,N/A\n" + ROW, "row 1 (line 2), column z: 'N/A' is not a number"),
    (HEADER.replace("e_logFX", "e_FX") + ROW, "no column for log_fx_err"),
    ((HEADER + ROW.replace("Q,1.5", "Q 7") * 3).replace(",", "\t"), "row 1 (line 2): the row is shorter"),
    (ROW + HEADER + ROW, "line 1: a row of data is above the header"),
    (HEADER + ROW.replace("-27.1", "7.9e-28") * 3, "column logFUV: 7.9e-28 in row 1 is linear"),
    (HEADER.replace("log", "") + ROW.replace("-27.1", "7.9e-28"), "column FUV: 7.9e-28 in row 1 is linear"),
    (HEADER.replace(",logFUV", ",logFUV (mJy)") + ROW.replace("-27.1", "0.08"), "0.08 in row 1 is linear"),
    (HEADER + ROW.replace("0.1\n", "1e-32\n"), "column e_logFX: 1e-32 in row 1 is linear"),
    (HEADER + ROW.replace("-27.1", "30.5"), "30.5 in row 1 is a linear flux or a luminosity"),
    (HEADER + ROW.replace("-27.1", "-12.1"), "-12.1 in row 1 is not a quasar's flux density"),
    (HEADER.replace("z", "z (km/s)") + ROW, "the unit 'km/s' cannot be converted"),
    (HEADER.replace(",logFX", ",Xray") + ROW, "no column for log_fx among 'name', 'z'"),
    (HEADER.replace("name", "redshift") + ROW, "z is ambiguous, 'redshift' (col1) or 'z' (col2)"),
    (HEADER.replace("name", "logFX") + ROW, "log_fx is ambiguous"),
    (ROW * 3, "no column for z among 'col1'"),
    (HEADER, "no rows of data"),
    ("", "holds no table"),
    ("a\0b\0", "is not text"),
]


@pytest.mark.parametrize(("text", "message"), CASES, ids=[message for _, message in CASES])
def test_text(text, message, tmp_path):
    (path := tmp_path / "mine.csv").write_text(text)
    found = refusal(path)
    assert message in found and str(path) in found


def test_a_point_among_decimal_commas_may_mark_thousands(tmp_path):
    (path := tmp_path / "mine.csv").write_text("D;e_D;v;e_v\n51,5;4,5;3.320;0,8\n")
    assert "column v: '3.320' is ambiguous" in refusal(path, fc.Masers)


@pytest.mark.parametrize("bad", [np.nan, -999.0])
@pytest.mark.parametrize("form", FORMS)
def test_a_missing_value_in_each_form(form, bad, tmp_path):
    source = FORMS[form](TABLE | {"logFX": [-31.0, bad, -31.0]}, tmp_path / "t")
    found = refusal(source)
    assert "row 2" in found and "column logFX" in found
    assert list(fc.Quasars.read(source, drop_bad_rows=True).z) == [1, 3]


@pytest.mark.parametrize("format", ["fits", "ascii.ecsv", "votable", "parquet"])
def test_a_masked_value_is_not_read_from_under_its_mask(format, tmp_path):
    table = Table(TABLE | {"z": MaskedColumn([1, 2, 3], mask=[0, 1, 0])})
    table.write(tmp_path / "t", format=format)
    assert "row 2, column z: the cell is empty" in refusal(tmp_path / "t")
    assert "row 2, column z: the cell is empty" in refusal(table)


@pytest.mark.parametrize("form", ["fits", "votable", "parquet", "xlsx", "gzip", "cds", "ecsv"])
def test_a_file_cut_short(form, tmp_path):
    path = FORMS[form](TABLE, tmp_path / "t")
    path.write_bytes(path.read_bytes()[: -2840 if form == "fits" else -10])
    assert str(path) in refusal(path)


@pytest.mark.parametrize(
    ("form", "old", "new", "message"),
    [
        ("cds", " 2.0", "  2.0", "row 2 (line 2): the row is longer"),
        ("cds", " 2.0  ", "  2.0 ", "row 2 (line 2): the row is shifted"),
        ("votable", "<TD>2</TD>", "", "fewer columns"),
        ("votable", "<TD>2</TD>", "<TD>2</TD><TD>2</TD>", "more columns"),
        ("votable", "<TABLEDATA>", '<BINARY><STREAM href="elsewhere.bin"/></BINARY><TABLEDATA>', "kept elsewhere"),
        ("ecsv", "2.0 ", "", "inconsistent"),
    ],
)
def test_a_damaged_row_in_a_described_format(form, old, new, message, tmp_path):
    path = FORMS[form](TABLE, tmp_path / "t")
    path.write_text(path.read_text().replace(old, new))
    assert message in refusal(path)


def test_bad_sources_and_options(tmp_path):
    assert "no such file" in refusal(tmp_path / "absent.csv")
    assert "not a regular file" in refusal(tmp_path)
    assert "cannot read a list" in refusal([1, 2])
    assert "'zz' for z" in refusal(TABLE, columns={"z": "zz"})
    assert "'redshift', which is not one of z, log_fuv" in refusal(TABLE, columns={"redshift": "z"})
    assert "column logFUV: its shape is (3,)" in refusal(TABLE | {"z": [1, 2]})
    assert "shape is (3, 2)" in refusal(TABLE | {"z": np.ones((3, 2))})
    assert "'True' is not a number" in refusal(pd.DataFrame(TABLE | {"z": True}))
    assert "no row is usable" in refusal(TABLE | {"z": [-1] * 3}, drop_bad_rows=True)


def test_the_limit_counts_rows_of_data_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(fc.Quasars, "LIMIT", 3)
    for form in FORMS:
        assert len(fc.Quasars.read(FORMS[form](TABLE, tmp_path / form))) == 3
        assert "limit of 3" in refusal(FORMS[form]({name: row * 2 for name, row in TABLE.items()}, tmp_path / form))


def test_a_command_refuses_in_one_line_and_drops_on_request(tmp_path, capsys):
    (path := tmp_path / "mine.csv").write_text("far,e_far,v,e_v\n51.5,4,3320,1\n-999,4,3320,1\n112,5,8526,1\n")
    command = ["masers", str(path), "--column", "distance=far"]
    assert main(command)
    out, err = capsys.readouterr()
    assert not out and err.count("\n") == 1 and "mine.csv, row 2 (line 3), column far: -999" in err
    parser = argparse.ArgumentParser()
    parser.add_argument("file")
    table_options.add_table_options(parser)
    options = table_options.table_options(
        parser.parse_args([*command[1:], "--drop-bad-rows", "--unit", "velocity=m/s"])
    )
    assert list(fc.Masers.read(path, **options).velocity) == pytest.approx([3.32, 8.526])


CAPPED = """
import resource, sys
import astropy.io.fits, astropy.io.votable, astropy.table, bs4, pyarrow.parquet
import fastcosmo as fc
fc.Quasars, fc.Supernovae
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 150 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (int(sum(resource.getrusage(resource.RUSAGE_SELF)[:2])) + 15,) * 2)
for path in sys.argv[1:]:
    try:
        if path.endswith(".cov"):
            fc.Supernovae.read({"z": [0.1, 0.2], "mb": [19, 20]}, path)
        else:
            (fc.Supernovae if path.endswith(".sn") else fc.Quasars).read(path)
    except fc.InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory in Linux's way")
def test_oversized_input_is_refused_under_a_cap_on_memory_and_time(tmp_path):
    """150 MB and 15 s of CPU for them all, where the five columns of one would take 400 MB."""
    rows = 10_000_001
    (tmp_path / "rows.csv.gz").write_bytes(
        gzip.compress((HEADER + ROW).encode()) + gzip.compress(ROW.encode() * 10**5) * 100
    )
    (tmp_path / "line.csv.gz").write_bytes(gzip.compress(b"1," * 10**6) * 1000)
    (tmp_path / "many.sn").write_text("z mb dmb\n" + "0.1 19 0.1\n" * 20_001)
    with (tmp_path / "sparse.csv").open("wb") as file:
        file.truncate(17 * 10**9)
    path = FORMS["fits"](TABLE, tmp_path / "t.fits")
    path.write_bytes(path.read_bytes().replace(b"NAXIS2  = %20d" % 3, b"NAXIS2  = %20d" % rows))
    path = FORMS["votable"](TABLE, tmp_path / "t.xml")
    path.write_text(path.read_text().replace("<TABLE>", f'<TABLE nrows="{rows}">'))
    pd.DataFrame({"z": np.ones(rows, dtype=np.int8)}).to_parquet(tmp_path / "t.parquet")
    (tmp_path / "huge.cov").write_text("1000000\n0.01\n")

    paths = sorted(tmp_path.iterdir())
    done = subprocess.run([sys.executable, "-c", CAPPED, *paths], capture_output=True, text=True, timeout=300)
    (tmp_path / "sparse.csv").unlink()
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    for path, line in zip(paths, done.stdout.splitlines(), strict=True):
        assert path.name in line and ("wrong size" if path.suffix == ".cov" else "limit of") in line
