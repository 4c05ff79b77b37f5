"""What a calibration should say of itself: a trend in its residuals, and terms that the data do not need."""

from ..catalogs import Candles
from ..checks import Floats
from .anchor import Anchor
from .design import Design
from .draws import DistanceDraws, standard_distances
from .form import Form, check_flag
from .peaks import best_fit

TREND_SIGMAS = 3.0
# Mocks with no such term pass this in about one case in 200.
_NEEDED_CHI2 = 9.0
TERMS = {"drift": "drift", "flux_limit": "flux limit", "covariate_scatter": "scatter in the covariate"}


def cosmology_form(form: Form, candles: Candles, trend: bool) -> Form:
    """The form with β free to drift, if a `trend` in redshift is to be marginalised and no other term does that.

    A known flux limit has no freedom, so it serves only if it leaves no trend.
    """
    if not check_flag("trend", trend) or form.fitted_trend_terms:
        return form
    drifting = form.having("drift")
    if form.trend_terms:
        draws = DistanceDraws.from_array(standard_distances(candles.z)[None])
        if not trend_note(Anchor.of(Design.of(drifting, candles, draws.mean), draws), candles.noun, marginalised=False):
            return form
    return drifting


def trend_note(drifting: Anchor, noun: str, marginalised: bool) -> tuple[str, ...]:
    """A note if the residuals trend with redshift, given the fit in which β is free to drift."""
    slope, error = drifting.estimate("beta_z")
    if abs(slope) <= TREND_SIGMAS * error:
        return ()
    found = f"the {noun}' residuals trend with redshift at {abs(slope) / error:.1f}σ"
    effect = "which beta_z takes up" if marginalised else "and nothing here allows for that"
    return (f"{found}, {effect}; a drift, a flux limit or scatter in the covariate can cause it: see `audit`",)


def term_notes(form: Form, candles: Candles, distances: Floats) -> list[str]:
    """Notes on a fitted limit or covariate scatter that the data do not show, and on terms that mimic each other."""
    fitted = form.fitted_trend_terms
    if fitted in ((), ("drift",)):
        return []

    def loss(*terms: str) -> float:
        """How much χ² rises without these terms."""
        simpler = form
        for term in terms:
            simpler = simpler.lacking(term)
        return max(0.0, best_fit(Design.of(simpler, candles, distances))[1] - whole)

    whole = best_fit(Design.of(form, candles, distances))[1]
    losses = {term: loss(term) for term in fitted}
    spare = [term for term in fitted if losses[term] < _NEEDED_CHI2]
    if len(spare) > 1 and (together := loss(*spare)) >= _NEEDED_CHI2:
        names = ", ".join(TERMS[term] for term in spare)
        each = ", ".join(f"{losses[term]:.1f}" for term in spare)
        return [
            f"these terms are degenerate: {names}. The data need one (Δχ² = {together:.1f}) but cannot tell which "
            f"(Δχ² = {each} for each beside the rest)"
        ]
    return [
        f"the data show no {TERMS[term]} (Δχ² = {losses[term]:.1f}): its parameters only say how much could hide"
        for term in spare
        if term != "drift"
    ]
