# The Friedmann equation, kept accurate where its terms cancel. With a = 1/(1+z), the quantity computed here is
#
#     Q = a⁴ H²/H0² = Ωr + Ωm a + Ωk a² + Ωde a⁴ exp(−3 [(1 + w0 + wa) ln a + wa (1 − a)]).

# Terms that are this many times their sum have lost too many digits for float64.
cdef double CANCELLATION = 40


cdef struct Model:
    double H0, matter, curvature, radiation, w0, wa


cdef struct Pair:
    # An unevaluated sum, good to about 32 digits (double-double arithmetic).
    double high, low


cdef inline Pair pair(double high, double low) noexcept nogil:
    cdef Pair result
    result.high = high
    result.low = low
    return result


cdef inline Pair exactly(double value) noexcept nogil:
    return pair(value, 0)


cdef inline Pair add(Pair x, Pair y) noexcept nogil:
    cdef double high = x.high + y.high
    cdef double part = high - x.high
    cdef double low = (x.high - (high - part)) + (y.high - part) + (x.low + y.low)
    cdef double total = high + low
    return pair(total, low - (total - high))


cdef inline Pair multiply(Pair x, Pair y) noexcept nogil:
    cdef double high = fma(x.high, y.high, 0)  # A plain product could be fused into the sum that follows.
    return add(exactly(high), pair(fma(x.high, y.high, -high), x.high * y.low + x.low * y.high))


cdef Pair exp_of_pair(Pair x) noexcept nogil:
    """A Taylor series at x / 2²⁴, squared 24 times."""
    cdef Pair r = pair(x.high / 16777216, x.low / 16777216)
    cdef double rest = r.high * (1. / 6 + r.high * (1. / 24 + r.high / 120))
    cdef Pair power = add(exactly(1), add(r, multiply(multiply(r, r), add(exactly(0.5), exactly(rest)))))
    for _ in range(24):
        power = multiply(power, power)
    return power


cdef inline Pair dark_energy(const Model *model) noexcept nogil:
    """Ωde = 1 − Ωm − Ωk − Ωr."""
    cdef Pair rest = add(exactly(1), exactly(-model.matter))
    return add(add(rest, exactly(-model.curvature)), exactly(-model.radiation))


cdef inline bint evolves(const Model *model, double dark) noexcept nogil:
    return dark != 0 and (model.w0 != -1 or model.wa != 0)


cdef rare_double friedmann_in_pairs(const Model *model, double start, double step) noexcept nogil:
    """Q at √a = start − step, a difference that is taken exactly."""
    cdef Pair u = add(exactly(start), exactly(-step))
    cdef Pair a = multiply(u, u)
    cdef Pair dark = dark_energy(model)
    cdef Pair log_a, exponent, total
    cdef double rough
    if evolves(model, dark.high):
        rough = log(a.high)
        log_a = add(exactly(rough), add(multiply(a, exp_of_pair(exactly(-rough))), exactly(-1)))
        exponent = multiply(add(add(exactly(1), exactly(model.w0)), exactly(model.wa)), log_a)
        exponent = add(exponent, multiply(exactly(model.wa), add(exactly(1), pair(-a.high, -a.low))))
        dark = multiply(dark, exp_of_pair(multiply(exactly(-3), exponent)))
    total = add(multiply(multiply(dark, a), a), exactly(model.curvature))
    total = add(multiply(total, a), exactly(model.matter))
    return add(multiply(total, a), exactly(model.radiation)).high


cdef inline void friedmann(
    const Model *model, const double *start, const double *step, int n, double *q
) noexcept nogil:
    """Q at `n` ≤ TERMS points, each at √a = start − step."""
    cdef double dark_today = dark_energy(model).high
    cdef double a[TERMS]
    cdef double dark[TERMS]
    cdef double size[TERMS]
    cdef int i
    for i in range(n):
        a[i] = (start[i] - step[i]) * (start[i] - step[i])
        dark[i] = dark_today
    if evolves(model, dark_today):
        for i in range(n):
            dark[i] *= exp(-3 * ((1 + model.w0 + model.wa) * log(a[i]) + model.wa * (1 - a[i])))
    for i in range(n):
        q[i] = model.radiation + a[i] * (model.matter + a[i] * (model.curvature + a[i] * a[i] * dark[i]))
        size[i] = fabs(model.matter) + a[i] * (fabs(model.curvature) + a[i] * a[i] * fabs(dark[i]))
        size[i] = model.radiation + a[i] * size[i]
    for i in range(n):
        if size[i] > CANCELLATION * fabs(q[i]):
            q[i] = friedmann_in_pairs(model, start[i], step[i])
