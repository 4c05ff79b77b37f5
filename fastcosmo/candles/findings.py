"""What a calibration should say of itself: a trend in its residuals, and terms that the data do not need."""

from ..catalogs import Candles
from ..checks import Floats
from .anchor import Anchor
from .design import Design
from .form import FIT, Form
from .peaks import best_fit

TREND_SIGMAS = 3.0
# Mocks with no such term pass this in about one case in 200.
_NEEDED_CHI2 = 9.0
TERMS = {"drift": "drift", "flux_limit": "flux limit", "covariate_scatter": "scatter in the covariate"}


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
    fitted = [term for term in form.trend_terms if term != "flux_limit" or form.flux_limit == FIT]
    if fitted in ([], ["drift"]):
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
