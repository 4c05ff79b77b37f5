"""Precise, simulated fits that leave a thin ridge, and their posteriors by brute force.

The reference shares no code with the package, and adapts nothing. Say the data fix m combinations of the d parameters.
Draw d − m of them evenly, draw m whitened residuals from a Gaussian, and solve for the other m parameters by Newton's
method from many starts. The density of the roots is that Gaussian times the Jacobian, so each has an exact weight.
Which m are solved for is drawn too, since any one choice fails where the ridge folds.
"""

import itertools
import math
from typing import NamedTuple

import numba
import numpy as np
from scipy.special import ndtr

import fastcosmo as fc

C = 299792.458
NAMES = ("Omega_m0", "w0", "wa", "Omega_k0")
BOX = np.array([[0, -3, -5, -1], [1, 1, 5, 1]], float)
MAGNITUDE, DM, DH, DV, RATE = range(5)
WIDENING = 1.25
jit = numba.njit(error_model="numpy", fastmath={"reassoc", "contract"})
bare = numba.njit(error_model="numpy", fastmath={"reassoc", "contract"}, _nrt=False)  # It counts no references.


class Rows(NamedTuple):
    """Sorted in z. Row i takes the first `ends[i]` points of a Gauss rule in `t` = ln(1+z) = ln `stretch`."""

    z: np.ndarray
    kinds: np.ndarray
    t: np.ndarray
    stretch: np.ndarray
    dt: np.ndarray
    ends: np.ndarray


class Case(NamedTuple):
    """`whitening` takes the rows' ln residuals to unit noise, with their common scale projected out."""

    title: str
    data: object
    options: dict
    free: np.ndarray
    truth: np.ndarray
    rows: Rows
    log_values: np.ndarray
    whitening: np.ndarray


@bare
def _rate_squared(t, stretch, point, slopes):
    """(H/H0)², and its `slopes` in NAMES."""
    matter, w0, wa, curvature = point[0], point[1], point[2], point[3]
    late = t - 1 + 1 / stretch
    growth = math.exp(3 * (1 + w0) * t + 3 * wa * late)
    dark = (1 - matter - curvature) * growth
    slopes[0], slopes[1], slopes[2], slopes[3] = stretch**3 - growth, 3 * t * dark, 3 * late * dark, stretch**2 - growth
    return matter * stretch**3 + curvature * stretch**2 + dark


@bare
def predict(point, rows, out, work):
    """out[row] is ln of the row's quantity, less its scale, and then its slopes. False if there is no such universe."""
    slopes, radial, done = work[0], work[1], 0
    for j in range(5):
        radial[j] = 0
    for i in range(len(rows.z)):
        for n in range(done, rows.ends[i]):
            squared = _rate_squared(rows.t[n], rows.stretch[n], point, slopes)
            if not squared > 0:
                return False
            part = rows.dt[n] * rows.stretch[n] / math.sqrt(squared)
            radial[4] += part
            for j in range(4):
                radial[j] -= 0.5 * part * slopes[j] / squared
        done, chi = rows.ends[i], radial[4]
        squared = _rate_squared(math.log1p(rows.z[i]), 1 + rows.z[i], point, slopes)
        x = point[3] * chi**2
        if not (squared > 0 and x > -(math.pi**2)):
            return False
        angle = math.sqrt(abs(x)) + 1e-100
        sinc = (math.sinh(angle) if x > 0 else math.sin(angle)) / angle
        cosine = math.cosh(angle) if x > 0 else math.cos(angle)
        kind = rows.kinds[i]
        of_distance = 1.0 if kind <= DM else 2 / 3 if kind == DV else 0.0
        of_rate = -1.0 if kind == DH else -1 / 3 if kind == DV else 1.0 if kind == RATE else 0.0
        out[i, 4] = of_distance * math.log(chi * sinc) + of_rate * 0.5 * math.log(squared)
        for j in range(4):
            out[i, j] = of_distance * cosine / sinc * radial[j] / chi + of_rate * 0.5 * slopes[j] / squared
        out[i, 3] += of_distance * chi**2 * ((cosine / sinc - 1) / (2 * x) if abs(x) > 1e-2 else 1 / 6 - x / 90)
    return True


@bare
def _eliminate(system):
    """Solve system[m, m + 1] in place, into its last column. Returns the determinant's size."""
    size, determinant = len(system), 1.0
    for i in range(size):
        pivot = i
        for k in range(i + 1, size):
            pivot = k if abs(system[k, i]) > abs(system[pivot, i]) else pivot
        for j in range(size + 1):
            system[i, j], system[pivot, j] = system[pivot, j], system[i, j]
        lead = system[i, i]
        determinant *= abs(lead)
        for j in range(size + 1):
            system[i, j] /= lead
        for k in range(size):
            factor = system[k, i] if k != i else 0.0
            for j in range(size + 1):
                system[k, j] -= factor * system[i, j]
    return determinant


@bare
def _linearise(out, stiff, wanted, chart, system):
    for a in range(len(chart)):
        for b in range(len(chart) + 1):
            system[a, b] = 0
        for i in range(len(out)):
            system[a, -1] -= stiff[a, i] * out[i, 4]
            for b in range(len(chart)):
                system[a, b] += stiff[a, i] * out[i, chart[b]]
        system[a, -1] += wanted[a]


@jit
def _roots(starts, wanted, choices, charts, stiff, rows, widths):
    """The roots of stiff · prediction = wanted[draw], as rows of draw, summed Jacobians, point and prediction."""
    size, found = charts.shape[1], 0
    table = np.empty((len(starts) * starts.shape[1], 6 + len(rows.z)))
    out, work, system = np.empty((len(rows.z), 5)), np.empty((2, 5)), np.empty((size, size + 1))
    step = np.zeros(size)
    for draw in range(len(starts)):
        chart, first = charts[choices[draw]], found
        for start in range(starts.shape[1]):
            point, settled, blocked = starts[draw, 0].copy(), False, 0
            for j in chart:
                point[j] = starts[draw, start, j]
            for turn in range(30):
                if not predict(point, rows, out, work):
                    if turn == 0:
                        break
                    for b in range(size):
                        step[b] /= 2
                        point[chart[b]] -= step[b]
                    continue
                _linearise(out, stiff, wanted[draw], chart, system)
                misfit = longest = 0.0
                for b in range(size):
                    misfit = max(misfit, abs(system[b, -1]))
                if misfit < 1e-3:
                    settled = True
                    break
                _eliminate(system)
                for b in range(size):
                    longest = max(longest, abs(system[b, -1]) / (BOX[1, chart[b]] - BOX[0, chart[b]]))
                for b in range(size):
                    j = chart[b]
                    moved = point[j] + system[b, -1] * min(1, 0.25 / longest)
                    blocked += (moved < BOX[0, j]) + (moved > BOX[1, j])
                    step[b] = min(max(moved, BOX[0, j]), BOX[1, j]) - point[j]
                    point[j] += step[b]
                if blocked > 5:
                    break
            for k in range(first, found):
                if np.abs(table[k, 2:6] - point).max() < 1e-3:
                    settled = False
            if settled:
                jacobians = 0.0
                for other in charts:
                    _linearise(out, stiff, wanted[draw], other, system)
                    jacobians += _eliminate(system) * np.prod(widths[other])
                table[found, 0], table[found, 1] = draw, jacobians
                for j, value in enumerate(np.append(point, out[:, 4])):
                    table[found, 2 + j] = value
                found += 1
    return table[:found]


def _evaluate(point, rows):
    out = np.empty((len(rows.z), 5))
    return out if predict(point, rows, out, np.empty((2, 5))) else None


def _expands(points, z_max):
    """Whether H² stays positive between the Gauss points too."""
    z = np.linspace(0, z_max, 60)
    matter, w0, wa, curvature = points.T[:, :, None]
    dark = (1 - matter - curvature) * (1 + z) ** (3 * (1 + w0 + wa)) * np.exp(-3 * wa * z / (1 + z))
    return (matter * (1 + z) ** 3 + curvature * (1 + z) ** 2 + dark > 0).all(axis=1)


def _weighed_roots(case, box, count, rng, known=None):
    """points[n, NAMES] and their ln weights, from `count` draws in which those not solved for lie in the `box`.

    Newton's method starts from random points, and from those of the `known` roots that lie near the draw.
    """
    slopes = case.whitening @ _evaluate(case.truth, case.rows)[:, case.free] * np.diff(BOX, axis=0)[0, case.free]
    directions, strengths, _ = np.linalg.svd(slopes, full_matrices=False)
    # Combinations that are fixed so loosely that a tenth of all points fit them are left to the weights.
    loose = np.count_nonzero(np.cumprod(np.maximum(strengths[::-1] / 2.5, 1)) < 10)
    stiff = directions[:, : len(strengths) - loose].T @ case.whitening
    charts = np.array(list(itertools.combinations(case.free, len(stiff))), dtype=np.int64)
    tries = 1 if not len(stiff) else 16 if known is None else 6
    starts = np.tile(case.truth, (count, tries, 1))
    starts[..., case.free] = rng.uniform(*box[:, case.free], (count, tries, len(case.free)))
    noise, choices = rng.standard_normal((count, len(stiff))), rng.integers(len(charts), size=count)
    if known is not None and len(stiff):
        drawn = np.ones((count, 4))
        np.put_along_axis(drawn, charts[choices], 0, axis=1)
        for k in range(2, tries):
            some = known[rng.integers(len(known), size=(count, 2**k))]
            distances = (((some - starts[:, :1]) / (BOX[1] - BOX[0])) ** 2 * drawn[:, None]).sum(axis=2)
            starts[:, k] = some[range(count), distances.argmin(axis=1)]
    table = _roots(
        starts, stiff @ case.log_values + WIDENING * noise, choices, charts, stiff, case.rows, box[1] - box[0]
    )
    table = table[((box[0] <= table[:, 2:6]) & (table[:, 2:6] <= box[1]))[:, case.free].all(axis=1)]
    table = table[_expands(table[:, 2:6], case.rows.z[-1])]
    if "constraint" not in case.options:
        table = table[table[:, 3] + table[:, 4] < 0]
    log_weights = _log_likelihood(case, table[:, 6:]) - np.log(table[:, 1])
    return table[:, 2:6], log_weights + 0.5 * (noise[table[:, 0].astype(int)] ** 2).sum(axis=1)


def _log_likelihood(case, log_predictions):
    """With the offset or the scale integrated out, under its flat prior."""
    if isinstance(case.data, fc.Supernovae):
        return -0.5 * (((case.log_values - log_predictions) @ case.whitening.T) ** 2).sum(axis=1)
    whitening = np.linalg.inv(np.linalg.cholesky(case.data.covariance))
    models = case.data.observed * np.exp(log_predictions - case.log_values) @ whitening.T
    data, squares = whitening @ case.data.observed, (models**2).sum(axis=1)
    factor = models @ data / squares  # It is H0, or 1 / h_rd.
    log_likelihood = -0.5 * (((data - factor[:, None] * models) ** 2).sum(axis=1) + np.log(squares))
    if isinstance(case.data, fc.BAO):
        low, high, log_likelihood = 1 / 1000, 1 / 10, log_likelihood - 2 * np.log(factor)
    else:
        low, high = 20, 200
    with np.errstate(divide="ignore"):
        return log_likelihood + np.log(ndtr((high - factor) * squares**0.5) - ndtr((low - factor) * squares**0.5))


def reference(case, rng, size=4000):
    """Weighted points[n, free] that are worth `size` independent ones, unless that takes 15 times as many draws."""
    points, log_weights = _weighed_roots(case, BOX, 1500, rng)
    box, known = BOX, points if len(points) else None
    if len(points) > 20:  # A short ridge is drawn within a generous box about those first roots.
        points = points[log_weights > log_weights.max() - 20]
        margin = np.ptp(points, axis=0)
        box = np.clip([points.min(axis=0) - margin, points.max(axis=0) + margin], *BOX)
    parts = []
    while True:
        parts.append(_weighed_roots(case, box, 2000, rng, known))
        points, log_weights = map(np.concatenate, zip(*parts, strict=True))
        weights = np.exp(log_weights - log_weights.max(initial=-np.inf))
        if weights.sum() ** 2 > size * (weights**2).sum() or 2000 * len(parts) >= 15 * size:
            return points[:, case.free], weights / weights.sum()


def missed(samples, points, weights, slices=100):
    """The most of the reference, over the parameters, that the samples miss; and the largest gap between their CDFs.

    Each parameter is cut into slices of equal reference mass. One that has under half its due counts by what it lacks.
    """
    lacks, gaps = [], []
    for ours, theirs in zip(samples.T, points.T, strict=True):
        order = np.argsort(theirs)
        cuts = np.interp(np.arange(1, slices) / slices, np.cumsum(weights[order]), theirs[order])
        lack = 1 / slices - np.bincount(np.searchsorted(cuts, ours), minlength=slices) / len(ours)
        lacks.append(lack[lack > 0.5 / slices].sum())
        gaps.append(np.abs(np.cumsum(lack)).max())
    return max(lacks), max(gaps)


def make_case(seed):
    """A few rows of a published probe, simulated about a random model with errors 10 to 1000 times smaller."""
    rng = np.random.default_rng(seed)
    whole = (fc.datasets.desi_dr2, fc.datasets.union3, fc.datasets.chronometers)[seed % 3]()
    models = [
        ("w0wacdm", False),
        ("wcdm", True),
        ("w0wacdm", True),
        ("w0wacdm", False),
        ("wcdm", False),
        ("lcdm", True),
    ]
    model, curved = models[rng.integers(len(models))]
    free = np.flatnonzero([True, model != "lcdm", model == "w0wacdm", curved])
    # One row goes to the scale. The rest mostly fix one or two combinations fewer than there are parameters.
    count = len(free) + 1 + (rng.choice([-2, -2, -1, -1, -1, 0, 1]) if len(free) > 2 else -1)
    by_z = np.argsort(whole.z, kind="stable")
    neighbours = count > len(free) or rng.random() < 0.5  # Many rows leave a ridge only if they are close.
    picks = (
        rng.integers(len(whole) - count + 1) + np.arange(count) if neighbours else rng.permutation(len(whole))[:count]
    )
    part, shrink = whole[by_z[np.sort(picks)]], 10 ** rng.uniform(1, 3)
    truth = np.array([0.3, -1, 0, 0])
    truth[free] += rng.uniform(-1, 1, len(free)) * np.array([0.08, 0.25, 0.5, 0.1])[free]
    return case_of(part, part.covariance / shrink**2, model, curved, truth, rng)._replace(
        title=f"{seed}: {count} rows of {whole.label}, errors / {shrink:.0f}, {'curved' if curved else 'flat'} {model}"
    )


def case_of(part, covariance, model, curved, truth, rng):
    """The rows of `part`, which are in order of z, drawn anew about the `truth`."""
    z, noise = part.z, np.linalg.cholesky(covariance) @ rng.standard_normal(len(part))
    if isinstance(part, fc.BAO):
        kinds = np.array([{"DM": DM, "DH": DH, "DV": DV}[each] for each in part.quantity])
    else:
        kinds = np.full(len(z), MAGNITUDE if isinstance(part, fc.Supernovae) else RATE)
    edges = np.unique([*np.log1p(z), *np.arange(0, np.log1p(z[-1]), 0.45)])
    x, w = np.polynomial.legendre.leggauss(4)
    halves = np.diff(edges)[:, None] / 2
    t = (edges[:-1, None] + halves * (1 + x)).ravel()
    rows = Rows(z.copy(), kinds, t, np.exp(t), (halves * w).ravel(), np.searchsorted(t, np.log1p(z)))
    true = np.exp(_evaluate(truth, rows)[:, 4])

    if isinstance(part, fc.Supernovae):
        data = fc.Supernovae(z, 5 * np.log10((1 + z) * true) + 43 + noise, covariance, simulated=True)
        log_values, slopes = np.log(true) + noise * math.log(10) / 5, np.full(len(z), math.log(10) / 5)
    elif isinstance(part, fc.BAO):
        unit = C / 100 * np.where(kinds == DV, np.cbrt(z), 1)
        data = fc.BAO(z, part.quantity, unit * true / 101 + noise, covariance, simulated=True)
        log_values, slopes = np.log(data.value / unit), 1 / data.value
    else:
        data = fc.Chronometers(z, 68 * true + noise, covariance, simulated=True)
        log_values, slopes = np.log(data.H), 1 / data.H
    # Errors this small are nearly Gaussian in the logarithm too, which is all that the draws need.
    whitening = np.linalg.inv(np.linalg.cholesky(covariance * np.outer(slopes, slopes)))
    common = whitening.sum(axis=1)
    across = np.linalg.svd(common[:, None])[0][:, 1:]
    free = np.flatnonzero([True, model != "lcdm", model == "w0wacdm", curved])
    options = {"model": model, "curved": curved, "constraint": False}
    return Case("", data, options, free, truth, rows, log_values, across.T @ whitening)


def constrained(case):
    """The same fit of w0–wa with that model's own constraint, w0 + wa < 0."""
    return case._replace(options={name: case.options[name] for name in ("model", "curved")})


def check(case, seed=1):
    """The fit, the share of the reference that it misses, their CDFs' largest gap, and the reference's worth."""
    fit = fc.fit_cosmology(case.data, seed=seed, **case.options)
    samples = np.column_stack([fit.column(NAMES[k]) for k in case.free])
    points, weights = reference(case, np.random.default_rng(seed))
    if missed(samples, points, weights)[0] > 0.007:  # The reference's own noise can do that; a larger one decides.
        points, weights = reference(case, np.random.default_rng(seed + 1), 25_000)
    return fit, *missed(samples, points, weights), 1 / np.sum(weights**2)
