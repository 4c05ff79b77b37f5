# The anchors from which each mock is fitted.

cdef struct Forecasts:
    Py_ssize_t anchors, rows, columns
    const double *weights
    const double *slack
    const int64_t *neighbours
    const double *leads


cdef inline void forecast_for(const Forecasts *forecasts, const double *data, double *terms) noexcept nogil:
    """It leaves each anchor's at the head of the `terms`."""
    columns = forecasts.columns
    constants = forecasts.weights + forecasts.rows * columns
    for k in range(columns):
        terms[k] = constants[k]
    for part in range(forecasts.rows // 4):  # Four rows to a pass, since the passes cost more than the products.
        four = forecasts.weights + 4 * part * columns
        a, b, c, d = data[4 * part], data[4 * part + 1], data[4 * part + 2], data[4 * part + 3]
        for k in range(columns):
            terms[k] += a * four[k] + b * four[columns + k] + c * four[2 * columns + k] + d * four[3 * columns + k]
    for row in range(forecasts.rows - forecasts.rows % 4, forecasts.rows):
        subtract(terms, -data[row], forecasts.weights + row * columns, columns)
    for direction in range(1, columns // forecasts.anchors):
        along = terms + direction * forecasts.anchors
        for anchor in range(forecasts.anchors):
            terms[anchor] -= along[anchor] * along[anchor]


cdef inline bint is_dip(const Forecasts *forecasts, const double *forecast, Py_ssize_t anchor) noexcept nogil:
    for k in range(anchor * forecasts.anchors, (anchor + 1) * forecasts.anchors):
        if forecasts.neighbours[k] < 0:
            break
        if forecast[forecasts.neighbours[k]] + forecasts.leads[k] < forecast[anchor]:
            return False
    return True


cdef vector_void choose(
    const Forecasts *forecasts, const double *data, double *forecast, int64_t *chosen, Py_ssize_t tries, double *lowest
) noexcept nogil:
    cdef int64_t placing
    forecast_for(forecasts, data, forecast)
    least = INFINITY
    for anchor in range(forecasts.anchors):
        least = min(least, forecast[anchor])
    for anchor in range(forecasts.anchors):
        if forecast[anchor] - forecasts.slack[anchor] <= least and is_dip(forecasts, forecast, anchor):
            placing = anchor
            for place in range(tries):
                if placing >= 0 and (chosen[place] < 0 or forecast[placing] < forecast[chosen[place]]):
                    chosen[place], placing = placing, chosen[place]
    for row in range(forecasts.rows):
        least += data[row] * data[row]
    lowest[0] = least


def choose_anchors(given, const double[:, ::1] data, int64_t[:, ::1] chosen, double[::1] lowest):
    cdef const double[:, ::1] weights = given.weights
    cdef const double[::1] slack = given.slack
    cdef const int64_t[:, ::1] neighbours = given.neighbours
    cdef const double[:, ::1] leads = given.leads
    cdef double[::1] terms = np.empty(weights.shape[1])
    cdef Forecasts forecasts = Forecasts(
        slack.shape[0], data.shape[1], weights.shape[1], &weights[0, 0], &slack[0], &neighbours[0, 0], &leads[0, 0]
    )
    with nogil:
        for k in range(data.shape[0]):
            choose(&forecasts, &data[k, 0], &terms[0], &chosen[k, 0], chosen.shape[1], &lowest[k])
