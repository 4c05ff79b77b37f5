# Weighted sums over candles for every draw, without the matrix of candles by draws.
#
# A draw's deviation from the mean distance is e_i = Σ_k stencil[i, k] · E[first[i] + k], from its values E on nodes.
# So Σ w e·column is linear in E, and Σ w e² is a banded quadratic form in it. docs/methods/candles.md derives it.
# Draws are laid out in blocks, E[block, node, draw], so that the innermost loops run over draws in cache.

cdef enum:
    SETS = 8  # Of weights, which share a vector instruction.


def in_blocks(const double[:, ::1] curves, const double[::1] mean, double[:, :, ::1] blocks, start, stop):
    """Fill some blocks with the deviations of curves[draw, node] from their mean. The last draw pads the last block."""
    cdef Py_ssize_t block, j, m, group, lowest = start, highest = stop, width = blocks.shape[2]
    cdef const double *four[4]
    with nogil:
        for block in range(lowest, highest):
            for group in range(width // 4):
                for m in range(4):
                    four[m] = &curves[min(block * width + 4 * group + m, curves.shape[0] - 1), 0]
                for j in range(mean.shape[0]):
                    for m in range(4):
                        blocks[block, j, 4 * group + m] = four[m][j] - mean[j]


cdef struct Measured:
    # Of `size` candles: so many columns[c, candle], their σ_y² and σ_x², and their stencils.
    Py_ssize_t size, count
    const double *columns
    const double *y_variance
    const double *x_variance
    const int64_t *first
    const double *stencil


cdef Measured measured(
    const double[:, ::1] columns,
    const double[::1] y_variance,
    const double[::1] x_variance,
    const int64_t[::1] first,
    const double[:, ::1] stencil,
):
    return Measured(
        columns.shape[1], columns.shape[0], &columns[0, 0], &y_variance[0], &x_variance[0], &first[0], &stencil[0, 0]
    )


cdef struct Draws:
    Py_ssize_t count, block_count, nodes, width
    const double *blocks


cdef Draws draws_in(const double[:, :, ::1] blocks, Py_ssize_t count):
    return Draws(count, blocks.shape[0], blocks.shape[1], blocks.shape[2], &blocks[0, 0, 0])


cdef struct Sums:
    # For each set r of weights: gram[c, d, r] sums products of columns (d ≤ c). linear[j, c, r] is the coefficient of
    # E_j in Σ w e·column_c, and band[j, k, r] is that of E_j E_{j+k} in Σ w e². That last axis is so `wide`.
    Py_ssize_t sets, wide, columns
    double *gram
    double *linear
    double *band


cdef int start_sums(Sums *sums, Py_ssize_t sets, Py_ssize_t columns, Py_ssize_t nodes, Room room) except -1 nogil:
    sums.sets = sets
    sums.wide = 1 if sets == 1 else (sets + SETS - 1) // SETS * SETS
    sums.columns = columns
    sums.gram = room.zeros(columns * columns * sums.wide)
    sums.linear = room.zeros(nodes * columns * sums.wide)
    sums.band = room.zeros(nodes * 4 * sums.wide)
    return 0


def accumulate(
    const double[::1] weights,
    const double[:, ::1] columns,
    const int64_t[::1] first,
    const double[:, ::1] stencil,
    Py_ssize_t nodes,
):
    """The gram, linear and band arrays of the `Sums` for one set of weights."""
    cdef Py_ssize_t count = columns.shape[0]
    cdef Measured candles = Measured(columns.shape[1], count, &columns[0, 0], NULL, NULL, &first[0], &stencil[0, 0])
    cdef Room room = Room()
    cdef Sums sums
    with nogil:
        start_sums(&sums, 1, count, nodes, room)
        add_candles(sums, candles, &weights[0], 0, candles.size)
    return arrays_of(&sums, nodes)


cdef tuple arrays_of(const Sums *sums, Py_ssize_t nodes):
    gram = array_of(sums.gram, (sums.columns, sums.columns, sums.wide))
    linear = array_of(sums.linear, (nodes, sums.columns, sums.wide))
    band = array_of(sums.band, (nodes, 4, sums.wide))
    return tuple([np.ascontiguousarray(each[..., : sums.sets]) for each in (gram, linear, band)])


cdef vector_void add_candles(
    Sums sums, Measured candles, const double *weights, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """With weights[candle − start, set]."""
    cdef Py_ssize_t i, group
    if sums.wide == 1:
        for i in range(start, stop):
            add_candle(sums, &candles, i, weights + i - start, 1, 1)
    for group in range(sums.wide // SETS):
        for i in range(start, stop):
            add_candle(sums, &candles, i, weights + (i - start) * sums.wide, sums.wide, SETS)
        weights += SETS
        sums.gram += SETS
        sums.linear += SETS
        sums.band += SETS


cdef inline void add_candle(
    Sums sums, const Measured *candles, Py_ssize_t i, const double *weights, Py_ssize_t wide, Py_ssize_t sets
) noexcept nogil:
    """To so many `sets`. With that a constant, they share a vector instruction."""
    cdef Py_ssize_t k, c, d, j = candles.first[i], count = candles.count
    cdef double value
    cdef double w[SETS]
    cdef double s[4]
    memcpy(w, weights, sets * sizeof(double))
    memcpy(s, candles.stencil + 4 * i, sizeof(s))
    for c in range(count):
        value = candles.columns[c * candles.size + i]
        for d in range(c + 1):
            add_weights(sums.gram + (c * count + d) * wide, value * candles.columns[d * candles.size + i], w, sets)
        for k in range(4):
            add_weights(sums.linear + ((j + k) * count + c) * wide, value * s[k], w, sets)
    for k in range(4):
        for d in range(4 - k):
            add_weights(sums.band + ((j + k) * 4 + d) * wide, (2 if d else 1) * s[k] * s[k + d], w, sets)


cdef inline void add_weights(double *row, double multiple, const double *weights, Py_ssize_t width) noexcept nogil:
    """So short a loop becomes one instruction only if all its loads come before its stores."""
    cdef double sums[SETS]
    cdef Py_ssize_t r
    for r in range(width):
        sums[r] = row[r] + multiple * weights[r]
    for r in range(width):
        row[r] = sums[r]


cdef struct Contracted:
    # Sums as coefficients[set, row, node], where the rows are the columns and then the band's four.
    Py_ssize_t sets, columns
    Draws draws
    double *coefficients


cdef int arrange(Contracted *out, const Sums *sums, const Draws *draws, Room room) except -1 nogil:
    cdef Py_ssize_t j, c, r, sets = sums.sets, columns = sums.columns, nodes = draws.nodes
    cdef double *coefficients = room.take(sets * (columns + 4) * nodes)
    for j in range(nodes):
        for r in range(sets):
            for c in range(columns):
                coefficients[(r * (columns + 4) + c) * nodes + j] = sums.linear[(j * columns + c) * sums.wide + r]
            for c in range(4):
                coefficients[(r * (columns + 4) + columns + c) * nodes + j] = sums.band[(j * 4 + c) * sums.wide + r]
    out[0] = Contracted(sets, columns, draws[0], coefficients)
    return 0


@cython.final
cdef class Contraction:
    """Takes the sums that `accumulate` made to their values for each draw of blocks[block, node, draw]."""

    cdef object blocks
    cdef Room room
    cdef Contracted sums

    def __init__(self, const double[:, :, ::1] linear, const double[:, :, ::1] band, blocks):
        cdef Py_ssize_t sets = linear.shape[2]
        cdef Sums sums = Sums(sets, sets, linear.shape[1], NULL, <double *> &linear[0, 0, 0], <double *> &band[0, 0, 0])
        cdef Draws draws = draws_in(blocks, 0)
        self.blocks = blocks
        self.room = Room()
        arrange(&self.sums, &sums, &draws, self.room)

    def fill(self, double[:, :, ::1] table, Py_ssize_t start, Py_ssize_t stop):
        cdef Room room = Room()
        with nogil:
            contract(&self.sums, &table[0, 0, 0], start, stop, room)


cdef int contract(const Contracted *sums, double *table, Py_ssize_t start, Py_ssize_t stop, Room room) except -1 nogil:
    """Fill some blocks' part of table[c, r, draw] with Σ w_r e·column_c, and at the last c with Σ w_r e²."""
    cdef Py_ssize_t block, tile, first, row, rows = (sums.columns + 1) * sums.sets, width = sums.draws.width
    cdef double *curves = room.take((sums.draws.nodes + 3) * TILE)
    cdef double *tiles = room.take(rows * TILE)
    cdef size_t size
    for block in range(start, stop):
        for tile in range((width + TILE - 1) // TILE):
            first = tile * TILE
            contract_tile(sums, block, first, curves, tiles)
            size = min(<Py_ssize_t> TILE, width - first) * sizeof(double)
            for row in range(rows):
                memcpy(table + (row * sums.draws.block_count + block) * width + first, tiles + row * TILE, size)
    return 0


cdef vector_void contract_tile(
    const Contracted *sums, Py_ssize_t block, Py_ssize_t first, double *curves, double *table
) noexcept nogil:
    """Fill table[c, r] for a block's draws from `first` on. `curves` is room for the nodes' tiles, and three more."""
    cdef Py_ssize_t r, c, j, m, sets = sums.sets, columns = sums.columns, nodes = sums.draws.nodes
    cdef double squares[TILE]
    cdef const double *e
    cdef const double *b
    copy_tiles(curves, sums.draws.blocks + block * nodes * sums.draws.width, nodes, sums.draws.width, first)
    fill(curves + nodes * TILE, 0, 3 * TILE)  # The band reaches three nodes further.
    for r in range(sets):
        b = sums.coefficients + r * (columns + 4) * nodes
        for c in range(columns):
            combine(table + (c * sets + r) * TILE, b + c * nodes, curves, nodes)
        fill(squares, 0, TILE)
        b += columns * nodes
        for j in range(nodes):
            e = curves + j * TILE
            for m in range(TILE):
                squares[m] += e[m] * (
                    b[j] * e[m]
                    + b[nodes + j] * e[TILE + m]
                    + b[2 * nodes + j] * e[2 * TILE + m]
                    + b[3 * nodes + j] * e[3 * TILE + m]
                )
        for m in range(TILE):
            table[(columns * sets + r) * TILE + m] = squares[m]
