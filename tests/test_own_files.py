"""A new model and a new probe, each one file that is written against public names."""

import json
import subprocess
import sys

import numpy as np
import pytest

import fastcosmo as fc
from fastcosmo.cli.main import main

MODEL = """
import fastcosmo as fc

def w(z, w0, A):
    return w0 + A * z / (1 + z) ** 2

mine = fc.Model("my_model & co", w=w, bounds={"A": (-5, 5)}, lcdm={"w0": -1, "A": 0})
"""
PROBE = """
from dataclasses import dataclass
import numpy as np
import fastcosmo as fc

@dataclass(frozen=True, eq=False, repr=False)
class Sirens(fc.Probe):
    z: np.ndarray
    distance: np.ndarray
    covariance: np.ndarray

    COLUMNS = (fc.Column("z"), fc.Column("distance", unit="Mpc"))
    label = "sirens"

    def lengths(self):
        return fc.Lengths(D_M=1, factor=1 + self.z)

@dataclass(frozen=True, eq=False, repr=False)
class Ratios(Sirens):
    COLUMNS = (fc.Column("z"), fc.Column("distance"))
    label = "ratios"

    def lengths(self):
        return fc.Lengths(D_M=1, D_H=-1)
"""
ANALYSIS = """
import numpy as np
import fastcosmo as fc
from model import mine
from probe import Ratios, Sirens

truth, z = fc.Cosmology(H0=70, Omega_m0=0.3), np.linspace(0.1, 2, 20)
def exact(kind, values):
    return kind(z, values, np.diag((0.02 * values) ** 2), simulated=True)
sirens, clocks = exact(Sirens, truth.luminosity_distance(z)), exact(fc.Chronometers, truth.H(z))
data = sirens, clocks, exact(Ratios, truth.comoving_distance(z) * truth.H(z) / 299792.458)

fit = fc.fit_cosmology(*data, model=mine, effective_size=500, seed=1)
assert fit.chi2_min < 1e-3 and abs(fit.best["H0"] - 70) < 0.05 and abs(fit.best["A"]) < 0.05, fit
profile = fc.profile_cosmology(*data, model=mine, scan="A")
assert profile.valid and profile.interval().lower < 0 < profile.interval().upper, profile
test = fc.compare_models(*data, model=mine, mocks=50, seed=1)
assert test.valid and test.nested and test.p_value > 0.9, test
expansion = fc.reconstruct(*data, seed=1)
assert expansion.valid and expansion.chi2 < 1, expansion
scale = expansion.scale("H0")
assert abs(scale.mean() - 70) < scale.std() < 3
for name, result in dict(fit=fit, profile=profile, test=test, expansion=expansion).items():
    result.save(name)
fc.plots.data_and_residuals(fit).savefig("data.png")
np.savez("curves", h=fit.h(z), q=fit.q(z), w=fit.w(z), d=fit.log_distance(z), best=fit.cosmology.distmod(z), z=z)
"""


def test_they_pass_through_every_analysis_and_their_results_open_without_them(tmp_path):
    for name, text in ("model", MODEL), ("probe", PROBE), ("analysis", ANALYSIS):
        (tmp_path / f"{name}.py").write_text(text)
    done = subprocess.run([sys.executable, "analysis.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

    fit, profile, test, expansion = (fc.load(tmp_path / name) for name in ("fit", "profile", "test", "expansion"))
    before = np.load(tmp_path / "curves.npz")
    z = before["z"]
    assert fit.model == test.model == "flat my_model & co" and "A * z" in fit.provenance.settings["source"]
    for name, found, tolerance in ("h", fit.h(z), 1e-6), ("q", fit.q(z), 1e-4), ("w", fit.w(z), 2e-3):
        np.testing.assert_allclose(found, before[name], atol=tolerance)
    np.testing.assert_allclose(fit.log_distance(z), before["d"], atol=1e-6)
    np.testing.assert_allclose(fit.cosmology.distmod(z), before["best"], atol=1e-5)
    assert r"my\_model \& co" in fit.to_latex(fc.fit_cosmology(fc.datasets.desi_dr2(), seed=1)) and profile.valid
    for figure in (
        fc.plots.data_and_residuals(fit),
        fc.plots.expansion_history(fit),
        fc.plots.expansion_history(expansion),
    ):
        figure.savefig(tmp_path / "again.png")
    with pytest.raises(fc.InputError, match="only as far as its data"):
        fit.h(5)


def test_a_command_takes_a_model_from_a_file(tmp_path, capsys):
    (path := tmp_path / "my models.py").write_text(MODEL)
    assert main(["fit", "desi", "--model", f"{path}:mine", "--fix", "w0=-1", "--mocks", "20", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert list(found["parameters"]) == ["Omega_m0", "A", "h_rd"] and found["comparison"]["dof"] == 1
    for model, advice in (f"{path}:other", "it has mine"), (str(path), ":NAME"), ("jpb", "'jbp'"):
        assert main(["fit", "desi", "--model", model]) != 0 and advice in capsys.readouterr().err
