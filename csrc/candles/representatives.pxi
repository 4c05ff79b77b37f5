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
    CHUNK = 32768  # Candles taken at a time, which bounds the memory and the wait after Ctrl-C.


cdef inline double variance(double y_variance, double x_variance, double gamma2, double delta2) noexcept nogil:
    return y_variance + gamma2 * x_variance + delta2


cdef struct Box:
    # Each has its lowest, middle and highest value.
    double gamma2[3]
    double delta2[3]


cdef Box box_over(double gamma_low, double gamma_high, double delta_low, double delta_high) noexcept nogil:
    cdef Box box
    box.gamma2[0] = 0 if gamma_low < 0 < gamma_high else min(gamma_low * gamma_low, gamma_high * gamma_high)
    box.gamma2[2] = max(gamma_low * gamma_low, gamma_high * gamma_high)
    box.gamma2[1] = (box.gamma2[0] + box.gamma2[2]) / 2
    box.delta2[0] = delta_low * delta_low
    box.delta2[1] = delta_low * delta_high
    box.delta2[2] = delta_high * delta_high
    return box


cdef struct Representatives:
    # Their σ_y² and σ_x², the (γ², δ²) at which they were picked, and the LU factors of f there.
    Py_ssize_t rank
    double *y_variance
    double *x_variance
    double *gamma2
    double *delta2
    double *factors
    # Over all the candles, Σ ln s² = constant + Σ_r counts_r ln s²_r.
    double *counts
    double constant


cdef struct Points:
    Py_ssize_t size
    double *first
    double *second


def weighted_sums(columns, y_variance, x_variance, draws, gammas, deltas, double budget):
    """The fields of some `WeightedSums` over these ranges of γ and δ, or None if those are too wide for the budget."""
    cdef Measured candles = measured(columns, y_variance, x_variance, draws.first, draws.stencil)
    cdef Box box = box_over(gammas[0], gammas[1], deltas[0], deltas[1])
    cdef Py_ssize_t nodes = draws.blocks.shape[1]
    cdef Room room = Room(), scratch = Room()
    cdef Representatives few
    cdef Sums sums
    with nogil:
        is_reached = represent(&few, &sums, &candles, nodes, &box, budget, room, scratch)
    if not is_reached:
        return None
    return (
        np.array([box.gamma2, box.delta2]),
        np.array([array_of(few.y_variance, few.rank), array_of(few.x_variance, few.rank)]),
        array_of(few.counts, few.rank),
        few.constant,
        *arrays_of(&sums, nodes),
    )


cdef int represent(
    Representatives *few,
    Sums *sums,
    const Measured *candles,
    Py_ssize_t nodes,
    const Box *box,
    double budget,
    Room room,
    Room scratch,
) except -1 nogil:
    """Pick representatives, and add up the sums with each one's weights. The scratch is left cleared.

    Returns whether the relative errors of the weights, summed over the candles, are within the budget over the box.
    """
    cdef bint is_reached = choose(few, candles, box, budget, room, scratch)
    scratch.clear()
    if not is_reached:
        return False
    cdef Py_ssize_t size, start = 0
    start_sums(sums, few.rank, candles.count, nodes, room)
    cdef double *weights = scratch.take(min(<Py_ssize_t> CHUNK, candles.size) * sums.wide)
    cdef double *shares = scratch.take(few.rank * BATCH)
    few.counts = room.zeros(few.rank)
    few.constant = 0
    while start < candles.size:
        if start:
            check_signals()
        size = min(<Py_ssize_t> CHUNK, candles.size - start)
        expand(few, candles.y_variance + start, candles.x_variance + start, size, box, shares, weights, sums.wide)
        add_candles(sums[0], candles[0], weights, start, start + size)
        start += size
    scratch.clear()
    return True


cdef int check_signals() except -1 with gil:
    return PyErr_CheckSignals()


cdef Py_ssize_t chebyshev_axis(double *points, double low, double high, double shift, double tolerance) noexcept nogil:
    """Chebyshev points in ln(x + shift), where the poles of f lie π off the axis; enough to resolve f to tolerance."""
    cdef double half = 0.5 * (log(high + shift) - log(low + shift))
    if not half > 1e-14:
        points[0] = high
        return 1
    cdef Py_ssize_t k, count = 2 + <Py_ssize_t> min(log(1 / tolerance) / asinh(M_PI / half), MAX_POINTS - 2.0)
    for k in range(count):
        points[k] = low + (low + shift) * expm1(half * (1 - cos(M_PI * k / (count - 1))))
    return count


cdef int all_pairs(
    Points *pairs, const double *first, Py_ssize_t down, const double *second, Py_ssize_t across, int start, Room room
) except -1 nogil:
    """So many at the `start` are left empty."""
    cdef Py_ssize_t k
    pairs.size = start + down * across
    pairs.first = room.take(pairs.size)
    pairs.second = room.take(pairs.size)
    for k in range(down * across):
        pairs.first[start + k] = first[k // across]
        pairs.second[start + k] = second[k % across]
    return 0


cdef (double, double) extent(const double *values, Py_ssize_t size) noexcept nogil:
    cdef double low = INFINITY, high = -INFINITY
    cdef Py_ssize_t i
    for i in range(size):
        low = min(low, values[i])
        high = max(high, values[i])
    return low, high


cdef int choose(
    Representatives *few, const Measured *candles, const Box *box, double budget, Room room, Room scratch
) except -1 nogil:
    """Returns whether they meet the budget."""
    cdef double y_low, y_high, x_low, x_high
    y_low, y_high = extent(candles.y_variance, candles.size)
    x_low, x_high = extent(candles.x_variance, candles.size)
    cdef double gamma2_low = box.gamma2[0], gamma2_high = box.gamma2[2], delta2_low = box.delta2[0]
    cdef double tolerance = budget / sqrt(candles.size)
    cdef double first[MAX_POINTS]
    cdef double second[MAX_POINTS]
    cdef Py_ssize_t down = 0, across = 0
    cdef Points points, candidates = Points(candles.size, <double *> candles.y_variance, <double *> candles.x_variance)
    if candles.size > MAX_CANDIDATES:
        tolerance = max(budget / candles.size, 1e-11)  # Below this lies rounding, whose errors do not add up.
        down = chebyshev_axis(first, y_low, y_high, delta2_low + gamma2_low * x_low, tolerance)
        across = chebyshev_axis(second, x_low, x_high, (y_low + delta2_low) / gamma2_high, tolerance)
        all_pairs(&candidates, first, down, second, across, 0, scratch)
    if max(down, across) == MAX_POINTS:
        return False
    down = chebyshev_axis(first, gamma2_low, gamma2_high, (y_low + delta2_low) / max(x_high, 1e-100), tolerance)
    across = chebyshev_axis(second, delta2_low, box.delta2[2], y_low + gamma2_low * x_low, tolerance)
    if max(down, across) == MAX_POINTS:
        return False

    # Point 0 is the middle, where f = 1. Eliminating it first keeps constants in the span, which ln s² needs.
    all_pairs(&points, first, down, second, across, 1, scratch)
    points.first[0] = box.gamma2[1]
    points.second[0] = box.delta2[1]
    cdef Crosses crosses
    crosses.height = points.size
    crosses.width = (candidates.size + LANES - 1) // LANES * LANES  # With zeros, so that each row starts a cache line.
    crosses.most = min(<Py_ssize_t> MAX_RANK, points.size, candidates.size)
    crosses.rest = scratch.take(crosses.height * crosses.width)
    crosses.lower = scratch.take(crosses.most * crosses.height)
    crosses.upper = scratch.take(crosses.most * crosses.width)
    fill_ratios(&points, &candidates, crosses.width, crosses.rest)
    cdef double least = extent(crosses.rest + (points.size - 1) * crosses.width, candidates.size)[0]
    eliminate(&crosses, tolerance * min(least, 1))

    cdef Py_ssize_t r, s, row, rank = crosses.rank
    few.rank = rank
    few.y_variance = room.take(rank)
    few.x_variance = room.take(rank)
    few.gamma2 = room.take(rank)
    few.delta2 = room.take(rank)
    few.factors = room.take(rank * rank)
    for r in range(rank):
        row = crosses.rows[r]
        few.y_variance[r] = candidates.first[crosses.columns[r]]
        few.x_variance[r] = candidates.second[crosses.columns[r]]
        few.gamma2[r] = points.first[row]
        few.delta2[r] = points.second[row]
        for s in range(r + 1):
            few.factors[r * rank + s] = crosses.lower[s * crosses.height + row]
        for s in range(r + 1, rank):
            few.factors[r * rank + s] = crosses.upper[r * crosses.width + crosses.columns[s]]
    return crosses.is_reached


cdef vector_void fill_ratios(
    const Points *points, const Points *candidates, Py_ssize_t width, double *ratios
) noexcept nogil:
    """ratios[point, candidate] = f. It is least at the last point."""
    cdef double gamma2_middle = points.first[0], delta2_middle = points.second[0]
    cdef const double *y_variance = candidates.first
    cdef const double *x_variance = candidates.second
    cdef double gamma2, delta2, middle
    cdef Py_ssize_t p, q, size = candidates.size
    for p in range(points.size):
        gamma2 = points.first[p]
        delta2 = points.second[p]
        for q in range(size):
            middle = variance(y_variance[q], x_variance[q], gamma2_middle, delta2_middle)
            ratios[p * width + q] = middle / variance(y_variance[q], x_variance[q], gamma2, delta2)
        fill(ratios + p * width + size, 0, width - size)


cdef struct Crosses:
    # What is left of a matrix, rest[row, column], and the `rank` crosses lower[r] ⊗ upper[r] that were taken from it.
    Py_ssize_t height, width, most, rank
    double *rest
    double *lower
    double *upper
    Py_ssize_t rows[MAX_RANK]
    Py_ssize_t columns[MAX_RANK]
    bint is_reached


cdef vector_void eliminate(Crosses *crosses, double tolerance) noexcept nogil:
    """Subtract crosses until no row of the rest has a norm above the tolerance."""
    cdef Py_ssize_t p, q, column, row = 0, rank = 0, width = crosses.width
    cdef double norm, pivot, largest = INFINITY
    cdef double *rest = crosses.rest
    cdef double *lower
    cdef double *upper
    while rank < crosses.most and largest > tolerance * tolerance:
        column = place_of_largest(rest + row * width, width)
        pivot = rest[row * width + column]
        crosses.rows[rank] = row
        crosses.columns[rank] = column
        lower = crosses.lower + rank * crosses.height
        upper = crosses.upper + rank * width
        for q in range(width):
            upper[q] = rest[row * width + q] / pivot
        largest = 0
        for p in range(crosses.height):
            lower[p] = rest[p * width + column]
            norm = norm_after_adding(rest + p * width, -lower[p], upper, width)
            if norm > largest:
                row, largest = p, norm
        rank += 1
    crosses.rank = rank
    crosses.is_reached = largest <= tolerance * tolerance


cdef inline Py_ssize_t place_of_largest(const double *row, Py_ssize_t size) noexcept nogil:
    """The first place of the largest magnitude. As integers those keep their order, and their maximum vectorises."""
    cdef int64_t largest = 0
    cdef Py_ssize_t i
    for i in range(size):
        largest = max(largest, <int64_t> bits_of(fabs(row[i])))
    i = 0
    while <int64_t> bits_of(fabs(row[i])) != largest:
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


cdef vector_void expand(
    Representatives *few,
    const double *y_variance,
    const double *x_variance,
    Py_ssize_t count,
    const Box *box,
    double *shares,
    double *weights,
    Py_ssize_t wide,
) noexcept nogil:
    """Fill W[candle, r] such that 1 / s²(candle) = Σ_r W / s²(representative r), and add to the counts and constant.

    Zeros make its rows so `wide`.
    """
    cdef Py_ssize_t i, r, size, start = 0, rank = few.rank
    cdef double own, total, gamma2 = box.gamma2[1], delta2 = box.delta2[1]
    cdef double middle[BATCH]
    while start < count:
        size = min(<Py_ssize_t> BATCH, count - start)
        for i in range(size):
            middle[i] = variance(y_variance[start + i], x_variance[start + i], gamma2, delta2)
        few.constant += log_product(middle, size)
        solve_shares(few, y_variance + start, x_variance + start, middle, size, shares)
        for i in range(size):
            middle[i] = 1 / middle[i]
        fill(weights + start * wide, 0, size * wide)
        for r in range(rank):
            own = variance(few.y_variance[r], few.x_variance[r], gamma2, delta2)
            for i in range(size):
                weights[(start + i) * wide + r] = shares[r * BATCH + i] * own * middle[i]
            total = sum_of(shares + r * BATCH, size)
            few.counts[r] += total
            few.constant -= total * log(own)
        start += size


cdef inline void solve_shares(
    const Representatives *few,
    const double *y_variance,
    const double *x_variance,
    const double *middle,
    Py_ssize_t size,
    double *shares,
) noexcept nogil:
    """shares[r, candle] = Λ_r, from f at the pivots, by forward and back substitution."""
    cdef Py_ssize_t i, r, s, rank = few.rank
    cdef double gamma2, delta2, scale
    cdef double *row
    for r in range(rank):
        gamma2 = few.gamma2[r]
        delta2 = few.delta2[r]
        scale = 1 / few.factors[r * rank + r]
        row = shares + r * BATCH
        for i in range(size):
            row[i] = middle[i] / variance(y_variance[i], x_variance[i], gamma2, delta2)
        for s in range(r):
            add_multiple(row, -few.factors[r * rank + s], shares + s * BATCH, size)
        for i in range(size):
            row[i] *= scale
    for r in range(rank - 1, -1, -1):
        for s in range(r + 1, rank):
            add_multiple(shares + r * BATCH, -few.factors[r * rank + s], shares + s * BATCH, size)
