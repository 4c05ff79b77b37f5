# The careful integral, of one lane at a time. It chooses its own steps, and so finds a jump or a kink.

# The integrals, over the first 1, 2, 3 and 4 steps, of the quartic through five evenly spaced values.
cdef double QUARTIC[4][PANEL]
QUARTIC[0][:] = [each / 720.0 for each in (251, 646, -264, 106, -19)]
QUARTIC[1][:] = [each / 90.0 for each in (29, 124, 24, 4, -1)]
QUARTIC[2][:] = [each / 80.0 for each in (27, 102, 72, 42, -3)]
QUARTIC[3][:] = [each / 45.0 for each in (14, 64, 24, 64, 14)]

cdef double NEAREST = friedmann.NEAREST
cdef double PANEL_TOLERANCE = 1e-10
cdef int MOST_FAILURES = 2000  # A jump takes some 50, and a pole has no end of them.
cdef double DERIVATIVE_STEP = 1e-4  # In ln(1+z).


cdef struct March:
    # How far it has come: t = ln(1+z), χ, ln ρ and h. Then its next panel's length, and the most that that may be.
    double t, distance, log_density, rate, length, longest
    int failures


cdef struct Panel:
    # The rise of χ and of ln ρ, their error, and h at the end.
    double gain, rise, error, rate


cdef inline March march_from(double t, double distance, double log_density, double longest) noexcept nogil:
    return March(t=t, distance=distance, log_density=log_density, rate=1, length=longest, longest=longest, failures=0)


cdef inline double fourth_difference(const double *f) noexcept nogil:
    return fabs(f[0] - 4 * f[1] + 6 * f[2] - 4 * f[3] + f[4])


cdef inline double quartic_integral(const double *f, int steps) noexcept nogil:
    weights = &QUARTIC[steps - 1][0]
    return weights[0] * f[0] + weights[1] * f[1] + weights[2] * f[2] + weights[3] * f[3] + weights[4] * f[4]


cdef inline Panel panel_of(
    const Expansion *expansion, Batch *batch, Py_ssize_t lane, double step, double log_density
) noexcept nogil:
    """Over the five redshifts at the head of the block."""
    cdef double integrand[PANEL]
    panel = Panel(gain=0, rise=0, error=0, rate=0)
    apply(&expansion.functions, 0, batch, lane, PANEL)
    given = batch.block + PANEL
    for k in range(PANEL):
        stretch = 1 + batch.block[k]
        density = given[k]
        if expansion.form == W:
            panel.rise = 3 * step * (k + quartic_integral(given, k)) if k else 0.0
            density = exp(log_density + panel.rise)
        if expansion.form == RATE:
            panel.rate = given[k]
        else:
            panel.rate = sqrt(rate_squared(batch, lane, stretch, density, radiation_at(&expansion.radiation, stretch)))
        integrand[k] = NAN if is_impossible(panel.rate) else stretch / panel.rate
    panel.gain = step * quartic_integral(integrand, 4)
    panel.error = step * (fourth_difference(integrand) + (fourth_difference(given) if expansion.form == W else 0.0))
    return panel


cdef vector_void march_to(
    const Expansion *expansion, Batch *batch, Py_ssize_t lane, March *march, double z
) noexcept nogil:
    """Its distance and its rate are NaN beyond a model's reach."""
    cdef bint arrives
    target = log1p(z)
    while march.t < target and not isnan(march.distance):
        arrives = march.t + march.length >= target
        end = target if arrives else march.t + march.length
        step = (end - march.t) / 4
        for k in range(PANEL):
            # The last is z to the last bit, which decides the side of a jump.
            batch.block[k] = max(z if arrives and k == PANEL - 1 else expm1(march.t + k * step), NEAREST)
        panel = panel_of(expansion, batch, lane, step, march.log_density)
        march.rate = panel.rate
        if panel.error > PANEL_TOLERANCE:
            march.length = 2 * step
            march.failures += 1
            if march.failures >= MOST_FAILURES:
                march.distance = NAN
        else:
            march.t = end
            march.distance += panel.gain
            march.log_density += panel.rise
            if panel.error < PANEL_TOLERANCE / 32:
                march.length = min(2 * march.length, march.longest)
    if isnan(march.distance):
        march.rate = NAN


cdef vector_void differentiate(
    const Expansion *expansion, const Sites *sites, Batch *batch, Py_ssize_t lane
) noexcept nogil:
    """χ and h of a flat model whose function is D_L. Then 1/h is the slope of D_M."""
    count = sites.count
    z = sites.z
    at = batch.block
    given = batch.block + count
    distance = batch.distance
    rate = batch.rate
    for side in range(-1, 2):
        for i in range(count):
            at[i] = max(z[i] + side * min(DERIVATIVE_STEP * (1 + z[i]), z[i] / 2), NEAREST)
        apply(&expansion.functions, 0, batch, lane, count)
        if side > 0:
            for i in range(count):
                rate[i] = 2 * (at[i] - z[i]) / (given[i] / (1 + at[i]) - rate[i])
        else:
            transverse = rate if side < 0 else distance
            for i in range(count):
                transverse[i] = given[i] / (1 + at[i])
    cdef bint reached = True
    for i in range(count):
        site = sites.order[i]
        if z[site] <= 2 * NEAREST:
            distance[site] = z[site]
            rate[site] = 1
        reached = reached and not is_impossible(rate[site]) and distance[site] >= 0
        if not reached:
            distance[site] = rate[site] = NAN


cdef inline March trace_carefully(
    const Expansion *expansion, const Sites *sites, Batch *batch, Py_ssize_t lane, double longest
) noexcept nogil:
    """It leaves χ and h at every site, from panels of at most this length in t."""
    march = march_from(0, 0, 0, longest)
    if expansion.form == DISTANCE:
        differentiate(expansion, sites, batch, lane)
        return march
    for i in range(sites.count):
        site = sites.order[i]
        march_to(expansion, batch, lane, &march, sites.z[site])
        batch.distance[site] = march.distance
        batch.rate[site] = march.rate
    return march
