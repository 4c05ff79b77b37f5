# The posteriors of one block of draws on the lattice. kernels/candles/quadrature.py describes the arrays.

# Far tails are levelled off, or the cubics that interpolate ln p would ring.
cdef double FLOOR = -60


cdef class Block:
    """The lattice, what the draws share on it, and room for one block of `width` draws."""

    cdef Py_ssize_t nodes, across, terms, rank, width, stride
    cdef const double[:, ::1] gammas, deltas, weights, pulls
    cdef const double[::1] levers, origin, common
    cdef const double[:, :, ::1] inverses
    # [node, draw], and the conditional mean Δβ[term, node, draw].
    cdef double[:, ::1] log_p, p
    cdef double[:, :, ::1] betas
    # [node of that axis, draw]
    cdef double[:, ::1] gamma_marginal, delta_marginal
    # For sampling: [cell, draw]; each cell's lowest node on both axes; and the first of the 4 × 4 nodes about it.
    cdef double[:, ::1] ceilings, cumulative, cell_nodes
    cdef Py_ssize_t[::1] corners
    # Room to work in.
    cdef double[:, ::1] sums
    cdef double[::1] mix, top, total, row, ones

    def __init__(self, lattice, shared, Py_ssize_t width):
        self.gammas, self.deltas, self.levers, self.origin = lattice
        self.weights, self.common, self.inverses, self.pulls = shared
        self.nodes, self.terms = shared.pulls.shape
        self.across, self.rank, self.width = self.deltas.shape[1], self.weights.shape[1], width
        self.stride = width + 8  # Rows a power of two apart would evict each other from the cache.
        self.log_p, self.p, self.ceilings, self.cumulative = np.empty((4, self.nodes, self.stride))
        self.betas = np.empty((self.terms, self.nodes, self.stride))
        self.gamma_marginal = np.empty((self.gammas.shape[1], width))
        self.delta_marginal = np.empty((self.across, width))
        self.sums = np.empty((self.terms + 1, width))
        self.mix = np.empty(2 * self.rank)
        self.top, self.total, self.row, self.ones = np.ones((4, width))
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
    cdef Block block = Block(lattice, shared, tables.shape[3])
    cdef double[:, ::1] log_evidences = out.log_evidences
    cdef double[:, :, ::1] verdicts = out.verdicts, moments = out.moments, samples = out.samples
    cdef Py_ssize_t b, first, draws
    with nogil:
        for b in range(start, stop):
            first = b * block.width
            draws = min(block.width, samples.shape[0] - first)
            fill_block(block, &tables[b, 0, 0, 0])
            normalise(block, &log_evidences[b, 0])
            judge(block, block.gamma_marginal, False, &verdicts[b, 0, 0])
            judge(block, block.delta_marginal, block.deltas[0, 0] < 0, &verdicts[b, 1, 0])
            add_moments(block, draws, moments[b])
            if samples.shape[1]:
                sample(block, draws, &keys[first], samples[first:])


cdef vector_void fill_block(Block block, const double *table) noexcept nogil:
    """Fill ln p and Δβ from one block's table[column, r, draw]."""
    cdef Py_ssize_t node, i, r, p, q, m
    cdef Py_ssize_t rank = block.rank, terms = block.terms, width = block.width
    cdef double lever, slope, pull
    cdef double *log_p
    cdef double *sums
    cdef double *whitened = &block.row[0]
    for node in range(block.nodes):
        i = node // block.across
        lever, slope = block.levers[i], block.gammas[0, i] - block.origin[0]
        for r in range(rank):
            block.mix[r] = -lever * block.weights[node, r]
            block.mix[rank + r] = lever * slope * block.weights[node, r]
        log_p = &block.log_p[node, 0]
        fill(log_p, block.common[node], width)
        add_rows(log_p, &block.mix[0], table, 2 * rank, width)
        for p in range(terms + 1):
            fill(&block.sums[p, 0], 0, width)
            add_rows(&block.sums[p, 0], &block.weights[node, 0], table + (2 + p) * rank * width, rank, width)
        add_multiple(log_p, -0.5 * lever * lever, &block.sums[terms, 0], width)
        for p in range(terms):
            pull, sums = block.pulls[node, p], &block.sums[p, 0]
            for m in range(width):
                sums[m] = pull + lever * sums[m]
            fill(whitened, 0, width)
            add_rows(whitened, &block.inverses[node, p, 0], &block.sums[0, 0], p + 1, width)
            for m in range(width):
                log_p[m] += 0.5 * whitened[m] * whitened[m]
            fill(&block.betas[p, node, 0], 0, width)
            for q in range(p + 1):
                add_multiple(&block.betas[q, node, 0], block.inverses[node, p, q], whitened, width)


cdef vector_void normalise(Block block, double *log_evidence) noexcept nogil:
    """Normalise each draw's ln p, and fill p and its marginals. Nodes at δ < 0 mirror those above, and carry no mass."""
    cdef Py_ssize_t node, i, j, m, width = block.width
    cdef double *top = &block.top[0]
    cdef double *total = &block.total[0]
    cdef double *log_p
    cdef double *p
    cdef double floor = FLOOR
    fill(top, -INFINITY, width)
    fill(total, 0, width)
    fill(&block.gamma_marginal[0, 0], 0, block.gamma_marginal.shape[0] * width)
    fill(&block.delta_marginal[0, 0], 0, block.across * width)
    for node in range(block.nodes):
        log_p = &block.log_p[node, 0]
        for m in range(width):
            top[m] = max(top[m], log_p[m])
    for node in range(block.nodes):
        i, j = node // block.across, node % block.across
        log_p, p = &block.log_p[node, 0], &block.p[node, 0]
        for m in range(width):
            log_p[m] = max(log_p[m] - top[m], floor)
            p[m] = exp_of_moderate(log_p[m])
        if block.deltas[0, j] > 0:
            add_multiple(&block.gamma_marginal[i, 0], 1, p, width)
            add_multiple(&block.delta_marginal[j, 0], 1, p, width)
    for j in range(block.across):
        add_multiple(total, 1, &block.delta_marginal[j, 0], width)
    for m in range(width):
        log_evidence[m] = top[m] + log(total[m])
        total[m] = 1 / total[m]
        top[m] -= log_evidence[m]
    for node in range(block.nodes):
        log_p, p = &block.log_p[node, 0], &block.p[node, 0]
        for m in range(width):
            p[m] *= total[m]
        add_multiple(log_p, 1, top, width)


cdef void judge(Block block, const double[:, ::1] marginal, bint mirrored, double *worst) noexcept nogil:
    """Raise `worst` to the draws' mass on the lowest and on the highest node of an axis, and to two measures of
    coarseness: how far its odd and even nodes disagree, and the spacing over its standard deviation.
    """
    cdef Py_ssize_t j, m, last = marginal.shape[0] - 1
    cdef double mass, alternating, mean, square, lowest
    for m in range(block.width):
        alternating = mean = square = 0
        for j in range(last + 1):
            mass = marginal[j, m] * block.total[m]
            alternating = mass - alternating
            mean += j * mass
            square += j * j * mass
        lowest = marginal[2 if mirrored else 0, m] * block.total[m]
        worst[0] = max(worst[0], lowest)
        worst[1] = max(worst[1], marginal[last, m] * block.total[m])
        # Half of an even function gives its odd and even nodes unequal shares, by about half its first node's.
        worst[2] = max(worst[2], fabs(alternating) - (0.5 * lowest if mirrored else 0))
        worst[3] = max(worst[3], 1 / sqrt(max(square - mean * mean, 1e-2)))


cdef vector_void add_moments(Block block, Py_ssize_t draws, double[:, ::1] out) noexcept nogil:
    """Add to the lower triangle of `out` the first `draws` draws' ⟨x xᵀ⟩, for x = (1, Δγ, Δδ, Δβ...)."""
    cdef Py_ssize_t node, i, j, c, d, q, m
    cdef double shared[3]
    cdef double mass, first
    cdef double *weighted = &block.row[0]
    cdef const double *p
    cdef const double *beta
    for node in range(block.nodes):
        i, j = node // block.across, node % block.across
        if block.deltas[0, j] < 0:
            continue
        shared[0] = 1
        shared[1] = block.gammas[0, i] - block.origin[0]
        shared[2] = block.deltas[0, j] - block.origin[1]
        p = &block.p[node, 0]
        mass = dot(p, &block.ones[0], draws)
        for c in range(3):
            for d in range(c + 1):
                out[c, d] += mass * shared[c] * shared[d]
        for c in range(block.terms):
            beta = &block.betas[c, node, 0]
            for m in range(draws):
                weighted[m] = p[m] * beta[m]
            first = dot(p, beta, draws)
            for d in range(3):
                out[3 + c, d] += first * shared[d]
            for d in range(c + 1):
                out[3 + c, 3 + d] += dot(weighted, &block.betas[d, node, 0], draws)
                for q in range(block.terms):
                    out[3 + c, 3 + d] += mass * block.inverses[node, q, c] * block.inverses[node, q, d]
