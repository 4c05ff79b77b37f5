"""A mistyped keyword or choice is named, with the nearest right one."""

import inspect
import pickle

import pytest

import fastcosmo as fc


def public_callables():
    """All but the classes that only the package constructs, and Numba's functions."""
    for module in fc, fc.datasets, fc.simulate, fc.plots:
        for name in module.__all__:
            public = getattr(module, name)
            if inspect.isfunction(public) and public is not fc.get_threads:
                yield public
            elif inspect.isclass(public) and public is not fc.Probe:
                if not issubclass(public, fc.Result | fc.Interval | Exception | tuple):
                    yield public
                if hasattr(public, "read"):
                    yield public.read


@pytest.mark.parametrize("public", list(public_callables()), ids=lambda public: public.__qualname__)
def test_every_public_name_suggests_each_of_its_keywords(public):
    parameters = inspect.signature(public).parameters.values()
    assert "given" not in [each.name for each in parameters if each.kind is each.VAR_KEYWORD]
    for name in (each.name for each in parameters if each.kind in (each.KEYWORD_ONLY, each.POSITIONAL_OR_KEYWORD)):
        with pytest.raises(fc.InputError, match=f"no keyword '{name}{name[-1]}'; did you mean '{name}'"):
            public(**{name + name[-1]: 1})
    with pytest.raises(TypeError, match="no keyword 'qqqq'; it takes"):
        public(qqqq=1)
    assert pickle.loads(pickle.dumps(public)) == public


@pytest.mark.parametrize(
    ("public", "wrong", "right"),
    [
        (fc.fit_cosmology, "modle", "model"),
        (fc.fit_cosmology, "quadratc", "quadratic"),
        (fc.profile_cosmology, "fix", "fixed"),
        (fc.repeat_calibration, "fluxlimit", "flux_limit"),
        (fc.luminosity_relation, "chain", "chains"),
        (fc.BAO.read, "drop_bad", "drop_bad_rows"),
        (fc.simulate.quasars, "betaz", "beta_z"),
        (fc.Cosmology, "h0", "H0"),
        (fc.sample_h0, "omega_m", "Omega_m0"),
    ],
)
def test_slips_that_users_make(public, wrong, right):
    with pytest.raises(fc.InputError, match=f"no keyword '{wrong}'; did you mean '{right}'"):
        public(**{wrong: 1})


def methods_with_options():
    for public in (getattr(fc, name) for name in fc.__all__):
        if inspect.isclass(public) and issubclass(public, fc.Result):
            for name in dir(public):
                method = inspect.getattr_static(public, name)
                if inspect.isfunction(method) and not name.startswith("_"):
                    parameters = inspect.signature(method).parameters.values()
                    yield from ((method, each.name) for each in parameters if each.default is not each.empty)


def test_the_methods_of_results_suggest_their_options():
    found = set(methods_with_options())
    assert {(fc.Calibration.hubble_diagram, "trend"), (fc.Profile.to_latex, "labels")} <= found
    for method, name in found:
        with pytest.raises(fc.InputError, match=f"{method.__name__} has no keyword '{name}x'; did you mean '{name}'"):
            method(None, **{name + "x": 1})


def test_a_choice_suggests_only_what_is_near():
    with pytest.raises(fc.InputError, match=r"'emce' is not one of 'auto', 'emcee'; did you mean 'emcee'\?$"):
        fc.sample_h0(fc.datasets.megamasers(), method="emce")
    with pytest.raises(fc.InputError, match=r"'emcee'$"):
        fc.sample_h0(fc.datasets.megamasers(), method="nuts")


def test_a_warning_points_at_the_callers_line():
    with pytest.warns(fc.ConvergenceWarning) as caught:
        fc.sample_h0(fc.datasets.megamasers(), method="emcee", max_steps=20, seed=1)
    assert [each.filename for each in caught] == [__file__]
