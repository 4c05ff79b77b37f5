# A tile is a row of TILE draws. Its length is fixed, so that loops over it become a few vector instructions and sums
# stay in registers.

cdef enum:
    TILE = 32


cdef inline void copy_tiles(
    double *tiles, const double *rows, Py_ssize_t count, Py_ssize_t width, Py_ssize_t first
) noexcept nogil:
    """Copy rows[:count, first : first + TILE], where a row holds `width` draws. The last draw fills any gap."""
    cdef Py_ssize_t j, m
    for j in range(count):
        if first + TILE <= width:
            memcpy(tiles + j * TILE, rows + j * width + first, TILE * sizeof(double))
        else:
            for m in range(TILE):
                tiles[j * TILE + m] = rows[j * width + min(first + m, width - 1)]


cdef inline void combine(double *out, const double *coefficients, const double *tiles, Py_ssize_t count) noexcept nogil:
    """out = Σ_j coefficients[j] · tiles[j], in two sums that the processor overlaps."""
    cdef double even[TILE]
    cdef double odd[TILE]
    cdef Py_ssize_t pair, j, m
    for m in range(TILE):
        even[m] = coefficients[count - 1] * tiles[(count - 1) * TILE + m] if count % 2 else 0
        odd[m] = 0
    for pair in range(count // 2):
        j = 2 * pair
        for m in range(TILE):
            even[m] += coefficients[j] * tiles[j * TILE + m]
            odd[m] += coefficients[j + 1] * tiles[(j + 1) * TILE + m]
    for m in range(TILE):
        out[m] = even[m] + odd[m]


def aligned(shape):
    """An empty array that starts on a cache line, so that no load of a tile straddles two."""
    cdef Py_ssize_t size = math.prod(shape)
    cdef double[::1] room = np.empty(size + 8)
    cdef Py_ssize_t skip = (64 - <size_t> &room[0] % 64) // 8
    return room.base[skip : skip + size].reshape(shape)
