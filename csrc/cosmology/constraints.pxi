# A model's constraints, which follow its own function among its Functions. Each says only yes or no.

cdef enum:
    LOOKS = 64
    HALVINGS = 50


cdef struct Squeeze:
    Py_ssize_t slot
    double low, high


cdef inline bint holds(const Functions *functions, Batch *batch, Py_ssize_t lane) noexcept nogil:
    for which in range(1, functions.count):
        apply(functions, which, batch, lane, 1)
        if not batch.block[1] > 0:
            return False
    return True


cdef rare_double edge_of(
    const Functions *functions, Batch *batch, Py_ssize_t lane, double *value, double inside, double end
) noexcept nogil:
    """How far the constraints let one of the values go, from a point that they allow towards the end of its range."""
    value[0] = end
    if holds(functions, batch, lane):
        return end
    for _ in range(HALVINGS):
        value[0] = (inside + end) / 2
        if holds(functions, batch, lane):
            inside = value[0]
        else:
            end = value[0]
    return inside


cdef inline bint is_known(
    const Functions *functions, Py_ssize_t slot, const Batch *batch, Py_ssize_t lane, const double *reach
) noexcept nogil:
    """Whether a reach was found for a lane's values of all else that the constraints take."""
    for k in range(functions.arguments, functions.count * functions.arguments):
        place = functions.places[k]
        if place != slot and reach[2 + place] != batch.values[place * batch.width + lane]:
            return False
    return not isnan(reach[0])


cdef inline const double *reach_of(
    const Functions *functions, Squeeze squeeze, Batch *batch, Py_ssize_t lane
) noexcept nogil:
    """The least and the most that the constraints allow of the squeezed value, or NULL if they allow none.

    That takes some fifty calls, so each lane keeps its last, which serves most steps of a derivative.
    """
    size = 2 + functions.slots
    for back in range(batch.width):
        reach = batch.reaches + (lane - back if back <= lane else back) * size
        if is_known(functions, squeeze.slot, batch, lane, reach):
            return reach
    reach = batch.reaches + lane * size
    value = &batch.values[squeeze.slot * batch.width + lane]
    for look in range(LOOKS + 1):  # From both ends inwards.
        depth = (squeeze.high - squeeze.low) * (look // 2) / LOOKS
        inside = squeeze.high - depth if look % 2 else squeeze.low + depth
        value[0] = inside
        if holds(functions, batch, lane):
            reach[0] = edge_of(functions, batch, lane, value, inside, squeeze.low)
            reach[1] = edge_of(functions, batch, lane, value, inside, squeeze.high)
            for k in range(functions.slots):
                reach[2 + k] = batch.values[k * batch.width + lane]
            return reach
    return NULL


cdef inline void squeeze_in(const Functions *functions, Squeeze squeeze, Batch *batch, Py_ssize_t lane) noexcept nogil:
    value = &batch.values[squeeze.slot * batch.width + lane]
    share = (value[0] - squeeze.low) / (squeeze.high - squeeze.low)
    reach = reach_of(functions, squeeze, batch, lane)
    if reach:
        value[0] = min(reach[0] + share * (reach[1] - reach[0]), reach[1])
