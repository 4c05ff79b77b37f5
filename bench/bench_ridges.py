"""Whether the sampler finds all of a thin ridge, in precise fits that have too few rows to fix their model."""

import pytest
from ridge_reference import check, make_case

FITS = 200


@pytest.mark.slow
def test_ridges(bench):
    missed = {}
    for seed in range(FITS):
        case = make_case(seed)
        fit, share, _, _ = check(case)
        if fit.valid:
            missed[case.title] = share
    worst = max(missed, key=missed.get)
    bench.figure(f"precise, under-constrained fits that are valid, of {FITS}", len(missed), "", at_least=0.9 * FITS)
    bench.figure("most of a posterior that a valid one misses", 100 * missed[worst], "%", at_most=1, note=worst)
    assert missed[worst] <= 0.01
