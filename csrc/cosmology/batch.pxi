# Universes side by side, one in each lane of a vector.
#
# Code that takes `Lanes` is built twice. For Many, the loops over lanes vectorise, and so no universe's result depends
# on its neighbours. For One, which serves the fitting engine, those loops vanish and the loops over nodes vectorise.

cdef enum:
    LANES = 32
    NODES = 67
    PANEL = 5
    ALIGNMENT = 8  # In doubles.

cdef struct One:
    double lane[1]

cdef struct Many:
    double lane[LANES]

ctypedef fused Lanes:
    One
    Many

ctypedef double (*Entry)(Py_ssize_t address, Py_ssize_t size) noexcept nogil

cdef enum Form:
    W, DENSITY, RATE, DISTANCE  # In the order of FORMS.

cdef Py_ssize_t OMEGA_M = SLOTS.index("Omega_m0")
cdef Py_ssize_t OMEGA_K = SLOTS.index("Omega_k0")
cdef Py_ssize_t H0 = SLOTS.index("H0")
cdef double RAISED = entries.RAISED


cdef struct Functions:
    Py_ssize_t count, arguments, slots
    const int64_t *entries
    const int64_t *places
    double *raised


cdef struct Radiation:
    double photons, massless, neutrinos
    Py_ssize_t count
    const double *weights
    const double *momenta
    const double *masses


cdef struct Expansion:
    Form form
    Functions functions
    Radiation radiation


cdef struct Sites:
    Py_ssize_t count
    const double *t
    const double *z
    const int64_t *order
    const int64_t *first
    const double *weights
    const double *radiation


cdef struct Batch:
    # Today's shares of the critical density. That of radiation is for each unit of its ω.
    double matter[LANES]
    double curvature[LANES]
    double radiation[LANES]
    double dark[LANES]
    # χ and ln ρ at the last node.
    double edge_distance[LANES]
    double edge_density[LANES]
    # Whether a lane is unused, or its universe has turned out impossible. No function is called for it again.
    int64_t lost[LANES]
    Py_ssize_t width
    # By [slot, lane], and g and log10 h by [site, lane].
    double *values
    double *excess
    double *log_rate
    # The careful integral's χ and h by [site], for one lane at a time.
    double *distance
    double *rate
    # By lane: the two ends of a squeeze, and the values at which they were found. They must start as NaN.
    double *reaches
    # For the entries.
    double *block


cdef inline Py_ssize_t width_of(const Lanes *rows) noexcept nogil:
    return sizeof(Lanes) // sizeof(double)


cdef inline double square(double x) noexcept nogil:
    return x * x


cdef inline double *aligned(double *room) noexcept nogil:
    return room + (-(<size_t> room // sizeof(double))) % ALIGNMENT


cdef inline Py_ssize_t block_size(const Expansion *expansion, const Sites *sites) noexcept nogil:
    return 2 * max(sites.count, <Py_ssize_t> NODES) + expansion.functions.arguments


cdef inline Py_ssize_t batch_size(const Expansion *expansion, const Sites *sites, Py_ssize_t width) noexcept nogil:
    """The doubles that `lay_out` takes. Values have one more slot than the model's, for the data set."""
    for_each_lane = (expansion.functions.slots + 1) + 2 * sites.count + (2 + expansion.functions.slots)
    return width * for_each_lane + 2 * sites.count + block_size(expansion, sites)


cdef inline void lay_out(
    Batch *batch, const Expansion *expansion, const Sites *sites, Py_ssize_t width, double *room
) noexcept nogil:
    batch.width = width
    batch.values = room
    batch.excess = batch.values + width * (expansion.functions.slots + 1)
    batch.log_rate = batch.excess + width * sites.count
    batch.distance = batch.log_rate + width * sites.count
    batch.rate = batch.distance + sites.count
    batch.reaches = batch.rate + sites.count
    batch.block = batch.reaches + width * (2 + expansion.functions.slots)


cdef inline void take_row(Batch *batch, const double *values, Py_ssize_t slots) noexcept nogil:
    """For a batch of One."""
    batch.lost[0] = False
    memcpy(batch.values, values, slots * sizeof(double))


cdef inline void give_rows(const Lanes *source, Py_ssize_t size, Py_ssize_t count, double *rows) noexcept nogil:
    """rows[lane, k] = source[k] for the first `count` lanes."""
    for l in range(count):
        for k in range(size):
            rows[l * size + k] = source[k].lane[l]


cdef inline void fill(Lanes *row, double value) noexcept nogil:
    for l in range(width_of(row)):
        row.lane[l] = value


cdef inline void add_dot(const double *weights, const Lanes *rows, Py_ssize_t count, Lanes *total) noexcept nogil:
    """Add Σ weights[k] rows[k]."""
    cdef Lanes running = total[0]
    cdef double partial[16]
    cdef Py_ssize_t done = 0
    if Lanes is One:
        if count >= 32:  # One long sum would wait on each of its own terms.
            done = count - count % 16
            for i in range(16):
                partial[i] = 0
            for group in range(count // 16):
                for i in range(16):
                    partial[i] += weights[16 * group + i] * rows[16 * group + i].lane[0]
            for i in range(16):
                running.lane[0] += partial[i]
    for k in range(done, count):
        weight = weights[k]
        for l in range(width_of(rows)):
            running.lane[l] += weight * rows[k].lane[l]
    total[0] = running


cdef inline void add_four(
    const double *rows, Py_ssize_t stride, const Lanes *multiples, Py_ssize_t size, Lanes *out
) noexcept nogil:
    """Add Σ multiples[i] rows[i, k] to out[k], over four rows of a matrix. One at a time would wait on the stores."""
    cdef Lanes a = multiples[0], b = multiples[1], c = multiples[2], d = multiples[3]
    for k in range(size):
        first = rows[k]
        second = rows[stride + k]
        third = rows[2 * stride + k]
        fourth = rows[3 * stride + k]
        for l in range(width_of(out)):
            half = out[k].lane[l] + first * a.lane[l] + second * b.lane[l]
            out[k].lane[l] = half + third * c.lane[l] + fourth * d.lane[l]


cdef inline void apply(
    const Functions *functions, Py_ssize_t which, Batch *batch, Py_ssize_t lane, Py_ssize_t size
) noexcept nogil:
    """Put one function's values at the redshifts block[:size] into block[size : 2 size]. They are NaN if it raises."""
    block = batch.block
    for k in range(functions.arguments):
        block[2 * size + k] = batch.values[functions.places[which * functions.arguments + k] * batch.width + lane]
    if (<Entry> functions.entries[which])(<Py_ssize_t> block, size) == RAISED:
        for k in range(functions.slots):
            functions.raised[k] = batch.values[k * batch.width + lane]
        for i in range(size):
            block[size + i] = NAN


cdef inline void apply_to_all(const Functions *functions, Batch *batch, Py_ssize_t size, Lanes *given) noexcept nogil:
    """The model's own function by [redshift, lane]."""
    for l in range(width_of(given)):
        if batch.lost[l]:
            for j in range(size):
                given[j].lane[l] = 1
        else:
            apply(functions, 0, batch, l, size)
            found = batch.block + size
            for j in range(size):
                given[j].lane[l] = found[j]
