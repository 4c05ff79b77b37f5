# The quick integral, which takes the function on the nodes alone. That serves a smooth model, and any other gets the
# careful integral too. docs/methods/distances.md has their accuracy.

# A sixth difference of log10 h this large comes from a jump of 5e-6, or from a curve that the nodes follow to 2e-5.
cdef double ROUGH = 2e-5

cdef double MEAN_WEIGHTS[NODES]
MEAN_WEIGHTS[:] = [1.0 / (24 * max(n, 1)) for n in range(NODES)]


cdef inline void running_mean(const Lanes *f, Lanes *out) noexcept nogil:
    """out[j] is the mean, between nodes 0 and j, of the local cubics through f.

    The one in expansion/nodes.pxi takes any size, in several passes. Here that costs a tenth of the whole χ².
    """
    cdef Lanes total
    cdef Py_ssize_t last = NODES - 1
    for l in range(width_of(f)):
        total.lane[l] = 9 * f[0].lane[l] + 19 * f[1].lane[l] - 5 * f[2].lane[l] + f[3].lane[l]
        out[0].lane[l] = f[0].lane[l]
        out[1].lane[l] = total.lane[l] * MEAN_WEIGHTS[1]
    for j in range(2, last):
        for l in range(width_of(f)):
            total.lane[l] += 13 * (f[j - 1].lane[l] + f[j].lane[l]) - (f[j - 2].lane[l] + f[j + 1].lane[l])
            out[j].lane[l] = total.lane[l] * MEAN_WEIGHTS[j]
    for l in range(width_of(f)):
        end = 9 * f[last].lane[l] + 19 * f[last - 1].lane[l] - 5 * f[last - 2].lane[l] + f[last - 3].lane[l]
        out[last].lane[l] = (total.lane[l] + end) * MEAN_WEIGHTS[last]


cdef inline void trace_on_nodes(
    const Expansion *expansion, const Sites *sites, Batch *batch, Lanes *excess, Lanes *log_rate
) noexcept nogil:
    """A lane is lost if its model never reaches the last node, or is past its antipode there."""
    cdef Lanes given[NODES]
    cdef int64_t lost[LANES]
    width = width_of(excess)
    z = sites.z
    t = sites.t
    for j in range(NODES):
        batch.block[j] = max(z[j], NEAREST)
    apply_to_all(&expansion.functions, batch, NODES, &given[0])
    for l in range(width):
        lost[l] = batch.lost[l]
    if expansion.form == W:
        running_mean(&given[0], excess)
        for l in range(width):
            batch.edge_density[l] = 3 * (1 + excess[NODES - 1].lane[l]) * t[NODES - 1]
            lost[l] |= not fabs(batch.edge_density[l]) < INFINITY
        for j in range(NODES):
            for l in range(width):
                given[j].lane[l] = exp_of_any(3 * (1 + excess[j].lane[l]) * t[j])
    if expansion.form == RATE:
        for j in range(NODES):
            for l in range(width):
                given[j].lane[l] *= fabs(given[j].lane[l])
    else:
        for j in range(NODES):
            for l in range(width):
                given[j].lane[l] = rate_squared(batch, l, 1 + z[j], given[j].lane[l], sites.radiation[j])
    for j in range(NODES):
        stretch = 1 + z[j]
        for l in range(width):
            squared = given[j].lane[l]
            lost[l] |= is_impossible(squared)
            given[j].lane[l] = stretch / sqrt(squared)
            log_rate[j].lane[l] = log_of_normal(squared) * (0.5 * M_LOG10E)
    running_mean(&given[0], excess)
    cdef int64_t is_curved = False
    for l in range(width):
        batch.edge_distance[l] = excess[NODES - 1].lane[l] * t[NODES - 1]
        is_curved |= batch.curvature[l] != 0
    for j in range(NODES if is_curved else 0):
        for l in range(width):
            angle_squared = batch.curvature[l] * square(excess[j].lane[l] * t[j])
            lost[l] |= is_past_antipode(angle_squared)
            given[j].lane[l] = excess[j].lane[l] * curving(angle_squared)
    cdef const Lanes *ratios = &given[0] if is_curved else excess
    for j in range(NODES):
        for l in range(width):
            lost[l] |= not ratios[j].lane[l] > 0
            excess[j].lane[l] = log_of_normal(ratios[j].lane[l]) * M_LOG10E
    for l in range(width):
        batch.lost[l] = lost[l]


cdef inline void between_nodes(const Sites *sites, Lanes *curve) noexcept nogil:
    cdef Lanes value
    for i in range(sites.count - NODES):
        fill(&value, 0)
        add_dot(&sites.weights[4 * i], &curve[sites.first[i]], 4, &value)
        curve[NODES + i] = value


cdef inline void measure_roughness(const Lanes *curve, Lanes *out) noexcept nogil:
    """The norm of its sixth differences."""
    cdef Lanes total
    fill(&total, 0)
    for j in range(NODES - 6):
        for l in range(width_of(curve)):
            ends = curve[j].lane[l] + curve[j + 6].lane[l]
            next_to_ends = curve[j + 1].lane[l] + curve[j + 5].lane[l]
            next_to_middle = curve[j + 2].lane[l] + curve[j + 4].lane[l]
            total.lane[l] += square(ends - 6 * next_to_ends + 15 * next_to_middle - 20 * curve[j + 3].lane[l])
    for l in range(width_of(curve)):
        out.lane[l] = sqrt(total.lane[l])


cdef vector_void mix_in_careful(
    const Expansion *expansion, const Sites *sites, Batch *batch, Py_ssize_t lane, double share
) noexcept nogil:
    """Move one lane's curves by this share of the way to the careful integral's."""
    march = trace_carefully(expansion, sites, batch, lane, 2 * sites.t[1])
    batch.edge_distance[lane] += share * (march.distance - batch.edge_distance[lane])
    batch.edge_density[lane] += share * (march.log_density - batch.edge_density[lane])
    curvature = batch.curvature[lane]
    distance = batch.distance
    rate = batch.rate
    t = sites.t
    cdef int64_t lost = False
    for i in range(sites.count):
        angle_squared = curvature * square(distance[i])
        lost |= is_past_antipode(angle_squared)
        ratio = distance[i] * curving(angle_squared) / t[i]
        distance[i] = log_of_normal(ratio if t[i] else 1.0) * M_LOG10E
        rate[i] = log_of_normal(rate[i]) * M_LOG10E
    batch.lost[lane] |= lost
    for i in range(sites.count):
        place = i * batch.width + lane
        batch.excess[place] += share * (distance[i] - batch.excess[place])
        batch.log_rate[place] += share * (rate[i] - batch.log_rate[place])


cdef inline void follow(const Expansion *expansion, const Sites *sites, Batch *batch, Lanes *values) noexcept nogil:
    """Fill in g and log10 h at every site, of which the first are the nodes."""
    cdef Lanes roughness
    cdef Lanes *excess = <Lanes *> batch.excess
    cdef Lanes *log_rate = <Lanes *> batch.log_rate
    take_contents(expansion, batch, values)
    for l in range(width_of(values)):
        batch.edge_distance[l] = batch.edge_density[l] = 0
    if expansion.form == DISTANCE:
        for i in range(sites.count):
            fill(&excess[i], 0)
            fill(&log_rate[i], 0)
        fill(&roughness, INFINITY)
    else:
        trace_on_nodes(expansion, sites, batch, excess, log_rate)
        between_nodes(sites, excess)
        between_nodes(sites, log_rate)
        measure_roughness(log_rate, &roughness)
    for l in range(width_of(values)):
        # The careful integral comes in by degrees, since a minimiser would stop at a step in χ².
        if roughness.lane[l] > ROUGH and not batch.lost[l]:
            mix_in_careful(expansion, sites, batch, l, min(roughness.lane[l] / ROUGH - 1, 1.0))
