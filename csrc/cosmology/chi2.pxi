# The χ² of a model: its curve, and then each kind of data's term. kernels/fits/chi2.py describes the tables.

cdef Py_ssize_t H_RD = SLOTS.index("h_rd")
cdef Py_ssize_t PHYSICAL_MATTER = SLOTS.index("omega_m")
cdef Py_ssize_t H0_MODULUS = SLOTS.index("H0_modulus")


cdef struct Layout:
    Py_ssize_t slots
    const int64_t *places
    const double *held
    const int64_t *relative
    bint by_r_d, is_constrained
    Squeeze squeeze


cdef struct Quadratic:
    bint is_wanted
    const double *fisher
    const double *scores
    const double *constants


cdef struct Scaled:
    Py_ssize_t rows, terms
    const double *base
    const double *distance_power
    const double *rate_power
    const double *design
    const int64_t *scale
    const int64_t *power
    const double *data


cdef struct Galaxies:
    Py_ssize_t count
    const double *z
    const double *velocity_variance
    const double *skew
    const double *distances
    const double *widths


cdef struct Linear:
    Py_ssize_t rows
    bint reads_nodes
    const double *by_value
    const double *by_node
    const double *data


cdef struct Tables:
    Expansion expansion
    Sites sites
    Early early
    Layout layout
    Quadratic quadratic
    Scaled scaled
    Galaxies galaxies
    Linear linear


cdef inline Py_ssize_t room_for_terms(const Tables *tables) noexcept nogil:
    """For each lane: what is expected of the scaled rows and the linear ones, their data, and the scaled terms."""
    return 2 * (tables.scaled.rows + tables.linear.rows) + tables.scaled.terms


cdef inline Py_ssize_t room_for(const Tables *tables, Py_ssize_t width) noexcept nogil:
    return ALIGNMENT + width * room_for_terms(tables) + batch_size(&tables.expansion, &tables.sites, width)


cdef inline void take_measured(
    const Layout *layout, const Lanes *values, const double *table, Py_ssize_t size, Lanes *out
) noexcept nogil:
    """Each lane's own row of table[data set, k]."""
    cdef const double *sets = &values[layout.slots - 1].lane[0]
    if layout.places[layout.slots - 1] < 0:
        for k in range(size):
            fill(&out[k], table[<Py_ssize_t> sets[0] * size + k])
        return
    for l in range(width_of(out)):
        row = table + <Py_ssize_t> sets[l] * size
        for k in range(size):
            out[k].lane[l] = row[k]


cdef inline void add_squares(const Lanes *data, const Lanes *expected, Py_ssize_t rows, Lanes *chi2) noexcept nogil:
    for row in range(rows):
        for l in range(width_of(data)):
            chi2.lane[l] += square(data[row].lane[l] - expected[row].lane[l])


cdef inline void expect_scaled(
    const Tables *tables, const Batch *batch, Lanes *values, const Lanes *data, Lanes *measures, Lanes *expected
) noexcept nogil:
    """It also turns relative scales into their values."""
    cdef Lanes total, overlap, factor
    cdef const Lanes *excess = <Lanes *> batch.excess + NODES
    cdef const Lanes *log_rate = <Lanes *> batch.log_rate + NODES
    cdef Scaled scaled = tables.scaled
    width = width_of(values)
    for k in range(scaled.terms):
        base = scaled.base[k]
        distance_power = scaled.distance_power[k]
        rate_power = scaled.rate_power[k]
        for l in range(width):
            measure = base + distance_power * excess[k].lane[l] + rate_power * log_rate[k].lane[l]
            measures[k].lane[l] = exp_of_any(M_LN10 * measure)
    for row in range(scaled.rows):
        fill(&total, 0)
        add_dot(scaled.design + row * scaled.terms, measures, scaled.terms, &total)
        expected[row] = total
    for scale in range(H_RD, H0 + 1):
        power = tables.layout.relative[scale]
        if not power:
            continue
        fill(&total, 0)
        fill(&overlap, 0)
        for row in range(scaled.rows):
            if scaled.scale[row] == scale and scaled.power[row]:
                for l in range(width):
                    total.lane[l] += square(expected[row].lane[l])
                    overlap.lane[l] += expected[row].lane[l] * data[row].lane[l]
        for l in range(width):
            best = overlap.lane[l] / total.lane[l] if power > 0 else total.lane[l] / overlap.lane[l]
            values[scale].lane[l] *= best if total.lane[l] else 1.0
    for row in range(scaled.rows):
        factor = values[scaled.scale[row]]
        if scaled.power[row] > 0:
            for l in range(width):
                expected[row].lane[l] *= factor.lane[l]
        elif scaled.power[row] < 0:
            for l in range(width):
                expected[row].lane[l] /= factor.lane[l]


cdef inline void expect_linear(const Tables *tables, const Batch *batch, Lanes *values, Lanes *expected) noexcept nogil:
    cdef Lanes total = values[H0]
    cdef const Lanes *curve = <Lanes *> batch.excess
    for l in range(width_of(values)):
        total.lane[l] = log_of_normal(total.lane[l]) * (5 * M_LOG10E)
    values[H0_MODULUS] = total
    for row in range(tables.linear.rows):
        fill(&total, 0)
        add_dot(tables.linear.by_value + row * tables.layout.slots, values, tables.layout.slots, &total)
        if tables.linear.reads_nodes:
            add_dot(tables.linear.by_node + row * NODES, curve, NODES, &total)
        expected[row] = total


cdef inline void add_quadratic(const Tables *tables, const Lanes *values, const Lanes *g, Lanes *chi2) noexcept nogil:
    """It reads only the lower triangle, as 2 Σ g_m (F_mm g_m / 2 + Σ_{j>m} F_jm g_j − score_m)."""
    cdef Lanes pulled[NODES]
    cdef Lanes total
    fisher = tables.quadratic.fisher
    width = width_of(g)
    take_measured(&tables.layout, values, tables.quadratic.scores, NODES, &pulled[0])
    for m in range(NODES):
        half = fisher[m * NODES + m] / 2
        for l in range(width):
            pulled[m].lane[l] = half * g[m].lane[l] - pulled[m].lane[l]
    for first in range(NODES % 4 - 4, NODES, 4):
        if first > 0:
            add_four(fisher + first * NODES, NODES, g + first, first, &pulled[0])
        for j in range(max(first, 0) + 1, first + 4):
            for m in range(max(first, 0), j):
                weight = fisher[j * NODES + m]
                for l in range(width):
                    pulled[m].lane[l] += weight * g[j].lane[l]
    take_measured(&tables.layout, values, tables.quadratic.constants, 1, &total)
    for m in range(NODES):
        for l in range(width):
            total.lane[l] += 2 * g[m].lane[l] * pulled[m].lane[l]
    for l in range(width):
        chi2.lane[l] += total.lane[l]


cdef rare_double masers_chi2(const Tables *tables, const Batch *batch, Py_ssize_t lane) noexcept nogil:
    cdef Galaxies galaxies = tables.galaxies
    cdef const double *values = batch.values + lane
    cdef Py_ssize_t first = <Py_ssize_t> values[(tables.layout.slots - 1) * batch.width] * galaxies.count
    cdef double total = 0
    for i in range(galaxies.count):
        place = (tables.sites.count - galaxies.count + i) * batch.width + lane
        z = galaxies.z[i]
        transverse = log1p(z) * exp_of_any(M_LN10 * batch.excess[place])
        rate = exp_of_any(M_LN10 * batch.log_rate[place])
        arc = arc_at(z, transverse, rate, values[OMEGA_K * batch.width], values[H0 * batch.width])
        galaxy = Galaxy(
            variance=galaxies.velocity_variance[i],
            measured=galaxies.distances[first + i],
            width=galaxies.widths[first + i],
            skew=galaxies.skew[i],
        )
        total += least_chi2(galaxy, arc)
    return total


cdef inline bint take_points(
    const Tables *tables, Batch *batch, const double *points, Py_ssize_t size, Py_ssize_t count, Lanes *values
) noexcept nogil:
    """Turn `count` rows of `size` parameters into values. False if the constraints allow none of them."""
    cdef const Layout *layout = &tables.layout
    for k in range(layout.slots):
        if layout.places[k] < 0:
            fill(&values[k], layout.held[k])
        else:
            for l in range(width_of(values)):
                values[k].lane[l] = points[min(l, count - 1) * size + layout.places[k]]
    for l in range(width_of(values)):
        batch.lost[l] = l >= count
    allowed = count
    if layout.squeeze.slot >= 0:
        squeeze_in(&tables.expansion.functions, layout.squeeze, batch, count)
    for l in range(count):
        if layout.is_constrained and not holds(&tables.expansion.functions, batch, l):
            batch.lost[l] = True
            allowed -= 1
    return allowed > 0


cdef inline void find_chi2(const Tables *tables, Batch *batch, Lanes *expected, Lanes *chi2) noexcept nogil:
    """It is inf in a lane that is lost. `expected` is at the head of the `room_for_terms`."""
    cdef Lanes *values = <Lanes *> batch.values
    scaled = tables.scaled.rows
    linear = tables.linear.rows
    cdef Lanes *data = expected + scaled + linear
    width = width_of(chi2)
    follow(&tables.expansion, &tables.sites, batch, values)
    if tables.early.is_wanted:
        recombine(&tables.expansion, &tables.early, &tables.sites, batch, values)
    for l in range(width if tables.layout.by_r_d else 0):
        values[H_RD].lane[l] = values[H0].lane[l] * values[R_D].lane[l] / 100
    take_measured(&tables.layout, values, tables.scaled.data, scaled, data)
    expect_scaled(tables, batch, values, data, data + scaled + linear, expected)
    for l in range(width):
        values[R_D].lane[l] = 100 * values[H_RD].lane[l] / values[H0].lane[l]
    for l in range(width):
        values[PHYSICAL_MATTER].lane[l] = batch.matter[l] * square(values[H0].lane[l] * 0.01)
    if linear:
        take_measured(&tables.layout, values, tables.linear.data, linear, data + scaled)
        expect_linear(tables, batch, values, expected + scaled)
    fill(chi2, 0)
    add_squares(data, expected, scaled + linear, chi2)
    if tables.quadratic.is_wanted:
        add_quadratic(tables, values, <Lanes *> batch.excess, chi2)
    for l in range(width if tables.galaxies.count else 0):
        if not batch.lost[l]:
            chi2.lane[l] += masers_chi2(tables, batch, l)
    for l in range(width):
        chi2.lane[l] = chi2.lane[l] if (chi2.lane[l] < INFINITY) & (batch.lost[l] == 0) else INFINITY
