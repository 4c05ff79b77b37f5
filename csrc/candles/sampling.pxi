# Samples of each draw's posterior, by rejection from its density interpolated between the nodes.

# How far the density in a cell can exceed its highest corner: e^0.4 for the coarsest grid that passes the checks.
cdef double ENVELOPE = 1.65

cdef enum:
    TRIES = 24  # Made side by side. No step branches on their outcome, so they share instructions or overlap.
    MARKS = 32


cdef struct Tries:
    # Each try's cell, its place in that cell, and there the weights of the 4 × 4 nodes along each axis.
    Py_ssize_t cell[TRIES]
    double x[TRIES]
    double y[TRIES]
    double along_gamma[4][TRIES]
    double along_delta[4][TRIES]


cdef inline double uniform(uint64_t key, uint64_t place) noexcept nogil:
    """From SplitMix64 (Steele, Lea and Flood 2014). A stream for each draw keeps samples independent of the threads."""
    cdef uint64_t x = key + (place + 1) * <uint64_t> 0x9E3779B97F4A7C15ULL
    x = (x ^ (x >> 30)) * <uint64_t> 0xBF58476D1CE4E5B9ULL
    x = (x ^ (x >> 27)) * <uint64_t> 0x94D049BB133111EBULL
    return from_bits((x ^ (x >> 31)) >> 12 | bits_of(1)) - 1


cdef inline void cubic_weights(const double *places, double *weights) noexcept nogil:
    """Lagrange's weights[node, try] for nodes at −1, 0, 1 and 2."""
    cdef Py_ssize_t k
    cdef double x
    for k in range(TRIES):
        x = places[k]
        weights[k] = x * (x - 1) * (x - 2) * (-1. / 6)
        weights[TRIES + k] = (x + 1) * (x - 1) * (x - 2) * 0.5
        weights[2 * TRIES + k] = (x + 1) * x * (x - 2) * -0.5
        weights[3 * TRIES + k] = (x + 1) * x * (x - 1) * (1. / 6)


cdef inline double bicubic(
    const Tries *tries, Py_ssize_t k, const double *values, Py_ssize_t stride, Py_ssize_t across
) noexcept nogil:
    """For try k, interpolate values that start at its first node, and lie `stride` apart from node to node."""
    cdef double line, total = 0
    cdef Py_ssize_t i, j
    for i in range(4):
        line = tries.along_delta[0][k] * values[0]
        for j in range(1, 4):
            line += tries.along_delta[j][k] * values[j * stride]
        total += tries.along_gamma[i][k] * line
        values += across * stride
    return total


cdef vector_void sample_tile(Lattice lattice, Work *work, Py_ssize_t first, Py_ssize_t draws) noexcept nogil:
    """Fill the samples of so many `draws` from `first` on."""
    cdef Py_ssize_t cell, m, right = TILE, up = lattice.delta_axis.size * TILE
    cdef const double *p
    cdef double *cumulative = work.cumulative
    cdef double total[TILE]
    # A cell's ceiling is the highest p at its corners. These are the sums of the ceilings before each cell.
    for m in range(TILE):
        cumulative[m] = total[m] = 0
    for cell in range(lattice.corners.shape[0]):
        p = work.p + lattice.corners[cell] * TILE + up + right
        for m in range(TILE):
            total[m] += max(max(p[m], p[right + m]), max(p[up + m], p[up + right + m]))
        for m in range(TILE):
            cumulative[(cell + 1) * TILE + m] = total[m]
    fill(cumulative + (lattice.corners.shape[0] + 1) * TILE, INFINITY, MARKS * TILE)  # The last marks may lie there.
    for m in range(draws):
        sample_draw(lattice, work, m, first + m)


cdef inline void sample_draw(Lattice lattice, Work *work, Py_ssize_t m, Py_ssize_t draw) noexcept nogil:
    """For the draw that is the tile's m-th."""
    cdef Py_ssize_t k, n, passed, corner, across = lattice.delta_axis.size, done = 0
    cdef const Py_ssize_t *corners = &lattice.corners[0]
    cdef const double *cumulative = work.cumulative + m
    cdef const double *log_p = work.log_p + m
    cdef Axis gamma_axis = lattice.gamma_axis, delta_axis = lattice.delta_axis
    cdef uint64_t key = lattice.keys[draw], place = 0
    cdef Tries tries
    cdef double picks[TRIES]
    cdef double heights[TRIES]
    cdef double densities[TRIES]
    cdef double gammas[TRIES]
    cdef double deltas[TRIES]
    cdef Py_ssize_t accepted[TRIES]
    while done < lattice.each:
        for k in range(TRIES):
            picks[k] = uniform(key, place + 4 * k)
            tries.x[k] = uniform(key, place + 4 * k + 1)
            tries.y[k] = uniform(key, place + 4 * k + 2)
            heights[k] = uniform(key, place + 4 * k + 3)
        place += 4 * TRIES
        find_cells(cumulative, lattice.corners.shape[0], picks, tries.cell)
        cubic_weights(tries.x, &tries.along_gamma[0][0])
        cubic_weights(tries.y, &tries.along_delta[0][0])
        for k in range(TRIES):
            n = tries.cell[k]
            densities[k] = bicubic(&tries, k, log_p + corners[n] * TILE, TILE, across)
            heights[k] *= ENVELOPE * (cumulative[(n + 1) * TILE] - cumulative[n * TILE])
            gammas[k] = lattice.cell_nodes[n, 0]
            deltas[k] = lattice.cell_nodes[n, 1]
        for k in range(TRIES):
            densities[k] = exp_of_moderate(densities[k])
            gammas[k] = value_at(gamma_axis, gammas[k] + tries.x[k])
            deltas[k] = value_at(delta_axis, deltas[k] + tries.y[k])
        passed = 0
        for k in range(TRIES):
            accepted[passed] = k
            passed += (not heights[k] > densities[k]) & (deltas[k] > 0)
        for n in range(min(passed, lattice.each - done)):
            k = accepted[n]
            lattice.drawn[0, done, draw] = gammas[k]
            lattice.drawn[2, done, draw] = deltas[k]
            if lattice.terms == 1:  # The usual case, compiled without its loops over terms.
                sample_betas(lattice, 1, work.betas + m, &tries, k, draw, done)
            else:
                sample_betas(lattice, lattice.terms, work.betas + m, &tries, k, draw, done)
            done += 1


cdef inline void find_cells(
    const double *cumulative, Py_ssize_t cells, double *picks, Py_ssize_t *found
) noexcept nogil:
    """The cells in which the cumulative sum passes these shares of its total.

    All tries are compared with the same few marks, which vectorises, and then each bisects what is left.
    """
    cdef Py_ssize_t k, half, mark, gap = (cells + MARKS - 1) // MARKS, span = gap
    cdef double level = cumulative[cells * TILE]
    for k in range(TRIES):
        picks[k] *= level
        found[k] = 0
    for mark in range(1, MARKS):
        level = cumulative[mark * gap * TILE]
        for k in range(TRIES):
            found[k] += gap if level < picks[k] else 0
    while span > 1:
        half = span // 2
        for k in range(TRIES):
            found[k] += half & -<Py_ssize_t> (bits_of(cumulative[(found[k] + half) * TILE]) < bits_of(picks[k]))
        span -= half


cdef inline void sample_betas(
    Lattice lattice,
    Py_ssize_t terms,
    const double *betas,
    const Tries *tries,
    Py_ssize_t k,
    Py_ssize_t draw,
    Py_ssize_t sample,
) noexcept nogil:
    """Fill a sample's linear terms, from their Gaussian at the place of try k."""
    cdef Py_ssize_t c, q, across = lattice.delta_axis.size
    cdef Py_ssize_t corner = lattice.corners[tries.cell[k]]
    cdef double value, root
    for c in range(terms):
        value = bicubic(tries, k, betas + (c * lattice.nodes + corner) * TILE, TILE, across)
        for q in range(c, terms):
            root = bicubic(tries, k, lattice.roots + (corner * terms + c) * terms + q, terms * terms, across)
            value += root * lattice.noise[draw, sample, q]
        lattice.drawn[place_of(2 + c), sample, draw] = lattice.origin[1 + c] + value
