"""Whether the sampler finds all of a thin ridge, in precise fits that have too few rows to fix their model."""

import pytest
from ridge_reference import check, constrained, make_case

FITS = 200


@pytest.mark.slow
@pytest.mark.parametrize("constraint", [False, True])
def test_ridges(bench, constraint):
    cases = [make_case(seed) for seed in range(FITS)]
    missed, gaps = {}, []
    if constraint:
        cases = [constrained(case) for case in cases if case.options["model"] == "w0wacdm"]
    for case in cases:
        fit, share, gap, _ = check(case)
        if fit.valid:
            missed[case.title] = share
            gaps.append(gap)
    title = f"valid fits to a thin ridge, of {len(cases)}" + (" with w0 + wa < 0" if constraint else "")
    worst = max(missed, key=missed.get)
    bench.figure(title, len(missed), "", at_least=0.9 * len(cases))
    bench.figure("most of a posterior that a valid one misses", 100 * missed[worst], "%", at_most=1, note=worst)
    bench.figure("largest gap between its distribution and the reference's", 100 * max(gaps), "%")
    assert missed[worst] <= 0.01
