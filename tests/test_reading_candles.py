"""Users' tables of any candle: which kind they hold, their units, and their other columns."""

import numpy as np
import pytest
from astropy.table import MaskedColumn, Table
from table_forms import FORMS
from test_reading import quasar, written

import fastcosmo as fc
from fastcosmo.catalogs import Bursts, HIIGalaxies

TENTH = 0.1 / np.log(10)  # An error of 10%, in dex.
POWERS = {"y_power": 2, "x_power": 0}


def random_tables(rng, n):
    """For each kind, a table and the y, y_err, x and x_err that it stands for."""
    z, first, second = rng.uniform(0.1, 3, n), rng.uniform(1, 9, n), rng.uniform(1, 9, n)
    tenth = np.full(n, TENTH)
    bursts = {"z": z, "Ep": 100 * first, "Ep_err": 10 * first, "Sbolo": 1e-5 * second, "e_Sbolo": 1e-6 * second}
    yield Bursts, bursts, (np.log10(1e-5 * second / (1 + z)), tenth, np.log10(100 * first), tenth)
    hii = {"z": z, "sigma": 10 * first, "sigma_err": first, "logFHb": -10 - second, "e_logFHb": first / 90}
    yield HIIGalaxies, hii, (-10 - second, first / 90, np.log10(10 * first), tenth)
    columns = {"y": first, "y_err": first / 90, "x": -second, "x_err": second / 90}
    yield fc.Candles, {"z": z} | columns, columns.values()
    columns = {"logFX": -30 - first / 3, "e_logFX": first / 90, "logFUV": -25 - second / 3, "e_logFUV": second / 90}
    yield fc.Quasars, {"z": z} | columns, columns.values()


@pytest.mark.parametrize("form", FORMS)
def test_each_kind_is_recognised_in_each_form(form, tmp_path):
    rng = np.random.default_rng(list(form.encode()))
    others = {"GRB": ["090323", "090424", "100414"], "set": [1, 2, 2], "ra": [1.25, -3.5, 200.0], "by": list("abc")}
    for kind, table, expected in random_tables(rng, 3):
        table |= others
        table = {str(name): table[name] for name in rng.permutation(list(table))}
        read = fc.Candles.read(FORMS[form](table, tmp_path / kind.__name__), **(POWERS if kind is fc.Candles else {}))
        assert type(read) is kind
        np.testing.assert_allclose([read.y, read.y_err, read.x, read.x_err], list(expected), rtol=1e-13)
        for name, values in others.items():
            assert read.extra[name].tolist() == ([str(x) for x in values] if form == "pandas-strings" else values)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("z,Ep,Ep_err,Sbolo,Sbolo_err\n1,1000,100,2e-5,2e-6", {}),
        ("z,Ep,Ep_err,Sbolo,Sbolo_err\n1,1000,100,2,0.2", {"units": {"fluence": "1e-5 erg/cm2"}}),
        ("# Ep: rest-frame keV. Sbolo: 1e-5 erg/cm^2. 1 sigma.\nz,Ep,Ep_err,Sbolo,Sbolo_err\n1,1000,100,2,0.2", {}),
        ("Ep in MeV\nz,Ep,Ep_err,Sbolo,Sbolo_err\n1,1,0.1,2e-5,2e-6", {}),
        ("z;E_p,i (MeV);e_E_p,i;S_bolo (10^-6 erg cm^-2);e_S_bolo\n1;1;0,1;20;2", {}),
        ("z,Epi,Epi_err,fluence,fluence_err\n,keV,keV,J/m2,J/m2\n1,1000,100,2e-8,2e-9", {}),
        ("z Ep dEp Ep_rest dEp_rest fluence dfluence Sbolo dSbolo\n1 500 9 1000 100 1e-5 1e-7 2e-5 2e-6", {}),
        ("# Ep_err: 10 keV\nz,Ep,Ep_err,Sbolo,Sbolo_err\n1,1000,100,2e-5,2e-6", {}),
        ("z Ep_obs dEp_obs fluence dfluence\n1 500 50 2e-5 2e-6", {}),
        ("z Ep E_Ep e_Ep Sbolo e_Sbolo\n1 1000 150 50 2e-5 2e-6", {}),
        ("z Epeak e_Epeak S e_S\n1 500 50 2e-5 2e-6", {"columns": {"observed_peak": "Epeak", "fluence": "S"}}),
        ("z Epeak e_Epeak Sbolo e_Sbolo\n1 1000 100 2e-5 2e-6", {"columns": {"rest_peak": "Epeak"}, "kind": "bursts"}),
        (f"z logEp e_logEp logSbolo e_logSbolo\n1 3 {TENTH} {np.log10(2e-5)} {TENTH}", {}),
        (f"z Ep logEp e_logEp Sbolo e_Sbolo\n1 -999 3 {TENTH} 2e-5 2e-6", {}),
    ],
)
def test_one_burst_written_in_many_ways(text, options, tmp_path):
    burst = fc.Candles.read(written(tmp_path, text), **options)
    assert np.ravel([burst.y, burst.y_err, burst.x, burst.x_err]) == pytest.approx([-5, TENTH, 3, TENTH])


@pytest.mark.parametrize(
    "text",
    [
        "z,σ (km/s),σ_err,F(Hβ) (1e-15 erg/(s cm2)),F(Hβ)_err\n0.1,100,10,10,1",
        "```csv\nZ,SIGMA（KM/S）,SIGMA_ERR,FLUX (ERG/S/CM2),FLUX_ERR\n0.1,100,10,1e-14,1e-15\n```",
        "z,sigma,e_sigma,flux [W/m2],e_flux\n0.1,100,10,1e-17,1e-18",
        f"z,log(sigma),e_log(sigma),log F(Hb),e_log F(Hb)\n0.1,2,{TENTH},-14,{TENTH}",
        f"z\tlogsig\te_logsig\tlogF\te_logF\n-\t[m/s]\t[m/s]\t[mW/m2]\t[mW/m2]\n0.1\t5\t{TENTH}\t-14\t{TENTH}",
    ],
)
def test_one_hii_galaxy_written_in_many_ways(text, tmp_path):
    galaxy = fc.Candles.read(written(tmp_path, text))
    assert np.ravel([galaxy.y, galaxy.y_err, galaxy.x, galaxy.x_err]) == pytest.approx([-14, TENTH, 2, TENTH])


def test_a_general_table_with_two_covariates(tmp_path):
    path = written(tmp_path, "z y dy x1 x1_err x2 x2_err x2y_cov\n1 1.3 0.1 -11 0.2 3.5 0.3 0.01\n")
    read = fc.Candles.read(path, y_power=0, x_power=[2, 0])
    same = fc.Candles(
        z=[1], y=[1.3], y_err=0.1, y_power=0, x=[[-11, 3.5]], x_err=[[0.2, 0.3]], x_power=[2, 0], xy_cov=[[0, 0.01]]
    )
    assert (read.digest, read.notes, read.extra) == (same.digest, (), {})


BURST = "z,Ep,Ep_err,Sbolo,Sbolo_err\n1,1000,100,2e-5,2e-6\n"
HII = "z,sigma,sigma_err,flux,flux_err\n0.1,40,2,1e-14,1e-15\n"
GENERAL = "z,y,y_err,x,x_err\n1,-14,0.1,2,0.1\n"


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (BURST.replace("Ep", "Epeak"), {}, "column Epeak: it may be in the rest frame or the observer's"),
        (BURST.replace("Sbolo", "fluence"), {}, "column Ep: it may be in the rest frame"),
        ("# Ep is in the observer frame\n" + BURST, {}, "column Ep: it may be in the rest frame"),
        (BURST.replace("2e-5,2e-6", "2,0.2"), {}, "column Sbolo: 2 in row 1 is not a burst's fluence in erg/cm2"),
        (BURST.replace("1000,100", "3,0.04"), {}, "name its column as log_rest_peak"),
        (BURST.replace("2e-6", "0.04"), {}, "column Sbolo_err: the errors are typically 2e\\+03 times Sbolo"),
        (BURST + "2,-999,100,2e-5,2e-6", {}, r"row 2 \(line 3\), column Ep: -999"),
        (BURST.replace("Sbolo_err", "T90"), {}, "no column for fluence_err among"),
        (BURST.replace("Sbolo", "Eiso"), {}, "no column for fluence"),
        (BURST, {"units": {"log_fluence": "erg/m2"}}, "units has 'log_fluence', but the columns that are read"),
        (BURST, {"columns": {"rest_peak": "Ep", "observed_peak": "Ep"}}, "two forms of one quantity"),
        (BURST, {"columns": {"energy": "Ep"}}, "'energy', which is not one of z, fluence"),
        (BURST, {"kind": "hii"}, "no column for flux"),
        (BURST, {"kind": "grb"}, "kind = 'grb' is not one of"),
        (BURST, {"kind": "bursts", "y_power": 1}, "y_power is for kind"),
        (HII.replace("40,2", "1.6,0.02"), {}, "1.6 in row 1 is not an HII galaxy's velocity dispersion"),
        (HII.replace("1e-14,1e-15", "1e41,1e40"), {}, "is not an HII galaxy's Hβ flux"),
        (HII + "24.22,15,1,1e-11,1e-12", {}, "column z: 24.22 must be below 17"),
        (HII.replace("flux", "logF"), {}, "column logF: 1e-14 in row 1 is linear"),
        (HII.replace("z,", "z,Ep,dEp,Sbolo,dSbolo,").replace("0.1,", "1,1,1,1,1,"), {}, "suit both bursts and hii"),
        (GENERAL.replace("z,", "z,logFX,").replace("\n1,", "\n1,-31,"), {}, "suit both quasars and candles"),
        (GENERAL.replace("z,", "z,x2,").replace("\n1,", "\n1,2,"), POWERS, "no column for x2_err, which 2 covariates"),
        (GENERAL.replace("-14", "1e-14"), POWERS, r"y\[0\] = 1e-14 is linear"),
        (GENERAL, {}, "needs the power of the distance in each"),
        (GENERAL, {"y_power": 2}, "needs the power of the distance in each"),
        ("z,a,b\n1,2,3", {}, "suit no kind of candle; say which with kind="),
    ],
)
def test_what_is_unclear_is_refused(text, options, message, tmp_path):
    with pytest.raises(fc.InputError, match=message) as caught:
        fc.Candles.read(written(tmp_path, text), **options)
    assert "\n" not in str(caught.value)


def test_positions_named_x_and_y_do_not_hide_a_known_kind():
    read = fc.Candles.read(quasar() | {"x": [1.0], "x_err": [0.1], "y": [2.0], "y_err": [0.1]})
    assert type(read) is fc.Quasars and list(read.extra) == ["x", "x_err", "y", "y_err"]


def test_other_columns_keep_their_meaning_and_their_rows(tmp_path):
    text = """id,z,y,y_err,x,x_err,gaia,gap,,flag,flag,mixed,long
        12,1,-14,0.1,2,0.1,4295806720123456789,n/a,,007,1,1,ok
        13,,-14,0.1,2,0.1,1,1,,1,2,2,ok
        14,3,-14,0.1,2,0.1,2,2.5,,12,3,<3,"""
    read = fc.Candles.read(written(tmp_path, text + "a" * 300), drop_bad_rows=True, **POWERS)
    extra = {name: values.tolist() for name, values in read.extra.items()}
    assert np.array_equal(extra.pop("gap"), [np.nan, 2.5], equal_nan=True)
    assert [int(each) for each in extra.pop("gaia")] == [4295806720123456789, 2]
    assert extra == {"id": ["12", "14"], "flag": ["007", "12"], "col11": [1, 3], "mixed": ["1", "<3"]}
    assert fc.Candles.read(tmp_path / "table.txt", drop_bad_rows=True, extra=False, **POWERS).extra == {}


@pytest.mark.parametrize("format", ["fits", "ascii.ecsv", "votable", "parquet"])
def test_other_columns_that_are_masked_or_hold_spectra(format, tmp_path):
    others = {"count": MaskedColumn([1, 2], mask=[0, 1]), "spectrum": np.ones((2, 5))}
    Table({name: row * 2 for name, row in quasar().items()} | others).write(tmp_path / "t", format=format)
    read = fc.Quasars.read(tmp_path / "t", independent=True)
    assert list(read.extra) == ["count"] and np.array_equal(read.extra["count"], [1, np.nan], equal_nan=True)
    read.save(tmp_path / "saved")
    assert fc.load(tmp_path / "saved").extra["count"][0] == 1
