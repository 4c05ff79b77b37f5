# −2 ln L of residuals under each law of candles/relation/scatter.py, with no 2π term.

cdef enum:
    BATCH = 512  # Candles taken at a time, so that all passes stay in the nearest cache.


cdef struct Residuals:
    # The r and s² of `size` candles, and room for the factors of a product.
    double residual[BATCH]
    double variance[BATCH]
    double factors[BATCH]
    Py_ssize_t size


# With t = 4 / (4 + x), Φ(−x) = t P(t) exp(−x²/2) for x ≥ 0. P is interpolated at Chebyshev points of [0, 1], to a
# relative 1.3e-10. These are the coefficients of t P(t), from the constant up.
cdef extern from *:
    """
    static const double TAIL[] = {
        0, 0.0997355700867637, 0.09973557545559072, 0.09350174036872101, 0.08104467365807305, 0.06336867102074323,
        0.04440337503963424, 0.016889682288393708, 0.03211411516944703, -0.06935828526775367, 0.11559791265062813,
        -0.15690075628351355, 0.11744010618505335, -0.044359999575785236, 0.006787619220891169
    };
    """
    const double TAIL[15]

# Φ(x) = ½ + x P(x²) / Q(x²) to a relative 2e-11 from x = −3 up, if x is held below 7. This is a minimax fit.
cdef extern from *:
    """
    static const double BULK_P[] = {
        0.39894228043696606, 0.036904752638256474, 0.005431681283997669, 0.00025200473081382727, 1.4169515358957633e-05,
        3.571040274136998e-07, 9.035954009234382e-09, 6.122095986948887e-11, 3.1796790258807736e-14
    };
    static const double BULK_Q[] = {
        1, 0.2591731637507462, 0.03181073159974231, 0.002430334078610548, 0.00012730055021262164,
        4.711018969937609e-06, 1.2010233224287877e-07, 1.8932540875983428e-09, 4.344870588540644e-12
    };
    """
    const double BULK_P[9]
    const double BULK_Q[9]


cdef inline void split_chances(double *heights, double *exponents, Py_ssize_t size) noexcept nogil:
    """Overwrite each height x with a factor such that Φ(x) = factor · e^exponent, which never underflows."""
    cdef Py_ssize_t i
    cdef double x, tail, exponent, complement
    for i in range(size):
        x = heights[i]
        tail = power_series(TAIL, 5, 4 / (4 + fabs(x)))
        exponent = -0.5 * x * x
        complement = 1 - tail * exp_of_moderate(max(exponent, -100.))
        heights[i] = tail if x < 0 else complement
        exponents[i] = exponent if x < 0 else 0


cdef inline double log_chance(double *heights, Py_ssize_t size) noexcept nogil:
    """Σ ln Φ of at most a BATCH of heights. It overwrites them."""
    cdef double exponents[BATCH]
    split_chances(heights, exponents, size)
    return sum_of(exponents, size) + log_product(heights, size)


cdef inline double gaussian(Residuals *work) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(work.size):
        work.factors[i] = work.residual[i] / work.variance[i]
    return dot(work.factors, work.residual, work.size) + log_product(work.variance, work.size)


cdef inline double student(Residuals *work, double nu) noexcept nogil:
    cdef Py_ssize_t i
    cdef double log_peak = lgamma((nu + 1) / 2) - lgamma(nu / 2) - 0.5 * log(nu / 2)
    for i in range(work.size):
        work.factors[i] = work.variance[i] + work.residual[i] * work.residual[i] * (1 / nu)
    cdef double widened = log_product(work.factors, work.size)
    return (nu + 1) * widened - nu * log_product(work.variance, work.size) - 2 * work.size * log_peak


cdef inline double censoring(Residuals *work, const unsigned char *upper_limit) noexcept nogil:
    """The share of the rows that are upper limits. It leaves them with an r and s² that add nothing to `gaussian`."""
    cdef Py_ssize_t i, k, count = 0
    cdef int limits[BATCH]
    for i in range(work.size):
        limits[count] = <int> i
        count += upper_limit[i]
    for k in range(count):
        i = limits[k]
        work.factors[k] = work.residual[i] / sqrt(work.variance[i])
        work.residual[i] = 0
        work.variance[i] = 1
    return -2 * log_chance(work.factors, count)


cdef inline double truncated(
    Residuals *work, const double *headroom, double limit, double width, bint is_rough
) noexcept nogil:
    """`gaussian`, over the chance that a flux limit keeps an object with that prediction. It overwrites the work.

    Hardly any prediction lies far below the limit, and without those the chances need no exponential.
    """
    cdef Py_ssize_t i
    cdef int64_t far_below = 0
    cdef double above, blurred, shared
    cdef double *heights = work.factors
    for i in range(work.size):
        above = headroom[i] - limit - work.residual[i]
        blurred = work.variance[i] + width * width
        shared = 1 / (work.variance[i] * blurred)  # Divisions set the pace.
        work.residual[i] *= work.residual[i] * blurred * shared
        # Signed squares, so that the polynomials need not wait for a root.
        heights[i] = above * fabs(above) * work.variance[i] * shared
        far_below += not heights[i] >= -9
    cdef double total = sum_of(work.residual, work.size)
    if far_below:
        for i in range(work.size):
            heights[i] = copysign(sqrt(fabs(heights[i])), heights[i])
        total += 2 * log_chance(heights, work.size)
    elif is_rough:
        for i in range(work.size):
            work.variance[i] *= squared_chance(<float> heights[i])
    else:
        for i in range(work.size):
            work.variance[i] *= squared_chance(heights[i])
    return total + log_product(work.variance, work.size)


cdef inline Real squared_chance(Real signed_square) noexcept nogil:
    """Φ(x)² from x |x|, for x ≥ −3. In single precision, Φ errs by about 1e-7."""
    cdef Real half = 0.5, most = 49
    cdef Real square = min(<Real> fabs(signed_square), most)
    cdef Real chance = power_series(BULK_P, 3, square) / power_series(BULK_Q, 3, square)
    chance = half + chance * <Real> copysign(<Real> sqrt(square), signed_square)
    return chance * chance


cdef inline double keeping_these(Residuals *work, const double *headroom, double limit, double width) noexcept nogil:
    """A soft limit also multiplies each likelihood by the chance that it keeps the measured y."""
    cdef Py_ssize_t i
    for i in range(work.size):
        work.factors[i] = (headroom[i] - limit) * (1 / width)
    return -2 * log_chance(work.factors, work.size)


cdef inline double keeping_all(
    const double *stations, const double *weights, Py_ssize_t size, double limit, double width
) noexcept nogil:
    """`keeping_these` for the whole sample, from at most a BATCH of its `Stations`."""
    cdef Py_ssize_t j
    cdef double factors[BATCH]
    cdef double logarithms[BATCH]
    for j in range(size):
        factors[j] = (stations[j] - limit) * (1 / width)
    split_chances(factors, logarithms, size)
    for j in range(size):
        logarithms[j] += log_of_normal(factors[j])
    return -2 * dot(weights, logarithms, size)


def chebyshev_sums(const double[::1] x, Py_ssize_t degrees):
    """Σ T_d(x) for each degree d, from which `Stations` get their weights."""
    cdef double[::1] sums = np.empty(degrees), before = np.array(x), now = np.ones(x.shape[0])
    cdef Py_ssize_t degree, i
    with nogil:
        for degree in range(degrees):
            sums[degree] = sum_of(&now[0], x.shape[0])
            for i in range(x.shape[0]):
                before[i], now[i] = now[i], 2 * x[i] * now[i] - before[i]
    return sums.base
