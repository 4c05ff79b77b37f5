"""Whether a χ² is believable."""

import math

# Tail probabilities. Errors that are too large only widen an interval, so a low χ² is never a fault.
_IMPOSSIBLY_HIGH = 1e-6
_HIGH = 1e-3
_LOW = 1e-4


def chi2_tail(chi2: float, dof: float) -> float:
    """The probability of a higher χ², for the nearest whole number of degrees of freedom."""
    if chi2 <= 0:
        return 1.0
    # With y = χ²/2, two more degrees of freedom add e^−y y^a / Γ(a + 1), where a is half of those before.
    y = chi2 / 2
    count, odd = divmod(max(round(dof), 1), 2)
    largest = int(min(count, y))
    reach = 40 + int(10 * math.sqrt(largest))  # Terms further from the largest are lost in rounding.
    powers = (odd / 2 + k for k in range(max(largest - reach, 0), min(largest + reach, count)))
    terms = (math.exp(a * math.log(y) - y - math.lgamma(a + 1)) for a in powers)
    return min(odd * math.erfc(math.sqrt(y)) + sum(terms), 1.0)


def judge_chi2(label: str, chi2: float, dof: float) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The faults and the cautions that this χ² gives a fit of the data called `label`."""
    if dof < 1:
        return (), ()
    tail = chi2_tail(chi2, dof)
    stated = f"χ² of the {label} is {chi2:,.1f} for {dof:,.0f} degrees of freedom"
    causes = "the model does not fit, there are outliers, or the errors are too small"
    if tail < _IMPOSSIBLY_HIGH:
        return (f"{stated}, far too high (p < {_IMPOSSIBLY_HIGH:g}): {causes}",), ()
    if tail < _HIGH:
        return (), (f"{stated}, which is high (p = {tail:.1g}): perhaps {causes}",)
    if 1 - tail < _LOW:
        return (), (f"{stated}, which is low (p < {_LOW:g}): the errors may be too large",)
    return (), ()
