# From the sums over candles of kernels/candles/sums.py to their values for each draw.


def contract(linear, band, const double[:, :, ::1] blocks, double[:, :, :, ::1] table):
    """Fill table[block, c, r, draw] with Σ w_r e·column_c, and at the last c with Σ w_r e²."""
    cdef const double[:, :, ::1] by_column = np.ascontiguousarray(linear.transpose(1, 2, 0))
    cdef const double[:, :, ::1] by_set = np.ascontiguousarray(band.transpose(2, 0, 1))
    cdef Py_ssize_t b, tile, nodes = blocks.shape[1], width = blocks.shape[2]
    cdef double[:, ::1] curves = aligned((nodes + 3, TILE))
    with nogil:
        fill(&curves[nodes, 0], 0, 3 * TILE)  # The band reaches three nodes further.
        for b in range(blocks.shape[0]):
            for tile in range((width + TILE - 1) // TILE):
                copy_tiles(&curves[0, 0], &blocks[b, 0, 0], nodes, width, tile * TILE)
                contract_tile(by_column, by_set, &curves[0, 0], table[b], tile * TILE)


cdef vector_void contract_tile(
    const double[:, :, ::1] linear,
    const double[:, :, ::1] band,
    const double *curves,
    double[:, :, ::1] table,
    Py_ssize_t first,
) noexcept nogil:
    """From linear[c, r, node], band[r, node, k] and curves[node], to the table's draws from `first` on."""
    cdef Py_ssize_t r, c, j, m, columns = linear.shape[0], nodes = linear.shape[2]
    cdef size_t size = min(<Py_ssize_t> TILE, table.shape[2] - first) * sizeof(double)
    cdef double total[TILE]
    cdef double squares[TILE]
    cdef const double *e
    cdef const double *b
    for r in range(band.shape[0]):
        for c in range(columns):
            combine(total, &linear[c, r, 0], curves, nodes)
            memcpy(&table[c, r, first], total, size)
        fill(squares, 0, TILE)
        for j in range(nodes):
            e, b = curves + j * TILE, &band[r, j, 0]
            for m in range(TILE):
                squares[m] += e[m] * (
                    b[0] * e[m] + b[1] * e[TILE + m] + b[2] * e[2 * TILE + m] + b[3] * e[3 * TILE + m]
                )
        for m in range(TILE):
            total[m] = squares[m]
        memcpy(&table[columns, r, first], total, size)
