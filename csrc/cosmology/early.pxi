# The early universe of a model that has radiation: the sound horizon, and its angle at last scattering.
#
# The function is called once, on Chebyshev points of ln(1+z) from the last node out to z = FAR, and on Gauss points of
# the scale factor beyond. The two redshifts that count lie so near FAR that one midpoint leads to each.

cdef enum:
    INNER = 24
    POINTS = 32
    TERMS = 6

CHEBYSHEV_POINTS = INNER
GAUSS_POINTS = POINTS - INNER

cdef Py_ssize_t OMEGA_B = SLOTS.index("omega_b")
cdef Py_ssize_t OMEGA_BC = SLOTS.index("omega_bc")
cdef Py_ssize_t R_D = SLOTS.index("r_d")
cdef Py_ssize_t THETA = SLOTS.index("theta_star")
cdef Py_ssize_t DARK_SHARE = SLOTS.index("dark_share")
cdef Py_ssize_t FAR_DISTANCE = SLOTS.index("far_distance")

cdef double FAR = friedmann.FAR
# The last two Chebyshev terms of a smooth model's integrand are below this, and its integral is a hundred times better.
cdef double ROUGH_EARLY = 3e-5
cdef double DARK_WEIGHT = 0.1  # About what an error in w does to that integrand, at every later point, and so smoothly.
cdef double LONGEST_EARLY_PANEL = 0.1
cdef double BEYOND_FIT = 1.5  # The polynomials are held where they are from here on, in units of their half range.

cdef double LOG_BARYONS[2]
cdef double LOG_MATTER[2]
cdef double LAST_SCATTERING[TERMS * TERMS]
cdef double DRAG[TERMS * TERMS]
LOG_BARYONS[:] = np.log(recombination.BARYONS)
LOG_MATTER[:] = np.log(recombination.MATTER)
LAST_SCATTERING[:] = np.ravel(recombination.LAST_SCATTERING)
DRAG[:] = np.ravel(recombination.DRAG)


cdef struct Early:
    bint is_wanted
    const double *z
    const double *radiation
    const double *integrals
    const double *tail
    const double *steps
    const double *weights


cdef inline double within(double value, const double *log_ends) noexcept nogil:
    scaled = (2 * log_of_normal(value) - log_ends[0] - log_ends[1]) * (1 / (log_ends[1] - log_ends[0]))
    return min(max(scaled, -BEYOND_FIT), BEYOND_FIT)


cdef inline double polynomial(const double *coefficients, double x, double y) noexcept nogil:
    total = 0.0
    for i in range(TERMS - 1, -1, -1):
        c = coefficients + TERMS * i
        total = total * x + (c[0] + y * (c[1] + y * (c[2] + y * (c[3] + y * (c[4] + y * c[5])))))
    return total


cdef inline void add_last_terms(const Early *early, const Lanes *curve, double weight, Lanes *total) noexcept nogil:
    cdef Lanes term
    for row in range(2):
        fill(&term, 0)
        add_dot(early.tail + row * INNER, curve, INNER, &term)
        for l in range(width_of(curve)):
            total.lane[l] += weight * fabs(term.lane[l])


cdef inline double sound(double loading, double stretch, double squared_rate) noexcept nogil:
    """The sound horizon's rise with the scale factor, given h², and today's 3 ω_b / 4 ω_γ."""
    return stretch * stretch / sqrt(3 * squared_rate * (1 + loading * (1 / stretch)))


cdef inline void from_far(
    const Expansion *expansion,
    const Batch *batch,
    const Lanes *z,
    const Lanes *density,
    const Lanes *loading,
    Lanes *further,
    Lanes *wider,
) noexcept nogil:
    """What the comoving distance and the sound horizon gain from FAR to z. Dark energy is taken to thin as matter."""
    cdef Lanes change, stretch, radiation
    far_scale = 1 / (1 + FAR)
    for l in range(width_of(z)):
        change.lane[l] = 1 / (1 + z.lane[l]) - far_scale
        stretch.lane[l] = 1 / (far_scale + change.lane[l] / 2)
    radiation_in_lanes(&expansion.radiation, &stretch, &radiation)
    for l in range(width_of(z)):
        x = stretch.lane[l]
        growth = x * far_scale
        squared = rate_squared(batch, l, x, density.lane[l] * growth * growth * growth, radiation.lane[l])
        further.lane[l] = -change.lane[l] * x * x / sqrt(squared)
        wider.lane[l] = change.lane[l] * sound(loading.lane[l], x, squared)


cdef inline void integrate_w(const Early *early, Batch *batch, Lanes *given, Lanes *roughness) noexcept nogil:
    """Turn w into dark energy's density over today's."""
    cdef Lanes rise[POINTS]
    width = width_of(given)
    for j in range(POINTS):
        for l in range(width):
            given[j].lane[l] = 3 * (1 + given[j].lane[l])
            rise[j].lane[l] = batch.edge_density[l]
    add_last_terms(early, given, DARK_WEIGHT, roughness)
    for j in range(0, INNER, 4):
        add_four(early.integrals + j * INNER, INNER, given + j, INNER, &rise[0])
    for j in range(INNER, POINTS):
        for l in range(width):
            mean = (given[j - 1].lane[l] + given[j].lane[l]) / 2
            rise[j].lane[l] = rise[j - 1].lane[l] + early.steps[j - INNER] * mean
    for l in range(width):
        batch.lost[l] |= not fabs(rise[POINTS - 1].lane[l]) < INFINITY
    for j in range(POINTS):
        for l in range(width):
            given[j].lane[l] = exp_of_any(rise[j].lane[l])


cdef inline void reach_far(
    const Expansion *expansion,
    const Early *early,
    const Sites *sites,
    Batch *batch,
    const Lanes *squared,
    Lanes *roughness,
    Lanes *distance,
) noexcept nogil:
    """The comoving distance to FAR, given h² at the points, and the roughness so far."""
    cdef Lanes integrand[INNER]
    cdef March march
    width = width_of(squared)
    for j in range(INNER):
        for l in range(width):
            integrand[j].lane[l] = (1 + early.z[j]) / sqrt(squared[j].lane[l])
    for l in range(width):
        distance.lane[l] = batch.edge_distance[l]
    for j in range(INNER):
        for l in range(width):
            distance.lane[l] += early.integrals[j * INNER + INNER - 1] * integrand[j].lane[l]
    add_last_terms(early, &integrand[0], 1, roughness)
    for l in range(width):
        if roughness.lane[l] > ROUGH_EARLY and not batch.lost[l]:
            march = march_from(sites.t[NODES - 1], batch.edge_distance[l], batch.edge_density[l], LONGEST_EARLY_PANEL)
            march_to(expansion, batch, l, &march, FAR)
            distance.lane[l] += min(roughness.lane[l] / ROUGH_EARLY - 1, 1.0) * (march.distance - distance.lane[l])


cdef inline void recombine(
    const Expansion *expansion, const Early *early, const Sites *sites, Batch *batch, Lanes *values
) noexcept nogil:
    """After `follow`, fill in the values from ω_bc to θ*. A lane is lost if its model has no such past."""
    cdef Lanes density[POINTS]
    cdef Lanes squared[POINTS]
    cdef Lanes roughness, distance, loading, horizon, dark_share, cold, scattering, drag, further, wider, theta
    cdef Lanes baryons = values[OMEGA_B], h0 = values[H0]
    width = width_of(values)
    for j in range(POINTS):
        batch.block[j] = early.z[j]
    apply_to_all(&expansion.functions, batch, POINTS, &density[0])
    fill(&roughness, 0)
    if expansion.form == W:
        integrate_w(early, batch, &density[0], &roughness)
    for j in range(POINTS):
        for l in range(width):
            squared[j].lane[l] = rate_squared(batch, l, 1 + early.z[j], density[j].lane[l], early.radiation[j])
            batch.lost[l] |= is_impossible(squared[j].lane[l])
    reach_far(expansion, early, sites, batch, &squared[0], &roughness, &distance)

    fill(&dark_share, 0)
    for j in range(INNER - 1, POINTS):  # A few points cannot follow a burst of it before recombination.
        for l in range(width):
            dark_share.lane[l] = max(dark_share.lane[l], fabs(batch.dark[l] * density[j].lane[l]) / squared[j].lane[l])
    for l in range(width):
        loading.lane[l] = 0.75 / expansion.radiation.photons * baryons.lane[l]
        cold.lane[l] = batch.matter[l] / batch.radiation[l] - expansion.radiation.neutrinos
        batch.lost[l] |= not ((0 < baryons.lane[l]) & (baryons.lane[l] <= cold.lane[l]))
        x = within(baryons.lane[l], LOG_BARYONS)
        y = within(cold.lane[l], LOG_MATTER)
        scattering.lane[l] = polynomial(LAST_SCATTERING, x, y)
        drag.lane[l] = polynomial(DRAG, x, y)
    fill(&horizon, 0)
    for j in range(INNER, POINTS):
        for l in range(width):
            horizon.lane[l] += early.weights[j - INNER] * sound(loading.lane[l], 1 + early.z[j], squared[j].lane[l])

    from_far(expansion, batch, &scattering, &density[INNER - 1], &loading, &further, &wider)
    for l in range(width):
        comoving = distance.lane[l] + further.lane[l]
        angle_squared = batch.curvature[l] * square(comoving)
        batch.lost[l] |= is_past_antipode(angle_squared)
        theta.lane[l] = (horizon.lane[l] + wider.lane[l]) / (comoving * curving(angle_squared))
    from_far(expansion, batch, &drag, &density[INNER - 1], &loading, &further, &wider)
    for l in range(width):
        horizon.lane[l] = (horizon.lane[l] + wider.lane[l]) * LIGHT / h0.lane[l]
    values[OMEGA_BC] = cold
    values[THETA] = theta
    values[R_D] = horizon
    values[DARK_SHARE] = dark_share
    values[FAR_DISTANCE] = distance
