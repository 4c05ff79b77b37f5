"""What a calibration should say of itself: a trend in its residuals, and terms that the data do not need."""

from ... import checks
from ...catalogs import Candles
from ...checks import Floats
from ...errors import InputError
from ..distances.calibration_error import Anchor
from ..engines.best_fit import best_fit
from ..engines.distance_draws import DistanceDraws
from ..relation.design import Design
from ..relation.form import TERMS, Form

TREND_SIGMAS = 3.0
# Mocks with no such term pass this in about one case in 200.
_NEEDED_CHI2 = 9.0


def cosmology_form(form: Form, trend: bool) -> Form:
    """The form with β free to drift, if a `trend` in redshift is to be marginalised.

    Scatter in the covariate restates a drift, and with both free γ wanders until the slope cancels the distance. So
    that form stays as it is, and the line that it leaves is a mode of its `Departure`.
    """
    return form.having("drift") if checks.flag("trend", trend) and not form.covariate_scatter else form


def trend_note(slope: float, error: float, noun: str, parameter: str | None = None) -> tuple[str, ...]:
    """A note if the residuals trend with redshift, given β_z, and the `parameter` that marginalises it, if any."""
    if abs(slope) <= TREND_SIGMAS * error:
        return ()
    found = f"the {noun}' residuals trend with redshift at {abs(slope) / error:.1f}σ"
    effect = f"which {parameter} takes up" if parameter else "and nothing here allows for that"
    return (f"{found}, {effect}; a drift, a flux limit or scatter in the covariate can cause it: see `audit`",)


def trend_left(form: Form, candles: Candles, distances: Floats) -> tuple[str, ...]:
    """A note if this form leaves a trend in the residuals from these distances, which are taken as exact."""
    try:
        drifting = Design.of(form.having("drift"), candles, distances)
        anchor = Anchor.of(drifting, DistanceDraws.known(distances))
    except InputError:  # Too few objects or redshifts to show a trend.
        return ()
    return trend_note(*anchor.estimate("beta_z"), candles.noun)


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
