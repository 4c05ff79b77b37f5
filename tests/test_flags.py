"""The text "False" counts as true in Python, so an option that is True or False takes nothing else."""

from dataclasses import replace

import numpy as np
import pytest

import fastcosmo as fc

MASERS, BAO = fc.datasets.megamasers(), fc.datasets.desi_dr2()


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    """Each public function, with what it needs before its options."""
    supernovae, quasars = fc.simulate.supernovae(60, seed=1), fc.simulate.quasars(60, seed=1)
    expansion = fc.reconstruct(supernovae, draws=100, seed=1)
    table = tmp_path_factory.mktemp("flags") / "simulated.csv"
    table.write_text("z,logFUV,e_logFUV,logFX,e_logFX\n0.5,-27.5,0.02,-31.4,0.05\n1.5,-27.9,0.02,-31.8,0.05\n")
    line = np.arange(20.0)
    return {
        "profile_h0": (fc.profile_h0, MASERS),
        "sample_h0": (fc.sample_h0, MASERS),
        "feldman_cousins_h0": (fc.feldman_cousins_h0, MASERS),
        "leave_one_out_h0": (fc.leave_one_out_h0, MASERS),
        "fit_cosmology": (fc.fit_cosmology, BAO),
        "profile_cosmology": (fc.profile_cosmology, BAO),
        "compare_models": (fc.compare_models, BAO),
        "calibrate": (fc.calibrate, quasars, expansion),
        "audit": (fc.audit, quasars, expansion),
        "fit_jointly": (fc.fit_jointly, quasars, supernovae),
        "QuasarLikelihood": (fc.QuasarLikelihood, quasars, expansion),
        "repeat_calibration": (fc.repeat_calibration, quasars, expansion),
        "linmix": (fc.linmix, line, line),
        "simulate.masers": (fc.simulate.masers,),
        "Masers": (replace, MASERS),
        "read": (fc.Quasars.read, table),
    }


OPTIONS = {
    "profile_h0": "two_sided",
    "sample_h0": "two_sided",
    "feldman_cousins_h0": "two_sided progress",
    "leave_one_out_h0": "two_sided progress",
    "fit_cosmology": "curved two_sided trend progress",
    "profile_cosmology": "curved two_sided trend",
    "compare_models": "curved two_sided trend",
    "calibrate": "quadratic covariate_scatter extrapolate",
    "audit": "extrapolate",
    "fit_jointly": "trend",
    "QuasarLikelihood": "extrapolate",
    "repeat_calibration": "omega_m trend extrapolate",
    "linmix": "simulated",
    "simulate.masers": "two_sided",
    "Masers": "simulated screen independent",
    "read": "simulated extra drop_bad_rows",
}


@pytest.mark.parametrize(("name", "option"), [(name, each) for name in OPTIONS for each in OPTIONS[name].split()])
def test_text_is_refused(calls, name, option):
    function, *arguments = calls[name]
    with pytest.raises(fc.InputError, match=f"{option} = 'False' is not True or False"):
        function(*arguments, **{option: "False"})


def test_numpys_booleans_are_taken():
    fit = fc.fit_cosmology(BAO, curved=np.False_, effective_size=100, seed=1)
    assert fit.model == "flat ΛCDM" and fit.provenance.settings["curved"] is False
