# χ² = |data − m|² + rest, where m is what a point expects of a short whitened vector of data. A valley that bends in
# the parameters is far straighter in m. So a step follows the curve s v + s² c, with c chosen to keep m on its tangent,
# and its Hessian is that of χ² along such curves. Each parameter is counted in the width of its range.

cdef enum:
    LANES = 8
    RIDGES = 16

cdef double WEAK_CURVATURE = 100.0
# It keeps a step finite along a direction that the data leave free, where the curvature is only rounding.
cdef double FIRST_RIDGE = 0.03
cdef double RIDGE_GROWTH = 5.0
# A stencil is too wide if a second difference of m exceeds both this share of the first, and this many errors.
cdef double MOST_BEND = 0.02
cdef double FAINT_BEND = 1e-4
WEAK = WEAK_CURVATURE
LEAST_RIDGE = FIRST_RIDGE


cdef struct Expansion:
    # slopes[i, row] and bends[i, j, row], for j ≤ i. A row is `stride` long, and zero beyond the `rows`.
    Py_ssize_t size, rows, stride
    double *slopes
    double *bends


cdef struct Box:
    # A step's problem. `sides` is ∓1 for a parameter that is held at its low or its high wall.
    Py_ssize_t size
    double *low
    double *high
    double *sides
    double *pull
    double *factor


cdef struct Work:
    Expansion expected, rest
    Box box
    double *rests
    double *residual
    double *normal
    double *hessian


cdef inline double dot(const double *left, const double *right, Py_ssize_t stride) noexcept nogil:
    cdef double sums[LANES]
    for l in range(LANES):
        sums[l] = 0
    for part in range(stride // LANES):
        for l in range(LANES):
            sums[l] += left[part * LANES + l] * right[part * LANES + l]
    return ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]))


cdef inline void subtract(double *row, double multiple, const double *other, Py_ssize_t count) noexcept nogil:
    for k in range(count):
        row[k] -= multiple * other[k]


cdef inline double *slope(const Expansion *of, Py_ssize_t i) noexcept nogil:
    return of.slopes + i * of.stride


cdef inline double *bend(const Expansion *of, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    return of.bends + (i * of.size + j) * of.stride


cdef inline void expand(const double *centre, const double *steps, const Expansion *out) noexcept nogil:
    """From one stencil's values by [point, row]."""
    rows = out.rows
    for i in range(out.size):
        one = centre + (1 + i * (i + 3) // 2) * rows
        two = one + (1 + i) * rows
        found = slope(out, i)
        inverse = 0.5 / steps[i]
        for row in range(rows):
            found[row] = (4 * (one[row] - centre[row]) - (two[row] - centre[row])) * inverse
        for j in range(i + 1):
            other = centre + (1 + j * (j + 3) // 2) * rows
            both = one + (1 + j) * rows
            found = bend(out, i, j)
            inverse = 1 / (steps[i] * steps[j])
            for row in range(rows):
                found[row] = ((both[row] - one[row]) - (other[row] - centre[row])) * inverse


cdef inline bint is_resolved(const Expansion *m, const double *steps) noexcept nogil:
    """Whether m is straight enough across its stencil. If not, the slopes are off, and vanish beside the minimum."""
    for i in range(m.size):
        squared = steps[i] * steps[i]
        first = dot(slope(m, i), slope(m, i), m.stride) * squared
        second = dot(bend(m, i, i), bend(m, i, i), m.stride) * squared * squared
        if second > max(MOST_BEND * MOST_BEND * first, FAINT_BEND * FAINT_BEND):
            return False
    return True


cdef inline bint solve(const double *matrix, double ridge, const Box *box, double *step) noexcept nogil:
    """(matrix + ridge) step = pull, where a parameter that is held keeps its step. False unless that is convex."""
    size = box.size
    for i in range(size):
        row = box.factor + i * (size + 1)
        row[size] = box.pull[i]
        for j in range(size):
            row[j] = 0 if box.sides[i] or box.sides[j] else matrix[i * size + j]
            row[size] -= matrix[i * size + j] * step[j] if box.sides[j] else 0
        row[i] = 1 if box.sides[i] else row[i] + ridge
        row[size] = step[i] if box.sides[i] else row[size]
    for i in range(size):
        row = box.factor + i * (size + 1)
        if not row[i] > 0:
            return False
        row[i] = 1 / row[i]
        for j in range(i + 1, size):
            below = box.factor + j * (size + 1)
            subtract(below + i + 1, below[i] * row[i], row + i + 1, size - i)
    for i in range(size - 1, -1, -1):
        row = box.factor + i * (size + 1)
        left = row[size]
        for j in range(i + 1, size):
            left -= row[j] * step[j]
        step[i] = left * row[i]
    return True


cdef inline double least_in_box(const double *matrix, double ridge, const Box *box, double *step) noexcept nogil:
    """The step of most gain = 2 pull·step − step (matrix + ridge) step, and that gain, or else NaN.

    The search begins with the walls that hold now.
    """
    cdef Py_ssize_t blocked, released
    size = box.size
    for _ in range(3 * size):
        for i in range(size):
            step[i] = box.high[i] if box.sides[i] > 0 else box.low[i]
        if not solve(matrix, ridge, box, step):
            return NAN
        blocked = released = -1
        share = 1.0
        gain = 0.0
        for i in range(size):
            wall = box.high[i] if step[i] > 0 else box.low[i]
            if fabs(wall) < share * fabs(step[i]):
                share = wall / step[i]
                blocked = i
            left = box.pull[i] - ridge * step[i]
            for j in range(size):
                left -= matrix[i * size + j] * step[j]
            gain += (box.pull[i] + left) * step[i]
            released = i if left * box.sides[i] < 0 else released
        if blocked >= 0:
            box.sides[blocked] = 1 if step[blocked] > 0 else -1
        elif released >= 0:
            box.sides[released] = 0
        else:
            return gain
    return NAN


cdef inline double aim(const Work *work, double *velocity, bint *is_convex) noexcept nogil:
    """Find v, and return its gain."""
    cdef const Expansion *m = &work.expected
    cdef const Box *box = &work.box
    size = box.size
    for i in range(size):
        box.sides[i] = 0
        box.pull[i] = dot(slope(m, i), work.residual, m.stride) - slope(&work.rest, i)[0] / 2
        for j in range(i + 1):
            overlap = dot(slope(m, i), slope(m, j), m.stride)
            work.normal[i * size + j] = work.normal[j * size + i] = overlap
            work.hessian[i * size + j] = overlap + bend(&work.rest, i, j)[0] / 2
        work.normal[i * size + i] += fabs(bend(&work.rest, i, i)[0]) / 2
    if isnan(least_in_box(work.normal, WEAK_CURVATURE, box, velocity)):
        return NAN
    # Only the part of the residual that no step removes feels the curvature of m.
    for i in range(size):
        subtract(work.residual, velocity[i], slope(m, i), m.stride)
    for i in range(size):
        for j in range(i + 1):
            work.hessian[i * size + j] -= dot(bend(m, i, j), work.residual, m.stride)
            work.hessian[j * size + i] = work.hessian[i * size + j]
    ridge = FIRST_RIDGE
    for attempt in range(RIDGES):
        gain = least_in_box(work.hessian, ridge, box, velocity)
        if gain >= 0:
            is_convex[0] = attempt == 0
            return gain
        ridge = RIDGE_GROWTH * max(ridge, 1.0)
    return NAN


cdef inline void straighten(const Work *work, const double *velocity, double *correction) noexcept nogil:
    """Find c, for the parameters that v leaves off the walls."""
    cdef const Expansion *m = &work.expected
    drift = work.residual
    for row in range(m.stride):
        drift[row] = 0
    for i in range(m.size):
        for j in range(i + 1):
            subtract(drift, velocity[i] * velocity[j] * (0.5 if i == j else 1), bend(m, i, j), m.stride)
    for i in range(m.size):
        work.box.pull[i] = dot(slope(m, i), drift, m.stride)
        correction[i] = 0
    solve(work.normal, WEAK_CURVATURE, &work.box, correction)


cdef struct Stencil:
    const double *expected
    const double *chi2
    const double *data
    const double *steps


cdef inline Py_ssize_t points_in_stencil(Py_ssize_t size) noexcept nogil:
    return (size + 1) * (size + 2) // 2


cdef struct Aim:
    # v and c, and the fall in χ² that s = 1 promises, or else NaN.
    double *velocity
    double *correction
    double gain
    # Whether a small gain means that a minimum is near.
    bint is_sound


cdef vector_void aim_from(const Stencil *stencil, const double *data, const Work *work, Aim *out) noexcept nogil:
    """For a fit of these `data` that stands at the stencil's centre, within the walls of the work's box."""
    cdef bint is_convex = False
    rows = work.expected.rows
    out.gain = NAN
    out.is_sound = False
    for row in range(work.expected.stride):
        work.residual[row] = 0
    for point in range(points_in_stencil(work.box.size)):
        if not stencil.chi2[point] < INFINITY:
            return
        for row in range(rows):
            work.residual[row] = stencil.data[row] - stencil.expected[point * rows + row]
        work.rests[point] = stencil.chi2[point] - dot(work.residual, work.residual, work.expected.stride)
    expand(stencil.expected, stencil.steps, &work.expected)
    expand(work.rests, stencil.steps, &work.rest)
    for row in range(rows):
        work.residual[row] = data[row] - stencil.expected[row]
    out.gain = aim(work, out.velocity, &is_convex)
    if out.gain >= 0:
        out.is_sound = is_convex and is_resolved(&work.expected, stencil.steps)
        straighten(work, out.velocity, out.correction)


cdef double *room(list owners, Py_ssize_t count) except NULL:
    """Zeros that last as long as their `owners`."""
    cdef double[::1] zeros = np.zeros(count + 1)
    owners.append(zeros)
    return &zeros[0]


cdef Work new_work(list owners, Py_ssize_t size, Py_ssize_t rows) except *:
    cdef Py_ssize_t stride = (rows + LANES - 1) // LANES * LANES
    return Work(
        expected=Expansion(size, rows, stride, room(owners, size * stride), room(owners, size * size * stride)),
        rest=Expansion(size, 1, 1, room(owners, size), room(owners, size * size)),
        box=Box(
            size=size,
            low=room(owners, size),
            high=room(owners, size),
            sides=room(owners, size),
            pull=room(owners, size),
            factor=room(owners, size * (size + 1)),
        ),
        rests=room(owners, points_in_stencil(size)),
        residual=room(owners, stride),
        normal=room(owners, size * size),
        hessian=room(owners, size * size),
    )


def differentiate(const double[:, ::1] values, const double[::1] steps, double[:, ::1] slopes, double[:, :, ::1] bends):
    cdef Expansion out = Expansion(steps.shape[0], values.shape[1], values.shape[1], &slopes[0, 0], &bends[0, 0, 0])
    expand(&values[0, 0], &steps[0], &out)
