# The cost of (H0, Ωm, σ_pec), with each true velocity at its best. kernels/masers/table.py has the rows of the table.

from fastcosmo.kernels.masers import table as rows

cdef Py_ssize_t VELOCITY = rows.VELOCITY, VELOCITY_ERR = rows.VELOCITY_ERR, DISTANCE = rows.DISTANCE
cdef Py_ssize_t WIDTH = rows.WIDTH, SKEW = rows.SKEW, SCATTER_WEIGHT = rows.SCATTER_WEIGHT
cdef double LEAST_VARIANCE = rows.LEAST_VARIANCE

cdef enum:
    PAIRS = 32
    ONE_VECTOR = 8


cdef struct Table:
    Py_ssize_t count
    const double *values


cdef struct Curve:
    # H0 · D_A in km/s, two derivatives by the velocity, and ∂ ln D_A / ∂Ωm.
    double distance, slope, bend, response


cdef struct Pairs:
    # Each of a galaxy and a model, whose `scale` is 1/H0. Their fits give the `least` χ², and the `velocity` there.
    double observed[PAIRS]
    double variance[PAIRS]
    double measured[PAIRS]
    double width[PAIRS]
    double skew[PAIRS]
    double scale[PAIRS]
    double matter[PAIRS]
    double least[PAIRS]
    double velocity[PAIRS]


cpdef inline Curve hubble_distance(double velocity, double matter) noexcept nogil:
    """In flat ΛCDM, at z = velocity / c.

    A Cosmology fits a polynomial to each model, and here every call has a new Ωm. The addition theorem of elliptic
    integrals gives ∫dz/E as a series in t, with |t| < 0.02 for any Ωm up to z = 1. It is NaN where E² < 0.
    """
    cdef double z = velocity * PER_LIGHT
    cdef double growth = z * (3 + z * (3 + z))  # (1 + z)³ − 1
    cdef double rate = sqrt(1 + matter * growth)
    cdef double root = sqrt((1 + rate) * (1 + rate) - matter * z * z * (2 + z))
    cdef double shared = 1 / (root * rate * (1 + z))  # One division serves for three.
    cdef double inverse_root = shared * rate * (1 + z)
    cdef double a = shared * root * rate
    cdef double slowness = shared * root * (1 + z)
    cdef double half = z * inverse_root
    cdef double cube = half * half * half
    cdef double t = matter * matter * (1 - matter) * (cube * cube)
    cdef double series = 1 + t * (-1. / 14 + t * (3. / 104 + t * (-5. / 304 + t * (7. / 640 - t * (63. / 7936)))))
    cdef double distance = 2 * half * series * a
    cdef double slope = (slowness - distance) * a
    cdef double bend = (-1.5 * matter * (1 + z) * (1 + z) * slowness * slowness * slowness - 2 * slope) * a
    cdef double half_response = -0.5 * ((1 + slowness) * growth - z * z * (2 + z)) * inverse_root * inverse_root
    cdef double t_response = matter * (2 - 3 * matter) * (cube * cube) + 6 * t * half_response
    cdef double response = half_response + t_response * (-1. / 14 + t * (3. / 52 - 1. / 196))
    return Curve(distance * LIGHT, slope, bend * PER_LIGHT, response)


cdef inline double entry(Table table, Py_ssize_t row, Py_ssize_t galaxy) noexcept nogil:
    return table.values[row * table.count + galaxy]


cdef inline double own_variance(Table table, Py_ssize_t i) noexcept nogil:
    """That of a galaxy's velocity, without σ_pec."""
    return entry(table, VELOCITY_ERR, i) * entry(table, VELOCITY_ERR, i) + LEAST_VARIANCE


cdef inline double scatter_term(double weight, double variance) noexcept nogil:
    """What a galaxy pays for σ_pec² = `variance`: ln of its total variance, whose other parts sum to 1 / `weight`."""
    return log_of_normal(1 + weight * variance)


cdef inline Arc flat_arc(double velocity, double scale, double matter) noexcept nogil:
    cdef Curve curve = hubble_distance(velocity, matter)
    return Arc(scale * curve.distance, scale * curve.slope, scale * curve.bend)


cdef inline void pair_up(
    Pairs *pairs, Py_ssize_t k, Table table, Py_ssize_t i, double scale, double matter, double sigma_pec
) noexcept nogil:
    pairs.observed[k] = entry(table, VELOCITY, i)
    pairs.variance[k] = own_variance(table, i) + sigma_pec * sigma_pec
    pairs.measured[k] = entry(table, DISTANCE, i)
    pairs.width[k] = entry(table, WIDTH, i)
    pairs.skew[k] = entry(table, SKEW, i)
    pairs.scale[k] = scale
    pairs.matter[k] = matter


cdef inline Galaxy galaxy_of(const Pairs *pairs, Py_ssize_t k) noexcept nogil:
    return Galaxy(pairs.variance[k], pairs.measured[k], pairs.width[k], pairs.skew[k])


cdef inline void fit_pairs(Pairs *pairs, Py_ssize_t count) noexcept nogil:
    """Three steps settle nearly every one. Each has a loop of its own, so that several vectors are under way."""
    cdef Py_ssize_t k
    cdef Arc arc
    cdef Move move
    cdef double shifts[PAIRS]
    cdef double arcs[3][PAIRS]
    for k in range(count):
        arc = flat_arc(pairs.observed[k], pairs.scale[k], pairs.matter[k])
        shifts[k] = first_shift(galaxy_of(pairs, k), arc)
        keep(arcs, k, along(arc, shifts[k]))
    for k in range(count):
        shifts[k] += newton(galaxy_of(pairs, k), shifts[k], Arc(arcs[0][k], arcs[1][k], arcs[2][k])).step
    for k in range(count):
        keep(arcs, k, flat_arc(pairs.observed[k] + shifts[k], pairs.scale[k], pairs.matter[k]))
    for k in range(count):
        move = newton(galaxy_of(pairs, k), shifts[k], Arc(arcs[0][k], arcs[1][k], arcs[2][k]))
        pairs.least[k] = move.chi2 - move.gain if is_settled(move) else NAN
        pairs.velocity[k] = pairs.observed[k] + shifts[k] + move.step
    for k in range(count):
        if isnan(pairs.least[k]):
            pairs.least[k] = fit_patiently(pairs, k)


cdef inline void keep(double arcs[3][PAIRS], Py_ssize_t k, Arc arc) noexcept nogil:
    arcs[0][k] = arc.distance
    arcs[1][k] = arc.slope
    arcs[2][k] = arc.bend


cdef rare_double fit_patiently(Pairs *pairs, Py_ssize_t k) noexcept nogil:
    """Returns the least χ², however many steps it takes, and sets the velocity."""
    cdef Galaxy galaxy = galaxy_of(pairs, k)
    cdef double observed = pairs.observed[k], scale = pairs.scale[k], matter = pairs.matter[k]
    cdef double step = first_shift(galaxy, flat_arc(observed, scale, matter))
    cdef double shift = 0, least = INFINITY
    cdef Move move
    for _ in range(200):
        move = newton(galaxy, shift + step, flat_arc(observed + shift + step, scale, matter))
        if move.chi2 <= least * (1 + 1e-12) + 1e-12:
            shift += step
            step = move.step
            least = move.chi2
            if is_settled(move):
                pairs.velocity[k] = observed + shift + step
                return move.chi2 - move.gain
        elif fabs(step) > 0:
            step /= 2
        else:
            break
    pairs.velocity[k] = NAN
    return INFINITY


cdef vector_void add_galaxies(const double *params, Table table, double *cost) noexcept nogil:
    """For one model. The last galaxy fills any spare pairs."""
    cdef Pairs pairs
    cdef Py_ssize_t group, k, i
    cdef double scale = 1 / params[0], sigma_pec = params[2]
    for group in range((table.count + ONE_VECTOR - 1) // ONE_VECTOR):
        for k in range(ONE_VECTOR):
            pair_up(&pairs, k, table, min(group * ONE_VECTOR + k, table.count - 1), scale, params[1], sigma_pec)
        fit_pairs(&pairs, ONE_VECTOR)
        for k in range(min(<Py_ssize_t> ONE_VECTOR, table.count - group * ONE_VECTOR)):
            cost[0] += pairs.least[k]
    for i in range(table.count):
        if entry(table, SCATTER_WEIGHT, i):
            cost[0] += scatter_term(entry(table, SCATTER_WEIGHT, i), sigma_pec * sigma_pec)


cdef double linked_cost(Py_ssize_t address, Py_ssize_t size) noexcept nogil:
    cdef const double *link = <double *> address
    cdef double cost = 0
    add_galaxies(link, Table(<Py_ssize_t> link[size], link + size + 1), &cost)
    return cost


COST = <Py_ssize_t> &linked_cost


def link_to(table, Py_ssize_t size):
    link = np.empty(size + 1 + table.size)
    link[size] = table.shape[1]
    link[size + 1 :] = table.ravel()
    return link


def fit_velocities(
    const double[:, :] points,
    const double[:, ::1] table,
    double[::1] costs,
    double[:, ::1] out,
    Py_ssize_t start,
    Py_ssize_t stop,
):
    cdef Py_ssize_t group, k, point
    cdef Models models
    with nogil:
        for group in range((stop - start + PAIRS - 1) // PAIRS):
            models.first = start + group * PAIRS
            models.count = min(<Py_ssize_t> PAIRS, stop - models.first)
            for k in range(PAIRS):
                point = models.first + min(k, models.count - 1)
                models.scale[k] = 1 / points[0, point]
                models.matter[k] = points[1, point]
                models.sigma_pec[k] = points[2, point]
            fit_models(&models, Table(table.shape[1], &table[0, 0]), &costs[0], &out[0, 0], out.shape[1])


cdef struct Models:
    # So many from the `first` on. The last fills any spare pairs.
    Py_ssize_t first, count
    double scale[PAIRS]
    double matter[PAIRS]
    double sigma_pec[PAIRS]


cdef vector_void fit_models(
    const Models *models, Table table, double *costs, double *velocities, Py_ssize_t points
) noexcept nogil:
    cdef Pairs pairs
    cdef Py_ssize_t i, k
    cdef double weight
    for i in range(table.count):
        for k in range(PAIRS):
            pair_up(&pairs, k, table, i, models.scale[k], models.matter[k], models.sigma_pec[k])
        fit_pairs(&pairs, PAIRS)
        weight = entry(table, SCATTER_WEIGHT, i)
        if weight:
            for k in range(PAIRS):
                pairs.least[k] += scatter_term(weight, models.sigma_pec[k] * models.sigma_pec[k])
        for k in range(models.count):
            costs[models.first + k] += pairs.least[k]
            velocities[i * points + models.first + k] = pairs.velocity[k]


def true_distances(const double[:, :] points, const double[:, :] velocities):
    found = np.empty((2, velocities.shape[0], velocities.shape[1]))
    cdef double[:, :, ::1] out = found
    cdef Py_ssize_t i, k
    cdef Arc arc
    with nogil:
        for i in range(velocities.shape[0]):
            for k in range(velocities.shape[1]):
                arc = flat_arc(velocities[i, k], 1 / points[0, k], points[1, k])
                out[0, i, k] = arc.distance
                out[1, i, k] = arc.slope
    return found
