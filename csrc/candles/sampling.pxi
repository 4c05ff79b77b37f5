# Samples of each draw's posterior, by rejection from its density interpolated between the nodes.

# How far the density in a cell can exceed its highest corner: e^0.4 for the coarsest grid that passes the checks.
cdef double ENVELOPE = 1.65


cdef struct Turn:
    # One draw's random stream, its samples so far, and its present try: a place in the cumulative sum, and that cell.
    Py_ssize_t draw, done, cell
    uint64_t state
    double pick


cdef struct Stencil:
    # The first of a point's 4 × 4 nodes, the nodes in a row of the lattice, and the weights along each axis.
    Py_ssize_t corner, across
    double along_gamma[4]
    double along_delta[4]


cdef inline double uniform(uint64_t *state) noexcept nogil:
    """SplitMix64 (Steele, Lea and Flood 2014). A stream for each draw keeps samples independent of the threads."""
    state[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t x = (state[0] ^ (state[0] >> 30)) * 0xBF58476D1CE4E5B9ULL
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL
    return <int64_t> ((x ^ (x >> 31)) >> 11) * (1 / 9007199254740992.0)


cdef inline void cubic_weights(double x, double *weights) noexcept nogil:
    """Lagrange's weights at x for nodes at −1, 0, 1 and 2."""
    weights[0] = x * (x - 1) * (x - 2) * (-1. / 6)
    weights[1] = (x + 1) * (x - 1) * (x - 2) * 0.5
    weights[2] = (x + 1) * x * (x - 2) * -0.5
    weights[3] = (x + 1) * x * (x - 1) * (1. / 6)


cdef inline double bicubic(const Stencil *at, const double *values, Py_ssize_t stride) noexcept nogil:
    """Interpolate values that lie `stride` apart from node to node."""
    cdef double line, total = 0
    cdef Py_ssize_t i, j
    for i in range(4):
        line = 0
        for j in range(4):
            line += at.along_delta[j] * values[(at.corner + i * at.across + j) * stride]
        total += at.along_gamma[i] * line
    return total


cdef inline Stencil stencil_at(Work work, Py_ssize_t corner, double x, double y) noexcept nogil:
    cdef Stencil at
    at.corner = corner
    at.across = work.across
    cubic_weights(x, at.along_gamma)
    cubic_weights(y, at.along_delta)
    return at


cdef vector_void add_up_ceilings(Work work) noexcept nogil:
    """For each cell and draw, the highest p at its corners, and the sum of those over the cells before it."""
    cdef Py_ssize_t cell, m
    cdef const double *p
    cdef double *ceiling
    cdef double *before
    cdef Py_ssize_t right = TILE, up = work.across * TILE
    fill(&work.cumulative[0, 0], 0, TILE)
    for cell in range(work.corners.shape[0]):
        p = &work.p[work.corners[cell] + work.across + 1, 0]
        ceiling, before = &work.ceilings[cell, 0], &work.cumulative[cell, 0]
        for m in range(TILE):
            ceiling[m] = max(max(p[m], p[right + m]), max(p[up + m], p[up + right + m]))
        for m in range(TILE):
            before[right + m] = before[m] + ceiling[m]


cdef vector_void sample_nodes(Work work, Py_ssize_t draws, const uint64_t *keys, double[:, :, ::1] out) noexcept nogil:
    """Fill out[draw, sample, :2] with fractional nodes in γ and δ.

    The draws take their turns side by side, and no step branches on its outcome, so the processor overlaps them.
    """
    cdef Py_ssize_t cells = work.corners.shape[0], active = draws
    cdef Py_ssize_t k, span, half, kept
    cdef double lowest = 1.5 if work.deltas[0, 0] < 0 else 0
    cdef double x, y, height
    cdef Stencil at
    cdef Turn turns[TILE]
    cdef Turn *turn
    cdef double densities[TILE]
    for k in range(active):
        turns[k].draw = k
        turns[k].state = keys[k]
        turns[k].done = 0
    while active:
        for k in range(active):
            turns[k].pick = uniform(&turns[k].state) * work.cumulative[cells, turns[k].draw]
            turns[k].cell = 0
        span = cells
        while span > 1:
            half = span // 2
            for k in range(active):
                turn = &turns[k]
                turn.cell += half * (work.cumulative[turn.cell + half, turn.draw] < turn.pick)
            span -= half
        for k in range(active):
            turn = &turns[k]
            x = uniform(&turn.state)
            y = uniform(&turn.state)
            at = stencil_at(work, work.corners[turn.cell], x, y)
            densities[k] = bicubic(&at, &work.log_p[0, turn.draw], TILE)
            out[turn.draw, turn.done, 0] = work.cell_nodes[turn.cell, 0] + x
            out[turn.draw, turn.done, 1] = work.cell_nodes[turn.cell, 1] + y
        for k in range(active):
            densities[k] = exp_of_moderate(densities[k])
        kept = 0
        for k in range(active):
            turn = &turns[k]
            height = uniform(&turn.state) * ENVELOPE * work.ceilings[turn.cell, turn.draw]
            turn.done += (not height > densities[k]) & (out[turn.draw, turn.done, 1] > lowest)
            turns[kept] = turn[0]
            kept += turn.done < out.shape[1]
        active = kept


cdef vector_void sample_betas(Work work, Py_ssize_t m, double *out, Py_ssize_t count) noexcept nogil:
    """Turn the unit normal noise in out[sample, 2:] into Δβ, given the nodes in out[sample, :2], for draw `m`."""
    cdef Py_ssize_t i, j, c, q, terms = work.terms
    cdef double value
    cdef Stencil at
    for _ in range(count):
        i = min(<Py_ssize_t> out[0], work.gammas.shape[1] - 3)
        j = min(<Py_ssize_t> out[1], work.across - 3)
        at = stencil_at(work, (i - 1) * work.across + j - 1, out[0] - i, out[1] - j)
        for c in range(terms):  # Each term's noise is last needed for that term itself.
            value = bicubic(&at, &work.betas[c, 0, m], TILE)
            for q in range(c, terms):
                value += out[2 + q] * bicubic(&at, &work.inverses[0, q, c], terms * terms)
            out[2 + c] = value
        out += 2 + terms


cdef void sample(Work work, Py_ssize_t draws, const uint64_t *keys, double[:, :, ::1] out) noexcept nogil:
    """Fill out[draw, sample] = (γ's node, δ's node, Δβ...). On entry the places of Δβ hold unit normal noise."""
    cdef Py_ssize_t m
    add_up_ceilings(work)
    sample_nodes(work, draws, keys, out)
    for m in range(draws):
        sample_betas(work, m, &out[m, 0, 0], out.shape[1])
