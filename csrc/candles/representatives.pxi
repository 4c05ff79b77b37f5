# A few representative candles whose weights span those of all the others, over a box in (γ², δ²).
#
# The variance is s² = σ_y² + γ² σ_x² + δ². With s₀² its value at the middle of the box, the ratio f = s₀² / s² is
# interpolated as f(candle) = Σ_r Λ_r(candle) f(representative r), by Gaussian elimination with complete pivoting on
# points (γ², δ²) by candles (σ_y², σ_x²). docs/methods/candles.md has the derivation.

cdef enum:
    MAX_RANK = 256
    MAX_POINTS = 56
    MAX_CANDIDATES = 4096  # Up to this many candles are candidates themselves. More are covered by a grid.
    BATCH = 256


cdef inline double variance(double y_variance, double x_variance, double gamma2, double delta2) noexcept nogil:
    return y_variance + gamma2 * x_variance + delta2


cdef chebyshev_axis(double low, double high, double shift, double tolerance):
    """Chebyshev points in ln(x + shift), where the poles of f lie π off the axis; enough to resolve f to tolerance."""
    cdef double half = 0.5 * (log(high + shift) - log(low + shift))
    if not half > 1e-14:
        return np.full(1, high)
    cdef Py_ssize_t k, count = 2 + <Py_ssize_t> min(log(1 / tolerance) / asinh(M_PI / half), MAX_POINTS - 2.0)
    cdef double[::1] points = np.empty(count)
    for k in range(count):
        points[k] = low + (low + shift) * expm1(half * (1 - cos(M_PI * k / (count - 1))))
    return points.base


cdef all_pairs(const double[::1] first, const double[::1] second, Py_ssize_t start):
    """[2, pair], after `start` columns that are left empty."""
    cdef double[:, ::1] pairs = np.empty((2, start + first.shape[0] * second.shape[0]))
    cdef Py_ssize_t k
    for k in range(pairs.shape[1] - start):
        pairs[0, start + k] = first[k // second.shape[0]]
        pairs[1, start + k] = second[k % second.shape[0]]
    return pairs.base


cdef (double, double) extent(const double[::1] values) noexcept nogil:
    cdef double low = INFINITY, high = -INFINITY
    cdef Py_ssize_t i
    for i in range(values.shape[0]):
        low = min(low, values[i])
        high = max(high, values[i])
    return low, high


def choose(const double[::1] y_variance, const double[::1] x_variance, const double[:, ::1] box, double budget):
    """Pick representatives for box[(γ², δ²), (low, middle, high)].

    Returns their (σ_y², σ_x²), the (γ², δ²) at which they were picked, the LU factors of f there, and whether the
    relative errors of the weights, summed over the candles, are within the budget over the whole box.
    """
    cdef double y_low, y_high, x_low, x_high
    y_low, y_high = extent(y_variance)
    x_low, x_high = extent(x_variance)
    cdef double gamma2_low = box[0, 0], gamma2_high = box[0, 2], delta2_low = box[1, 0]
    cdef double tolerance = budget / sqrt(y_variance.shape[0])
    cdef const double[:, ::1] pairs
    axes = []
    if y_variance.shape[0] > MAX_CANDIDATES:
        tolerance = max(budget / y_variance.shape[0], 1e-11)  # Below this lies rounding, whose errors do not add up.
        axes.append(chebyshev_axis(y_low, y_high, delta2_low + gamma2_low * x_low, tolerance))
        axes.append(chebyshev_axis(x_low, x_high, (y_low + delta2_low) / gamma2_high, tolerance))
        pairs = all_pairs(axes[0], axes[1], 0)
        y_variance, x_variance = pairs[0], pairs[1]
    gamma2_axis = chebyshev_axis(gamma2_low, gamma2_high, (y_low + delta2_low) / max(x_high, 1e-100), tolerance)
    delta2_axis = chebyshev_axis(delta2_low, box[1, 2], y_low + gamma2_low * x_low, tolerance)
    resolved = max(map(len, [*axes, gamma2_axis, delta2_axis])) < MAX_POINTS

    # Point 0 is the middle, where f = 1. Eliminating it first keeps constants in the span, which ln s² needs.
    cdef double[:, ::1] points = all_pairs(gamma2_axis, delta2_axis, 1)
    points[0, 0], points[1, 0] = box[0, 1], box[1, 1]
    cdef Py_ssize_t height = points.shape[1], width = y_variance.shape[0]
    cdef Py_ssize_t r, s, most = min(<Py_ssize_t> MAX_RANK, height, width)
    cdef Py_ssize_t padded = (width + LANES - 1) // LANES * LANES  # With zeros, so that each row starts a cache line.
    cdef double[:, ::1] rest = aligned((height, padded)), upper = aligned((most, padded))
    cdef double[:, ::1] lower = np.empty((most, height))
    cdef Py_ssize_t[::1] rows = np.empty(most, np.intp), columns = np.empty(most, np.intp)
    cdef bint reached
    cdef int rank
    with nogil:
        tolerance *= fill_ratios(points, &y_variance[0], &x_variance[0], width, rest)
        rank = eliminate(rest, tolerance, rows, columns, lower, upper, &reached)
    cdef double[:, ::1] chosen = np.empty((2, rank)), pivots = np.empty((2, rank)), factors = np.empty((rank, rank))
    for r in range(rank):
        chosen[0, r], chosen[1, r] = y_variance[columns[r]], x_variance[columns[r]]
        pivots[0, r], pivots[1, r] = points[0, rows[r]], points[1, rows[r]]
        for s in range(rank):
            factors[r, s] = lower[s, rows[r]] if s <= r else upper[r, columns[s]]
    return chosen.base, pivots.base, factors.base, resolved and reached


cdef vector_double fill_ratios(
    double[:, ::1] points, const double *y_variance, const double *x_variance, Py_ssize_t width, double[:, ::1] ratios
) noexcept nogil:
    """ratios[point, candidate] = f. Returns the least f, which is at the last point."""
    cdef double gamma2_middle = points[0, 0], delta2_middle = points[1, 0]
    cdef double gamma2, delta2, middle, least = 1
    cdef Py_ssize_t p, q
    for p in range(ratios.shape[0]):
        gamma2, delta2 = points[0, p], points[1, p]
        for q in range(width):
            middle = variance(y_variance[q], x_variance[q], gamma2_middle, delta2_middle)
            ratios[p, q] = middle / variance(y_variance[q], x_variance[q], gamma2, delta2)
        fill(&ratios[p, 0] + width, 0, ratios.shape[1] - width)
    for q in range(width):
        least = min(least, ratios[ratios.shape[0] - 1, q])
    return least


cdef vector_int eliminate(
    double[:, ::1] rest,
    double tolerance,
    Py_ssize_t[::1] rows,
    Py_ssize_t[::1] columns,
    double[:, ::1] lower,
    double[:, ::1] upper,
    bint *reached,
) noexcept nogil:
    """Subtract crosses lower[r] ⊗ upper[r] until no row of `rest` has a norm above the tolerance. Returns how many."""
    cdef Py_ssize_t p, q, column, row = 0, width = rest.shape[1]
    cdef double norm, pivot, largest = INFINITY
    cdef int rank = 0
    while rank < rows.shape[0] and largest > tolerance * tolerance:
        column = place_of_largest(&rest[row, 0], width)
        pivot = rest[row, column]
        rows[rank], columns[rank] = row, column
        for q in range(width):
            upper[rank, q] = rest[row, q] / pivot
        largest = 0
        for p in range(rest.shape[0]):
            lower[rank, p] = rest[p, column]
            norm = norm_after_adding(&rest[p, 0], -lower[rank, p], &upper[rank, 0], width)
            if norm > largest:
                row, largest = p, norm
        rank += 1
    reached[0] = largest <= tolerance * tolerance
    return rank


cdef inline Py_ssize_t place_of_largest(const double *row, Py_ssize_t size) noexcept nogil:
    """The first place of the largest magnitude. As integers those keep their order, and their maximum vectorises."""
    cdef int64_t largest = 0
    cdef Py_ssize_t i
    for i in range(size):
        largest = max(largest, <int64_t> to_bits(fabs(row[i])))
    i = 0
    while <int64_t> to_bits(fabs(row[i])) != largest:
        i += 1
    return i


cdef inline double norm_after_adding(double *row, double multiple, const double *other, Py_ssize_t size) noexcept nogil:
    """Add to a row of whole LANES, and return its new Σ row². One pass does both, since the rows outgrow the cache."""
    cdef double partial[LANES]
    cdef double values[LANES]
    cdef Py_ssize_t group, i
    fill(partial, 0, LANES)
    for group in range(size // LANES):
        for i in range(LANES):
            values[i] = row[group * LANES + i] + multiple * other[group * LANES + i]
        for i in range(LANES):
            row[group * LANES + i] = values[i]
            partial[i] += values[i] * values[i]
    return sum_of(partial, LANES)


def expand(
    const double[::1] y_variance,
    const double[::1] x_variance,
    const double[:, ::1] box,
    const double[:, ::1] chosen,
    const double[:, ::1] pivots,
    const double[:, ::1] factors,
    double[::1] counts,
):
    """Weights W[candle, r] such that 1 / s²(candle) = Σ_r W / s²(representative r).

    Adds Σ Λ_r to `counts`, and returns beside W the constant that makes Σ ln s² = constant + Σ_r counts_r ln s²_r.
    """
    cdef Py_ssize_t i, r, size, start = 0, rank = factors.shape[0]
    cdef double[:, ::1] weights = np.empty((y_variance.shape[0], rank))
    cdef double[:, ::1] shares = np.empty((rank, BATCH))
    cdef double[::1] middle = np.empty(y_variance.shape[0])
    cdef double own, total, constant = 0
    cdef double inverse[BATCH]
    with nogil:
        for i in range(y_variance.shape[0]):
            middle[i] = variance(y_variance[i], x_variance[i], box[0, 1], box[1, 1])
        while start < y_variance.shape[0]:
            size = min(<Py_ssize_t> BATCH, y_variance.shape[0] - start)
            solve_shares(&y_variance[start], &x_variance[start], &middle[start], size, pivots, factors, shares)
            for i in range(size):
                inverse[i] = 1 / middle[start + i]
            for r in range(rank):
                own = variance(chosen[0, r], chosen[1, r], box[0, 1], box[1, 1])
                for i in range(size):
                    weights[start + i, r] = shares[r, i] * own * inverse[i]
                total = sum_of(&shares[r, 0], size)
                counts[r] += total
                constant -= total * log(own)
            start += size
        constant += log_product(&middle[0], middle.shape[0])
    return weights.base, constant


cdef vector_void solve_shares(
    const double *y_variance,
    const double *x_variance,
    const double *middle,
    Py_ssize_t size,
    const double[:, ::1] pivots,
    const double[:, ::1] factors,
    double[:, ::1] shares,
) noexcept nogil:
    """shares[r, candle] = Λ_r, from f at the pivots, by forward and back substitution."""
    cdef Py_ssize_t i, r, s, rank = factors.shape[0]
    cdef double gamma2, delta2, scale
    for r in range(rank):
        gamma2, delta2, scale = pivots[0, r], pivots[1, r], 1 / factors[r, r]
        for i in range(size):
            shares[r, i] = middle[i] / variance(y_variance[i], x_variance[i], gamma2, delta2)
        for s in range(r):
            add_multiple(&shares[r, 0], -factors[r, s], &shares[s, 0], size)
        for i in range(size):
            shares[r, i] *= scale
    for r in range(rank - 1, -1, -1):
        for s in range(r + 1, rank):
            add_multiple(&shares[r, 0], -factors[r, s], &shares[s, 0], size)
