# The posteriors of the draws on the lattice, a tile at a time.

# Far tails are levelled off, or the cubics that interpolate ln p would ring.
cdef double FLOOR = -60


cdef struct Work:
    # The arrays of one tile. Each is a row of tiles.
    # The draws' E[node], their table[column, r], its mix for one γ, and the right-hand side for Δβ at one node.
    double *curves
    double *table
    double *direct
    double *pulled
    # At each node: p relative to the draw's highest, its logarithm, and the conditional mean Δβ[term].
    double *p
    double *log_p
    double *betas
    # The sums of p over the other axis, and ⟨x xᵀ⟩ for x = (1, Δγ, Δδ, Δβ...) before it is scaled.
    double *gamma_marginal
    double *delta_marginal
    double *moments
    double *cumulative


cdef int start_work(Work *work, Lattice lattice, Room room) except -1 nogil:
    cdef Py_ssize_t size = lattice.terms + 3
    work.curves = room.take(TILE * (lattice.draws.nodes + 3))
    work.table = room.take(TILE * size * lattice.rank)
    work.direct = room.take(TILE * lattice.rank)
    work.pulled = room.take(TILE * lattice.terms)
    work.p = room.take(TILE * lattice.nodes)
    work.log_p = room.take(TILE * lattice.nodes)
    work.betas = room.take(TILE * lattice.terms * lattice.nodes)
    work.gamma_marginal = room.take(TILE * lattice.gamma_axis.size)
    work.delta_marginal = room.take(TILE * lattice.delta_axis.size)
    work.moments = room.take(TILE * size * size)
    work.cumulative = room.take(TILE * (lattice.nodes + MARKS))
    return 0


cdef vector_void integrate_tile(
    Lattice lattice, Work *work, Py_ssize_t block, Py_ssize_t first, Py_ssize_t draws
) noexcept nogil:
    """From the work's table, to the evidences of so many `draws` from `first` on, and to their block's results."""
    cdef Py_ssize_t c, d, m, size = lattice.terms + 3
    cdef double top[TILE]
    cdef double scale[TILE]
    cdef double *totals = lattice.block_moments + block * size * size
    cdef bint mirrored = lattice.deltas[0] < 0
    if lattice.terms == 1:  # The usual case, compiled without its loops over terms.
        fill_log_p(lattice, work, 1, top)
    else:
        fill_log_p(lattice, work, lattice.terms, top)
    fill_moments(lattice, work, top)
    for m in range(TILE):
        scale[m] = 1 / work.moments[m]
    for m in range(draws):
        lattice.evidences[first + m] = top[m] + log(work.moments[m]) + lattice.log_constant
    judge(work.gamma_marginal, scale, lattice.gamma_axis.size, False, lattice.block_verdicts + 8 * block)
    judge(work.delta_marginal, scale, lattice.delta_axis.size, mirrored, lattice.block_verdicts + 8 * block + 4)
    for c in range(size):
        for d in range(c + 1):
            totals[c * size + d] += dot(work.moments + (c * size + d) * TILE, scale, draws)


cdef inline void fill_log_p(Lattice lattice, Work *work, Py_ssize_t terms, double *top) noexcept nogil:
    """ln p and Δβ, and each draw's highest ln p."""
    cdef Py_ssize_t node, i, p, m, rank = lattice.rank, across = lattice.delta_axis.size, nodes = lattice.nodes
    cdef double lever, slope, common, pull
    cdef double log_p[TILE]
    cdef double sums[TILE]
    cdef const double *weights
    cdef double *direct = work.direct
    cdef double *pulled = work.pulled
    cdef double *kept
    # Σ w e times the residual at the first fit, the covariate and each term; and last Σ w e².
    cdef const double *by_residual = work.table
    cdef const double *by_covariate = by_residual + rank * TILE
    cdef const double *by_terms = by_covariate + rank * TILE
    cdef const double *squares = by_terms + terms * rank * TILE
    fill(top, -INFINITY, TILE)
    for i in range(lattice.gamma_axis.size):
        lever = lattice.y_power - lattice.gammas[i] * lattice.x_power
        slope = lattice.gammas[i] - lattice.origin[0]
        for m in range(rank * TILE):
            direct[m] = -lever * (by_residual[m] - slope * by_covariate[m] + 0.5 * lever * squares[m])
        for node in range(i * across, (i + 1) * across):
            weights = lattice.weights + node * rank
            for p in range(terms):
                pull = lattice.pulls[node * terms + p]
                combine(sums, weights, by_terms + p * rank * TILE, rank)
                for m in range(TILE):
                    pulled[p * TILE + m] = pull + lever * sums[m]
            combine(log_p, weights, direct, rank)
            for p in range(terms):
                combine(sums, lattice.covariances + (node * terms + p) * terms, pulled, terms)
                for m in range(TILE):
                    log_p[m] += 0.5 * sums[m] * pulled[p * TILE + m]
                kept = work.betas + (p * nodes + node) * TILE
                for m in range(TILE):
                    kept[m] = sums[m]
            common = lattice.common[node]
            kept = work.log_p + node * TILE
            for m in range(TILE):
                kept[m] = log_p[m] + common
                top[m] = max(top[m], log_p[m] + common)


cdef inline void fill_moments(Lattice lattice, Work *work, const double *top) noexcept nogil:
    """Fill p, its marginals and the lower triangle of the moments. Nodes at δ < 0 mirror those above, and have no mass.

    A row of the lattice has one γ, and is finished while it is in the cache.
    """
    cdef Py_ssize_t i, j, c, d, m, start, across = lattice.delta_axis.size, size = lattice.terms + 3
    cdef Py_ssize_t lowest = 2 if lattice.deltas[0] < 0 else 0
    cdef double gamma, delta, spread, floor = FLOOR
    cdef double total[TILE]
    cdef double by_delta[TILE]
    cdef double *moments = work.moments
    cdef double *log_p
    cdef double *p
    cdef const double *beta
    cdef const double *other
    fill(moments, 0, size * size * TILE)
    fill(work.delta_marginal, 0, across * TILE)
    for i in range(lattice.gamma_axis.size):
        gamma = lattice.gammas[i] - lattice.origin[0]
        start = i * across * TILE
        log_p, p = work.log_p + start, work.p + start
        for j in range(across):
            for m in range(TILE):
                log_p[j * TILE + m] = max(log_p[j * TILE + m] - top[m], floor)
        for m in range(across * TILE):
            p[m] = exp_of_moderate(log_p[m])
        add_multiple(work.delta_marginal + lowest * TILE, 1, p + lowest * TILE, (across - lowest) * TILE)

        for m in range(TILE):
            total[m] = by_delta[m] = 0
        for j in range(lowest, across):
            delta = lattice.deltas[j] - lattice.delta
            for m in range(TILE):
                total[m] += p[j * TILE + m]
                by_delta[m] += delta * p[j * TILE + m]
        for m in range(TILE):
            work.gamma_marginal[i * TILE + m] = total[m]
        add_multiple(moments, 1, total, TILE)
        add_multiple(moments + size * TILE, gamma, total, TILE)
        add_multiple(moments + (size + 1) * TILE, gamma * gamma, total, TILE)
        add_multiple(moments + 2 * size * TILE, 1, by_delta, TILE)
        add_multiple(moments + (2 * size + 1) * TILE, gamma, by_delta, TILE)

        for c in range(lattice.terms):
            beta = work.betas + c * lattice.nodes * TILE + start
            for m in range(TILE):
                total[m] = by_delta[m] = 0
            for j in range(lowest, across):
                delta = lattice.deltas[j] - lattice.delta
                for m in range(TILE):
                    total[m] += p[j * TILE + m] * beta[j * TILE + m]
                    by_delta[m] += delta * (p[j * TILE + m] * beta[j * TILE + m])
            add_multiple(moments + (3 + c) * size * TILE, 1, total, TILE)
            add_multiple(moments + ((3 + c) * size + 1) * TILE, gamma, total, TILE)
            add_multiple(moments + ((3 + c) * size + 2) * TILE, 1, by_delta, TILE)
            for d in range(c + 1):
                other = work.betas + d * lattice.nodes * TILE + start
                for m in range(TILE):
                    total[m] = 0
                for j in range(lowest, across):
                    spread = lattice.covariances[((i * across + j) * lattice.terms + c) * lattice.terms + d]
                    for m in range(TILE):
                        total[m] += p[j * TILE + m] * (beta[j * TILE + m] * other[j * TILE + m] + spread)
                add_multiple(moments + ((3 + c) * size + 3 + d) * TILE, 1, total, TILE)
    for j in range(lowest, across):
        delta = lattice.deltas[j] - lattice.delta
        add_multiple(moments + (2 * size + 2) * TILE, delta * delta, work.delta_marginal + j * TILE, TILE)


cdef inline void judge(
    const double *marginal, const double *scale, Py_ssize_t size, bint mirrored, double *worst
) noexcept nogil:
    """Raise `worst` to the draws' mass on the lowest and on the highest node of an axis, and to two measures of
    coarseness: how far its odd and even nodes disagree, and the spacing over its standard deviation.
    """
    cdef Py_ssize_t j, m
    cdef double mass, lowest
    cdef double alternating[TILE]
    cdef double mean[TILE]
    cdef double square[TILE]
    for m in range(TILE):
        alternating[m] = mean[m] = square[m] = 0
    for j in range(size):
        for m in range(TILE):
            mass = marginal[j * TILE + m] * scale[m]
            alternating[m] = mass - alternating[m]
            mean[m] += j * mass
            square[m] += j * j * mass
    for m in range(TILE):
        lowest = marginal[(2 if mirrored else 0) * TILE + m] * scale[m]
        worst[0] = max(worst[0], lowest)
        worst[1] = max(worst[1], marginal[(size - 1) * TILE + m] * scale[m])
        # Half of an even function gives its odd and even nodes unequal shares, by about half its first node's.
        worst[2] = max(worst[2], fabs(alternating[m]) - (0.5 * lowest if mirrored else 0))
        worst[3] = max(worst[3], 1 / sqrt(max(square[m] - mean[m] * mean[m], 1e-2)))
