# The posteriors of the draws on the lattice, a tile at a time. kernels/candles/quadrature.py describes the arrays.

# Far tails are levelled off, or the cubics that interpolate ln p would ring.
cdef double FLOOR = -60


cdef class Work:
    """The lattice, what the draws share on it, and the arrays of one tile, whose last axis is over its draws."""

    cdef Py_ssize_t nodes, across, terms, rank
    cdef const double[:, ::1] gammas, deltas, weights, pulls
    cdef const double[::1] levers, origin, common
    cdef const double[:, :, ::1] inverses
    # The tile's part of table[column, r], and room for the sums over r.
    cdef double[:, :, ::1] table
    cdef double[:, ::1] sums
    # At each node: p relative to the draw's highest, its logarithm, and the conditional mean Δβ[term].
    cdef double[:, ::1] p, log_p
    cdef double[:, :, ::1] betas
    # The sums of p over the other axis, and 1 over its sum over both.
    cdef double[:, ::1] gamma_marginal, delta_marginal
    cdef double scale[TILE]
    # ⟨x xᵀ⟩ for x = (1, Δγ, Δδ, Δβ...), before scaling.
    cdef double[:, :, ::1] moments
    # For sampling: two arrays over cells; each cell's lowest node on both axes; the first of the 4 × 4 nodes about it.
    cdef double[:, ::1] ceilings, cumulative, cell_nodes
    cdef Py_ssize_t[::1] corners

    def __init__(self, lattice, shared):
        self.gammas, self.deltas, self.levers, self.origin = lattice
        self.weights, self.common, self.inverses, self.pulls = shared
        self.nodes, self.terms = shared.pulls.shape
        self.across, self.rank = self.deltas.shape[1], self.weights.shape[1]
        self.table = aligned((self.terms + 3, self.rank, TILE))
        self.sums = aligned((self.terms + 3, TILE))
        self.p, self.log_p, self.ceilings, self.cumulative = aligned((4, self.nodes, TILE))
        self.betas = aligned((self.terms, self.nodes, TILE))
        self.gamma_marginal = aligned((self.gammas.shape[1], TILE))
        self.delta_marginal = aligned((self.across, TILE))
        self.moments = aligned((self.terms + 3, self.terms + 3, TILE))
        cdef Py_ssize_t cell, inner = self.across - 3, cells = (self.gammas.shape[1] - 3) * inner
        self.cell_nodes, self.corners = np.empty((cells, 2)), np.empty(cells, np.intp)
        for cell in range(cells):
            self.cell_nodes[cell, 0] = cell // inner + 1
            self.cell_nodes[cell, 1] = cell % inner + 1
            self.corners[cell] = cell // inner * self.across + cell % inner


def integrate_blocks(
    lattice, shared, const double[:, :, :, ::1] tables, const uint64_t[::1] keys, out, Py_ssize_t start, Py_ssize_t stop
):
    """Fill `out` for some blocks of draws, in one call so that threads seldom meet at the GIL."""
    cdef Work work = Work(lattice, shared)
    cdef double[:, ::1] log_evidences = out.log_evidences
    cdef double[:, :, ::1] verdicts = out.verdicts, moments = out.moments, samples = out.samples
    cdef Py_ssize_t b, tile, first, draws, in_block, width = tables.shape[3]
    with nogil:
        for b in range(start, stop):
            in_block = min(width, samples.shape[0] - b * width)
            for tile in range((in_block + TILE - 1) // TILE):
                first = tile * TILE
                draws = min(<Py_ssize_t> TILE, in_block - first)
                copy_tiles(&work.table[0, 0, 0], &tables[b, 0, 0, 0], (work.terms + 3) * work.rank, width, first)
                fill_log_p(work)
                normalise(work, draws, &log_evidences[b, first])
                judge(work, work.gamma_marginal, False, &verdicts[b, 0, 0])
                judge(work, work.delta_marginal, work.deltas[0, 0] < 0, &verdicts[b, 1, 0])
                add_moments(work, draws, moments[b])
                if samples.shape[1]:
                    sample(work, draws, &keys[b * width + first], samples[b * width + first :])


cdef vector_void fill_log_p(Work work) noexcept nogil:
    """ln p, up to a constant for each draw, and Δβ."""
    cdef Py_ssize_t node, i, c, p, q, m, terms = work.terms
    cdef double lever, slope, common, pull
    cdef double log_p[TILE]
    cdef double whitened[TILE]
    # Σ w e times the residual at the first fit, the covariate and each term; and last Σ w e².
    cdef const double *by_residual = &work.sums[0, 0]
    cdef const double *by_covariate = &work.sums[1, 0]
    cdef double *by_terms = &work.sums[2, 0]
    cdef const double *squares = &work.sums[2 + terms, 0]
    for node in range(work.nodes):
        i = node // work.across
        lever = work.levers[i]
        slope = work.gammas[0, i] - work.origin[0]
        common = work.common[node]
        for c in range(terms + 3):
            combine(&work.sums[c, 0], &work.weights[node, 0], &work.table[c, 0, 0], work.rank)
        for m in range(TILE):
            log_p[m] = common - lever * (by_residual[m] - slope * by_covariate[m] + 0.5 * lever * squares[m])
        for p in range(terms):
            pull = work.pulls[node, p]
            for m in range(TILE):
                by_terms[p * TILE + m] = pull + lever * by_terms[p * TILE + m]
            combine(whitened, &work.inverses[node, p, 0], by_terms, p + 1)
            for m in range(TILE):
                log_p[m] += 0.5 * whitened[m] * whitened[m]
            fill(&work.betas[p, node, 0], 0, TILE)
            for q in range(p + 1):
                add_multiple(&work.betas[q, node, 0], work.inverses[node, p, q], whitened, TILE)
        memcpy(&work.log_p[node, 0], log_p, sizeof(log_p))


cdef vector_void normalise(Work work, Py_ssize_t draws, double *log_evidence) noexcept nogil:
    """Fill p, its marginals and its scale. Nodes at δ < 0 mirror those above, and carry no mass."""
    cdef Py_ssize_t node, i, j, m
    cdef double top[TILE]
    cdef double total[TILE]
    cdef double *log_p = &work.log_p[0, 0]
    cdef double *p = &work.p[0, 0]
    cdef double floor = FLOOR
    fill(top, -INFINITY, TILE)
    for node in range(work.nodes):
        for m in range(TILE):
            top[m] = max(top[m], log_p[node * TILE + m])
    for node in range(work.nodes):
        for m in range(TILE):
            log_p[node * TILE + m] = max(log_p[node * TILE + m] - top[m], floor)
    for m in range(work.nodes * TILE):
        p[m] = exp_of_moderate(log_p[m])

    fill(&work.delta_marginal[0, 0], 0, work.across * TILE)
    for i in range(work.gammas.shape[1]):
        fill(total, 0, TILE)
        for j in range(work.across):
            if work.deltas[0, j] > 0:
                add_multiple(total, 1, p + (i * work.across + j) * TILE, TILE)
                add_multiple(&work.delta_marginal[j, 0], 1, p + (i * work.across + j) * TILE, TILE)
        memcpy(&work.gamma_marginal[i, 0], total, sizeof(total))
    fill(total, 0, TILE)
    for j in range(work.across):
        add_multiple(total, 1, &work.delta_marginal[j, 0], TILE)
    for m in range(TILE):
        work.scale[m] = 1 / total[m]
    for m in range(draws):
        log_evidence[m] = top[m] + log(total[m])


cdef vector_void judge(Work work, const double[:, ::1] marginal, bint mirrored, double *worst) noexcept nogil:
    """Raise `worst` to the draws' mass on the lowest and on the highest node of an axis, and to two measures of
    coarseness: how far its odd and even nodes disagree, and the spacing over its standard deviation.
    """
    cdef Py_ssize_t j, m, last = marginal.shape[0] - 1
    cdef double mass, lowest
    cdef double alternating[TILE]
    cdef double mean[TILE]
    cdef double square[TILE]
    for m in range(TILE):
        alternating[m] = mean[m] = square[m] = 0
    for j in range(last + 1):
        for m in range(TILE):
            mass = marginal[j, m] * work.scale[m]
            alternating[m] = mass - alternating[m]
            mean[m] += j * mass
            square[m] += j * j * mass
    for m in range(TILE):
        lowest = marginal[2 if mirrored else 0, m] * work.scale[m]
        worst[0] = max(worst[0], lowest)
        worst[1] = max(worst[1], marginal[last, m] * work.scale[m])
        # Half of an even function gives its odd and even nodes unequal shares, by about half its first node's.
        worst[2] = max(worst[2], fabs(alternating[m]) - (0.5 * lowest if mirrored else 0))
        worst[3] = max(worst[3], 1 / sqrt(max(square[m] - mean[m] * mean[m], 1e-2)))


cdef vector_void add_moments(Work work, Py_ssize_t draws, double[:, ::1] out) noexcept nogil:
    """Add to the lower triangle of `out` the first `draws` draws' ⟨x xᵀ⟩, for x = (1, Δγ, Δδ, Δβ...)."""
    cdef Py_ssize_t node, i, j, c, d, q, m, size = work.terms + 3
    cdef double gamma, delta, spread
    cdef double weighted[TILE]
    cdef const double *p
    cdef const double *beta
    cdef double *moment
    fill(&work.moments[0, 0, 0], 0, size * size * TILE)
    for i in range(work.gammas.shape[1]):
        gamma = work.gammas[0, i] - work.origin[0]
        add_multiple(&work.moments[0, 0, 0], 1, &work.gamma_marginal[i, 0], TILE)
        add_multiple(&work.moments[1, 0, 0], gamma, &work.gamma_marginal[i, 0], TILE)
        add_multiple(&work.moments[1, 1, 0], gamma * gamma, &work.gamma_marginal[i, 0], TILE)
    for j in range(work.across):
        delta = work.deltas[0, j] - work.origin[1]
        add_multiple(&work.moments[2, 0, 0], delta, &work.delta_marginal[j, 0], TILE)
        add_multiple(&work.moments[2, 2, 0], delta * delta, &work.delta_marginal[j, 0], TILE)
    for node in range(work.nodes):
        i, j = node // work.across, node % work.across
        if work.deltas[0, j] < 0:
            continue
        gamma = work.gammas[0, i] - work.origin[0]
        delta = work.deltas[0, j] - work.origin[1]
        p = &work.p[node, 0]
        add_multiple(&work.moments[2, 1, 0], gamma * delta, p, TILE)
        for c in range(work.terms):
            beta = &work.betas[c, node, 0]
            for m in range(TILE):
                weighted[m] = p[m] * beta[m]
            add_multiple(&work.moments[3 + c, 0, 0], 1, weighted, TILE)
            add_multiple(&work.moments[3 + c, 1, 0], gamma, weighted, TILE)
            add_multiple(&work.moments[3 + c, 2, 0], delta, weighted, TILE)
            for d in range(c + 1):
                spread = 0  # The covariance of two terms at this node.
                for q in range(work.terms):
                    spread += work.inverses[node, q, c] * work.inverses[node, q, d]
                beta, moment = &work.betas[d, node, 0], &work.moments[3 + c, 3 + d, 0]
                for m in range(TILE):
                    moment[m] += weighted[m] * beta[m] + spread * p[m]
    for c in range(size):
        for d in range(c + 1):
            out[c, d] += dot(&work.moments[c, d, 0], work.scale, draws)
