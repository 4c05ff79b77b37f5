# A model's constraints, which follow its own function among its Functions. Each says only yes or no.

cdef enum:
    LOOKS = 64
    HALVINGS = 50


cdef struct Squeeze:
    Py_ssize_t slot
    double low, high


cdef inline bint holds(const Functions *functions, Batch *batch, Py_ssize_t lane) noexcept nogil:
    """The last constraint's answer takes no branch, which a halving would mispredict half of the time."""
    cdef bint held = True
    for which in range(1, functions.count):
        if held:
            apply(functions, which, batch, lane, 1)
            held = batch.block[1] > 0
    return held


cdef inline double *reach_in(const Functions *functions, const Batch *batch, Py_ssize_t lane) noexcept nogil:
    """The least and the most that the constraints allow of the squeezed value, and the values at which they do."""
    return batch.reaches + lane * (2 + functions.slots)


cdef inline bint is_known(
    const Functions *functions, Py_ssize_t slot, const Batch *batch, Py_ssize_t lane, const double *reach
) noexcept nogil:
    """Whether a reach was found for a lane's values of all else that the constraints take."""
    for k in range(functions.arguments, functions.count * functions.arguments):
        place = functions.places[k]
        if place != slot and reach[2 + place] != batch.values[place * batch.width + lane]:
            return False
    return not isnan(reach[0])


cdef inline const double *known_reach(
    const Functions *functions, Py_ssize_t slot, const Batch *batch, Py_ssize_t lane
) noexcept nogil:
    """A reach takes some fifty calls, so each lane keeps its last, which serves most steps of a derivative."""
    for other in range(lane, -1, -1):
        if is_known(functions, slot, batch, lane, reach_in(functions, batch, other)):
            return reach_in(functions, batch, other)
    return NULL


cdef inline bint begin_reach(const Functions *functions, Squeeze squeeze, Batch *batch, Py_ssize_t lane) noexcept nogil:
    """Put both ends of a lane's reach at some value that the constraints allow. False if none is found."""
    reach = reach_in(functions, batch, lane)
    for look in range(LOOKS + 1):  # From both ends inwards.
        depth = (squeeze.high - squeeze.low) * (look // 2) / LOOKS
        inside = squeeze.high - depth if look % 2 else squeeze.low + depth
        batch.values[squeeze.slot * batch.width + lane] = inside
        if holds(functions, batch, lane):
            reach[0] = reach[1] = inside
            for k in range(functions.slots):
                reach[2 + k] = batch.values[k * batch.width + lane]
            return True
    return False


cdef inline void widen_reaches(
    const Functions *functions, Squeeze squeeze, Batch *batch, const Py_ssize_t *lanes, Py_ssize_t count, int side
) noexcept nogil:
    """Move one end of these lanes' reaches as far as it may go. They take turns, so that no call waits for the last."""
    cdef Py_ssize_t halving[LANES]
    cdef double brackets[LANES][2]  # The nearest values that are forbidden and allowed.
    cdef Py_ssize_t blocked = 0
    values = batch.values + squeeze.slot * batch.width
    for k in range(count):
        l = lanes[k]
        values[l] = brackets[l][0] = squeeze.high if side else squeeze.low
        brackets[l][1] = values[l]
        if not holds(functions, batch, l):
            brackets[l][1] = reach_in(functions, batch, l)[side]
            halving[blocked] = l
            blocked += 1
    for _ in range(HALVINGS):
        for k in range(blocked):
            l = halving[k]
            middle = (brackets[l][0] + brackets[l][1]) / 2
            values[l] = middle
            brackets[l][<int> holds(functions, batch, l)] = middle
    for k in range(count):
        reach_in(functions, batch, lanes[k])[side] = brackets[lanes[k]][1]


cdef inline void squeeze_in(const Functions *functions, Squeeze squeeze, Batch *batch, Py_ssize_t count) noexcept nogil:
    cdef double shares[LANES]
    cdef const double *reaches[LANES]
    cdef Py_ssize_t begun[LANES]
    cdef Py_ssize_t fresh = 0
    values = batch.values + squeeze.slot * batch.width
    for l in range(count):
        shares[l] = (values[l] - squeeze.low) / (squeeze.high - squeeze.low)
        reaches[l] = known_reach(functions, squeeze.slot, batch, l)
        if not reaches[l] and begin_reach(functions, squeeze, batch, l):
            reaches[l] = reach_in(functions, batch, l)
            begun[fresh] = l
            fresh += 1
    for side in range(2 if fresh else 0):
        widen_reaches(functions, squeeze, batch, begun, fresh, side)
    for l in range(count):
        if reaches[l]:
            values[l] = min(reaches[l][0] + shares[l] * (reaches[l][1] - reaches[l][0]), reaches[l][1])
