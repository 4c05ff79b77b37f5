"""How far a relation's parameters move among the rival explanations of a trend in its residuals."""

from contextlib import suppress
from dataclasses import replace

from ...catalogs import Candles
from ...checks import Floats
from ...errors import InputError
from ..engines.best_fit import climbed_fit
from ..relation.design import Design
from ..relation.form import Form, check_form
from .explanations import rival_forms

# An explanation that lacks one of these has it at zero.
_ABSENT = {"beta_z": 0.0, "delta_x": 0.0}


def rival_fits(form: Form, candles: Candles, distances: Floats) -> list[dict[str, float]]:
    """The best fit with each explanation in the place of the form's own, for those that these candles can take."""
    plain = form.without_fitted_terms
    fits = []
    for term, rival in rival_forms(plain, candles).items():
        if term == "plain" or term in plain.trend_terms:  # A known flux limit stays as it is.
            continue
        rival = replace(rival, errors="latent") if rival.covariate_scatter else rival
        with suppress(InputError):  # Too few objects, or a term that does not go with the form's others.
            check_form(rival, candles)
            design = Design.of(rival, candles, distances)
            fits.append(_ABSENT | design.relation.public(climbed_fit(design)[0]))
    return fits
