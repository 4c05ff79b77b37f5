import numba
import numpy as np
import pytest

from fastcosmo.kernels import elementary


@numba.njit
def exps_and_logs(x, y):
    out = np.empty((2, len(x)))
    for i in range(len(x)):
        out[0, i], out[1, i] = elementary.exp(x[i]), elementary.log(y[i])
    return out


def test_exp_and_log_match_the_c_library():
    rng = np.random.default_rng(1)
    x = np.concatenate([rng.uniform(-700, 700, 5000), rng.normal(size=5000), [0, 1e-300]])
    exps, logs = exps_and_logs(x, np.exp(x))
    np.testing.assert_allclose(exps, np.exp(x), rtol=2e-13)
    np.testing.assert_allclose(logs, np.log(np.exp(x)), rtol=1e-15, atol=1e-17)
    assert 0 < exps_and_logs(np.array([-np.inf]), np.ones(1))[0, 0] < 1e-300


def test_spanning_rows_find_the_rank():
    rng = np.random.default_rng(2)
    matrix = rng.normal(size=(40, 6)) * 10.0 ** -np.arange(6) @ rng.normal(size=(6, 50))
    rows = elementary.spanning_rows(matrix.copy(), 1e-9)
    np.testing.assert_allclose(rows @ rows.T, np.eye(6), atol=1e-13)
    np.testing.assert_allclose(matrix @ rows.T @ rows, matrix, atol=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_spanning_rows_stay_orthonormal_when_the_tolerance_is_below_the_rounding(seed):
    # Repeated columns keep the rounding errors within the span of the first few rows.
    matrix = np.repeat(1e8 * np.random.default_rng(seed).normal(size=(40, 3)), 8, axis=1)
    rows = elementary.spanning_rows(matrix.copy(), 1e-12)
    np.testing.assert_allclose(rows @ rows.T, np.eye(len(rows)), atol=1e-13)
    np.testing.assert_allclose(matrix @ rows.T @ rows, matrix, rtol=0, atol=1e-5)
