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


cdef struct Summands:
    # Of `size` candles: weights[candle, set], columns[c, candle] whose rows lie `stride` apart, and their stencils.
    Py_ssize_t size, sets, count, stride
    const double *weights
    const double *columns
    const int64_t *first
    const double *stencil


def accumulate(
    const double[:, ::1] weights,
    const double[:, ::1] columns,
    const int64_t[::1] first,
    const double[:, ::1] stencil,
    Py_ssize_t offset,
    double[:, :, ::1] gram,
    double[:, :, ::1] linear,
    double[:, :, ::1] band,
):
    """Add the candles from `offset` on to the sums, for each set r of weights[candle − offset, r].

    gram[c, d, r] sums products of columns (d ≤ c). linear[j, c, r] is the coefficient of E_j in Σ w e·column_c.
    band[j, k, r] is that of E_j E_{j+k} in Σ w e².
    """
    cdef Summands candles = Summands(
        size=weights.shape[0],
        sets=weights.shape[1],
        count=columns.shape[0],
        stride=columns.shape[1],
        weights=&weights[0, 0],
        columns=&columns[0, offset],
        first=&first[offset],
        stencil=&stencil[offset, 0],
    )
    with nogil:
        add_all_sets(candles, &gram[0, 0, 0], &linear[0, 0, 0], &band[0, 0, 0])


cdef vector_void add_all_sets(Summands candles, double *gram, double *linear, double *band) noexcept nogil:
    """The last group of sets reaches back into the one before, where it adds zeros."""
    cdef Py_ssize_t group, start
    if candles.sets < SETS:
        for start in range(candles.sets):
            add_sets(candles, start, 0, 1, gram + start, linear + start, band + start)
    else:
        for group in range((candles.sets + SETS - 1) // SETS):
            start = min(group * SETS, candles.sets - SETS)
            add_sets(candles, start, group * SETS - start, SETS, gram + start, linear + start, band + start)


cdef inline void add_sets(
    Summands candles, Py_ssize_t start, Py_ssize_t done, Py_ssize_t width, double *gram, double *linear, double *band
) noexcept nogil:
    """Add `width` sets from `start` on, but for the first `done` of them."""
    cdef Py_ssize_t i, j, k, c, d, r, sets = candles.sets, count = candles.count
    cdef double value
    cdef double due[SETS]
    cdef double w[SETS]
    cdef double s[4]
    for r in range(width):
        due[r] = r >= done
    for i in range(candles.size):
        j = candles.first[i]
        for r in range(width):
            w[r] = due[r] * candles.weights[i * sets + start + r]
        for k in range(4):
            s[k] = candles.stencil[4 * i + k]
        for c in range(count):
            value = candles.columns[c * candles.stride + i]
            for d in range(c + 1):
                add_weights(gram + (c * count + d) * sets, value * candles.columns[d * candles.stride + i], w, width)
            for k in range(4):
                add_weights(linear + ((j + k) * count + c) * sets, value * s[k], w, width)
        for k in range(4):
            for d in range(4 - k):
                add_weights(band + ((j + k) * 4 + d) * sets, (2 if d else 1) * s[k] * s[k + d], w, width)


cdef inline void add_weights(double *row, double multiple, const double *weights, Py_ssize_t width) noexcept nogil:
    """So short a loop becomes one instruction only if all its loads come before its stores."""
    cdef double sums[SETS]
    cdef Py_ssize_t r
    for r in range(width):
        sums[r] = row[r] + multiple * weights[r]
    for r in range(width):
        row[r] = sums[r]


@cython.final
cdef class Contraction:
    """Takes the sums that `accumulate` made to their values for each draw of blocks[block, node, draw]."""

    cdef Py_ssize_t sets, columns, nodes, width
    cdef const double[:, :, ::1] blocks
    # [set, row, node], where the rows are the columns and then the band's four.
    cdef double[:, :, ::1] coefficients

    def __init__(self, const double[:, :, ::1] linear, const double[:, :, ::1] band, blocks):
        cdef Py_ssize_t j, c, r
        self.blocks = blocks
        self.nodes, self.columns, self.sets = linear.shape[0], linear.shape[1], linear.shape[2]
        self.width = self.blocks.shape[2]
        cdef double[:, :, ::1] coefficients = np.empty((self.sets, self.columns + 4, self.nodes))
        for j in range(linear.shape[0]):
            for c in range(linear.shape[1]):
                for r in range(linear.shape[2]):
                    coefficients[r, c, j] = linear[j, c, r]
            for c in range(4):
                for r in range(linear.shape[2]):
                    coefficients[r, linear.shape[1] + c, j] = band[j, c, r]
        self.coefficients = coefficients

    def fill(self, double[:, :, ::1] table, Py_ssize_t start, Py_ssize_t stop):
        """Fill some blocks' part of table[c, r, draw] with Σ w_r e·column_c, and at the last c with Σ w_r e²."""
        cdef double[::1] curves = aligned(((self.nodes + 3) * TILE,))
        cdef double[:, :, ::1] tiles = aligned((self.columns + 1, self.sets, TILE))
        cdef Py_ssize_t block, tile, first, c, r
        cdef size_t size
        with nogil:
            for block in range(start, stop):
                for tile in range((self.width + TILE - 1) // TILE):
                    first = tile * TILE
                    contract_tile(self, block, first, &curves[0], &tiles[0, 0, 0])
                    size = min(<Py_ssize_t> TILE, self.width - first) * sizeof(double)
                    for c in range(self.columns + 1):
                        for r in range(self.sets):
                            memcpy(&table[c, r, block * self.width + first], &tiles[c, r, 0], size)


cdef vector_void contract_tile(
    Contraction sums, Py_ssize_t block, Py_ssize_t first, double *curves, double *table
) noexcept nogil:
    """Fill table[c, r] for a block's draws from `first` on. `curves` is room for the nodes' tiles, and three more."""
    cdef Py_ssize_t r, c, j, m, sets = sums.sets, columns = sums.columns, nodes = sums.nodes
    cdef double squares[TILE]
    cdef const double *e
    cdef const double *b
    copy_tiles(curves, &sums.blocks[block, 0, 0], nodes, sums.width, first)
    fill(curves + nodes * TILE, 0, 3 * TILE)  # The band reaches three nodes further.
    for r in range(sets):
        for c in range(columns):
            combine(table + (c * sets + r) * TILE, &sums.coefficients[r, c, 0], curves, nodes)
        fill(squares, 0, TILE)
        b = &sums.coefficients[r, columns, 0]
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
