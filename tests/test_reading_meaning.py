"""What a file says of its numbers is honoured or refused, and ordinary files are read."""

import astropy.units as u
import numpy as np
import pytest
from test_reading import written

import fastcosmo as fc

POWERS = {"y_power": 2, "x_power": 0}


def probe(kind, seed):
    """A random table with its errors, and its total covariance."""
    rng, n = np.random.default_rng(seed), 12
    z = np.sort(rng.uniform(0.2, 2, n))
    table, errors = {
        fc.BAO: ({"value": 20 * z, "quantity": ["DM"] * n}, rng.uniform(0.1, 0.5, n)),
        fc.Chronometers: ({"H": 70 + 50 * z}, rng.uniform(4, 30, n)),
        fc.Supernovae: ({"mu": 44 + 5 * np.log10(z)}, rng.uniform(0.1, 0.3, n)),
    }[kind]
    shared = errors * rng.uniform(0.1, 0.3, n)
    return table | {"z": z, "error": errors}, np.diag(errors**2) + np.outer(shared, shared)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("kind", [fc.BAO, fc.Chronometers, fc.Supernovae])
def test_a_matrix_that_contradicts_its_table(kind, seed):
    table, total = probe(kind, seed)
    sigma = np.sqrt(total.diagonal())
    assert np.array_equal(kind.read(table, total).covariance, total)
    wrong = {
        "correlation": total / np.outer(sigma, sigma),
        "inverse": np.linalg.inv(total),
        "not error²": np.diag(sigma),
    }
    for said in {}, {} if kind is fc.BAO else {"covariance_holds": "total"}:
        for cause, matrix in wrong.items():
            with pytest.raises(fc.InputError, match=cause):
                kind.read(table, matrix, **said)
    with pytest.raises(fc.InputError, match=r"contradicts the table.* 0\.2\d* times error"):
        kind.read(table, total / 25, **said)
    with pytest.raises(fc.InputError, match="correlation"):
        kind.read({name: table[name] for name in table.keys() - {"error"}}, wrong["correlation"])


@pytest.mark.parametrize(
    "head",
    [
        "z,H,H_err (%)",
        "z,H,H_err%",
        "z,H,error [per cent]",
        "z,H,H_err_pct",
        "z,H,dH\n,km/s/Mpc,%",
        "# dH in %\nz,H,dH",
    ],
)
def test_errors_in_per_cent(head, tmp_path):
    read = fc.Chronometers.read(written(tmp_path, head + "\n0.2,80,5\n0.9,120,10\n"))
    assert read.covariance.diagonal() == pytest.approx([16, 144])


def test_errors_in_per_cent_of_each_linear_quantity():
    bao = fc.BAO.read({"z": [0.5], "value": [13], "error (%)": [2], "quantity": ["DM"]})
    masers = fc.Masers.read({"D (kpc)": [5e4], "e_D (%)": [10], "v": [3500], "e_v": [1]})
    burst = fc.Candles.read({"z": [1], "Ep": [200], "e_Ep (%)": [10], "Sbolo": [1e-5], "e_Sbolo %": [20]})
    assert [bao.covariance[0, 0], *masers.distance_err_minus] == pytest.approx([0.26**2, 5])
    assert np.log(10) * np.ravel([burst.x_err, burst.y_err]) == pytest.approx([0.1, 0.2])


BURST = "z,{0},e_{0},{1},e_{1}\n3,250,25,1e-5,1e-6\n"
GENERAL = "z,{0},y_err,{1},x_err\n0.1,17,0.1,1.5,0.02\n"


@pytest.mark.parametrize(
    ("peak", "rest"), [("Ep/(1+z)", 1000), ("Ep / (1 + z) [keV]", 1000), ("Ep(1+z)", 250), ("Ep*(1+z)", 250)]
)
def test_a_peaks_formula_gives_its_frame(peak, rest, tmp_path):
    assert 10 ** fc.Candles.read(written(tmp_path, BURST.format(peak, "Sbolo"))).x == pytest.approx([rest])


@pytest.mark.parametrize(
    ("kind", "text", "options", "message"),
    [
        (fc.Candles, BURST.format("Ep", "Sbolo/(1+z)"), {}, "the unit '1\\+z'"),
        (fc.Chronometers, "z,H(z)/(1+z),error\n1,60,5", {}, "the unit '1\\+z'"),
        (fc.Chronometers, "z,H,sigma/H\n1,120,0.1", {}, "no errors for H"),
        (fc.Chronometers, "z,H,H_err (%)\n,km/s/Mpc,km/s/Mpc\n1,120,5", {}, "the unit '%'"),
        (fc.Masers, "D (kpc),e_D,v,e_v\nMpc,Mpc,km/s,km/s\n50,5,3500,1", {}, "both 'Mpc' and 'kpc'"),
        (fc.BAO, "z,value,error (95%),quantity\n0.5,13,0.4,DM", {}, "the unit '95%'"),
        (fc.Supernovae, "z,mu,mu_err (%)\n0.5,42,0.4", {}, "the unit '%'"),
        (fc.Candles, "z,logFUV,logFX,e_logFX (%)\n1,-27,-31,0.5", {}, "the unit '%'"),
        (fc.Candles, GENERAL.format("y (mag)", "x"), POWERS, "y is in mag, .* y_power=-5"),
        (fc.Candles, GENERAL.format("y", "x [AB mag]"), {"y_power": 0, "x_power": 2}, "x_power=-5"),
        (fc.Candles, "y in magnitudes\n" + GENERAL.format("y", "x"), POWERS, "y_power=-5"),
        (fc.Candles, GENERAL.format("y", "x").replace("y_err", "y_err (mag)"), POWERS, "y_power=-5"),
        (fc.Candles, GENERAL.format("y (mJy)", "x"), POWERS, "'mJy' is not the unit of a log10"),
        (fc.Candles, GENERAL.format("y", "x/(1+z)"), POWERS, "'1\\+z' is not the unit of a log10"),
        (fc.Candles, GENERAL.format("y (mag)", "x").replace("17", "<17"), {"y_power": -5, "x_power": 0}, "faint limit"),
    ],
    ids=range(15),
)
def test_no_unit_or_formula_is_dropped(kind, text, options, message, tmp_path):
    with pytest.raises(fc.InputError, match=message):
        kind.read(written(tmp_path, text), **options)


def test_units_that_suit_a_logarithm(tmp_path):
    assert fc.Candles.read(written(tmp_path, GENERAL.format("y (dex)", "log x (km/s)")), **POWERS).x == [1.5]
    table = {"z": [1], "logFUV": [-27], "log(F/(W/m2/Hz))": [-34], "e": [0.1]}
    assert fc.Quasars.read(table, columns={"log_fx": "log(F/(W/m2/Hz))", "log_fx_err": "e"}).y == [-31]


def test_an_array_of_magnitudes_needs_their_power():
    arrays = {"z": [0.1], "y": [17] * u.mag, "y_err": 0.1, "x": [1.5], "x_err": 0.02}
    with pytest.raises(fc.InputError, match="y_power=-5"):
        fc.Candles(**arrays)
    assert fc.Candles(**arrays, y_power=-5).y == [17]


@pytest.mark.parametrize("separator", [" ", "\t", ","])
@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("end", ["{}", "{}{}", " # later, 2 more; H z", "{}#later"])
@pytest.mark.parametrize("where", [[0], [1], [0, 1, 2]], ids=str)
def test_what_may_follow_a_row(separator, header, end, where, tmp_path):
    rows = [separator.join(row.split()) for row in ("0.1 70 5", "0.5 90 8", "1.0 120 12")]
    rows = [row + end.format(separator, separator) * (at in where) for at, row in enumerate(rows)]
    read = fc.Chronometers.read(written(tmp_path, "\n".join([separator.join(["z", "H", "error"])] * header + rows)))
    assert [*read.z, *read.H, *read.covariance.diagonal()] == [0.1, 0.5, 1, 70, 90, 120, 25, 64, 144]
    assert ("no header" in repr(read)) != header


def test_a_mark_within_a_label_is_no_comment(tmp_path):
    text = "name,z,logFUV,logFX,e_logFX,field\nKnot #3,1,-27,-31,0.1,Deep #1\nQ,2,-28,-32,0.1,Deep #2\n"
    extra = fc.Quasars.read(written(tmp_path, text)).extra
    assert (extra["name"][0], list(extra["field"])) == ("Knot #3", ["Deep #1", "Deep #2"])


def test_a_decimal_comma_is_no_trailing_separator(tmp_path):
    with pytest.raises(fc.InputError, match=r"row 2 .*the row is longer"):
        fc.Chronometers.read(written(tmp_path, "z,H,error,remark\n0.1,70,5,\n0.5,90,2,8,\n1,120,12,\n"))


def test_supernovae_with_no_header(tmp_path):
    assert list(fc.Supernovae.read(written(tmp_path, "0.1 38.3 0.1\n0.4 41.7 0.2\n")).magnitude) == [38.3, 41.7]
    with pytest.raises(fc.InputError, match="not a supernova's error"):
        fc.Supernovae.read(written(tmp_path, "0.1 0.101 38.3\n0.4 0.401 41.7\n"))


@pytest.mark.parametrize("n", [1, 2, 3])
@pytest.mark.parametrize("shape", ["", "{n}\n", "{n} {n}\n", "# shape\n{n}\t{n}\n"])
def test_a_matrix_may_start_with_its_shape(n, shape, tmp_path):
    matrix = np.full((n, n), 25) + np.diag(np.arange(n) * 50)  # Its first row, too, is one whole number repeated.
    (path := tmp_path / "cov.txt").write_text(shape.format(n=n) + "\n".join(" ".join(map(str, row)) for row in matrix))
    table = {"z": [0.2, 0.5, 1][:n], "H": [75, 90, 120][:n]}
    if n > 1 or shape:
        assert np.array_equal(fc.Chronometers.read(table, path, covariance_holds="total").covariance, matrix)
    else:
        with pytest.raises(fc.InputError, match="it is for 25 rows"):
            fc.Chronometers.read(table, path)


def test_quasars_with_no_uv_errors():
    table = {"z": [1.0], "logFUV": [-27.0], "logFX": [-31.0], "e_logFX": [0.1], "logLUV": [30.0]}
    read = fc.Candles.read(table)
    assert (read.log_fuv_err, read.notes) == ([0], ("logFUV has no errors, so they are taken as 0",))
    for header in "e_FUV", "UV error", "err1":
        with pytest.raises(fc.InputError, match=f"no column for log_fuv_err, unless it is '{header}'"):
            fc.Candles.read(table | {header: [0.02]})


def test_the_modulus_lends_its_errors_and_a_raw_magnitude_does_not():
    table = {"zHD": [0.1, 0.4], "MU": [38.3, 41.7], "mB": [19.2, 22.1]}
    read = fc.Supernovae.read(table | {"mB_corr": [19.0, 22.4], "MUERR_FINAL": [0.1, 0.2]})
    assert [*read.magnitude, *read.covariance.diagonal()] == pytest.approx([19, 22.4, 0.01, 0.04])
    with pytest.raises(fc.InputError, match="no errors for MU"):
        fc.Supernovae.read(table | {"mBERR": [0.03, 0.04]})


def test_notes_hold_what_was_assumed_and_not_what_the_file_said():
    errors = {"e_D": [4e3], "e_v": [1]}
    assert fc.Masers.read({"D (kpc)": [5e4], "v": [3500]} | errors).notes == (
        "D (kpc) is taken to be the angular-diameter distance",
        "v is taken to be in the CMB frame",
    )
    assert fc.Masers.read({"D_A (kpc)": [5e4], "v_cmb": [3500]} | errors).notes == ()
    hii = {"z": [0.1], "sigma": [40], "e_sigma": [2]}
    assert fc.Candles.read(hii | {"FHb": [1e-14], "e_FHb": [1e-15]}).notes == ()
    assert "flux is taken to be that of Hβ" in fc.Candles.read(hii | {"flux": [1e-14], "e_flux": [1e-15]}).notes[0]
