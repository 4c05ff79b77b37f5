# Friedmann's equation for any model. h is H/H0, and distances are in units of c/H0.

# Of sinh(√x) / √x, which is sin(√−x) / √−x in a closed universe. They hold to 1e-12 for x up to 50.
cdef double SINH_SERIES[16]
SINH_SERIES[:] = [1 / math.factorial(2 * n + 1) for n in range(16)]


cdef inline void radiation_in_lanes(const Radiation *radiation, const Lanes *stretch, Lanes *out) noexcept nogil:
    """Its ω at 1 + z = `stretch`, less what Ωm counts: today's massive neutrinos, thinned as matter."""
    cdef Lanes energy
    fill(&energy, -radiation.neutrinos)
    for i in range(radiation.count):
        for l in range(width_of(out)):
            momentum = radiation.momenta[i] * stretch.lane[l]
            energy.lane[l] += radiation.weights[i] * sqrt(square(momentum) + square(radiation.masses[i]))
    for l in range(width_of(out)):
        x = stretch.lane[l]
        out.lane[l] = x * x * x * (radiation.massless * x + energy.lane[l])


cdef inline double radiation_at(const Radiation *radiation, double stretch) noexcept nogil:
    cdef One given, found
    given.lane[0] = stretch
    radiation_in_lanes(radiation, &given, &found)
    return found.lane[0]


cdef inline void take_contents(const Expansion *expansion, Batch *batch, const Lanes *values) noexcept nogil:
    cdef Lanes matter = values[OMEGA_M], curvature = values[OMEGA_K], h0 = values[H0]
    massless = expansion.radiation.massless
    for l in range(width_of(values)):
        batch.matter[l] = matter.lane[l]
        batch.curvature[l] = curvature.lane[l]
        batch.radiation[l] = square(100 / h0.lane[l])
        batch.dark[l] = 1 - matter.lane[l] - curvature.lane[l] - massless * batch.radiation[l]


cdef inline double rate_squared(
    const Batch *batch, Py_ssize_t l, double stretch, double density, double radiation
) noexcept nogil:
    """At 1 + z = `stretch`, given dark energy's `density` over today's, and radiation's ω."""
    ordinary = stretch * stretch * (batch.matter[l] * stretch + batch.curvature[l])
    return ordinary + radiation * batch.radiation[l] + batch.dark[l] * density


cdef inline double curving(double angle_squared) noexcept nogil:
    """D_M over the comoving distance χ, given Ωk χ²."""
    series = SINH_SERIES[15]
    for n in range(14, -1, -1):
        series = series * angle_squared + SINH_SERIES[n]
    return series


cdef inline bint is_past_antipode(double angle_squared) noexcept nogil:
    return not angle_squared > -M_PI * M_PI


cdef inline bint is_impossible(double value) noexcept nogil:
    """For one that must be positive and finite."""
    return not ((value > 0) & (value < INFINITY))
