# Newton's step within bounds. Each axis is measured in its own `scale`, so the Hessian has a unit diagonal.

# A Hessian that needs more than this added to its diagonal is truly indefinite, and not just rounded.
cdef double INDEFINITE = 1e-4


cdef struct Aim:
    double gain  # The fall in the cost that the step should give.
    double ridge  # What the Hessian's diagonal needed to make it positive definite.
    double pivot  # The least pivot of its Cholesky factor, squared. It is small in a narrow valley.


cdef bint cholesky(double** matrix, int size) noexcept nogil:
    """Overwrite the lower triangle with its factor L. False if the matrix is not positive definite."""
    for i in range(size):
        for j in range(i + 1):
            rest = matrix[i][j]
            for k in range(j):
                rest -= matrix[i][k] * matrix[j][k]
            if j < i:
                matrix[i][j] = rest / matrix[j][j]
            elif 0 < rest < INFINITY:
                matrix[i][i] = sqrt(rest)
            else:
                return False
    return True


cdef double solve(double** factor, double* vector, int size) noexcept nogil:
    """vector ← (L Lᵀ)⁻¹ vector. Returns the product of the vector before and after."""
    product = 0.0
    for i in range(size):
        rest = vector[i]
        for k in range(i):
            rest -= factor[i][k] * vector[k]
        vector[i] = rest / factor[i][i]
        product += square(vector[i])
    for i in reversed(range(size)):
        vector[i] /= factor[i][i]
        for k in range(i):
            vector[k] -= factor[i][k] * vector[i]
    return product


cdef bint factorise_with(Problem* problem, Fit* fit, double ridge) noexcept nogil:
    for row in range(problem.moving):
        one = problem.movers[row]
        for column in range(row + 1):
            other = problem.movers[column]
            problem.factor[row][column] = fit.hessian[one.index][other.index] * one.scale * other.scale
        problem.factor[row][row] += ridge
    return cholesky(problem.factor, problem.moving)


cdef double factorise(Problem* problem, Fit* fit, int count) noexcept nogil:
    """Factorise the scaled Hessian of the axes that are moving. Returns the ridge that it needed."""
    problem.moving = 0
    for k in range(count):
        if problem.axes[k].moving:
            problem.movers[problem.moving] = &problem.axes[k]
            problem.moving += 1
    ridge = 1e-13
    if factorise_with(problem, fit, ridge):
        return ridge
    while ridge < 1e30:
        ridge *= 100 if ridge < INDEFINITE else 3
        if factorise_with(problem, fit, ridge):
            ridge *= 2  # A ridge that only just suffices would give a huge step.
            if factorise_with(problem, fit, ridge):
                break
    return ridge


cdef inline double wall_towards(Axis* axis, double direction) noexcept nogil:
    return axis.upper_wall if direction > 0 else axis.lower_wall


cdef Aim aim(Problem* problem, Fit* fit, int count) noexcept nogil:
    """Set each axis's target by Newton's step. When one meets a wall it is held there, and the others go on."""
    cdef bint held_below, held_above
    for k in range(count):
        axis = &problem.axes[k]
        axis.origin = fit.params[axis.index]
        axis.target = axis.origin
        held_below = axis.origin <= axis.lower_wall and axis.slope > 0
        held_above = axis.origin >= axis.upper_wall and axis.slope < 0
        axis.moving = axis.scale > 0 and not (held_below or held_above)

    result = Aim(gain=0.0, ridge=0.0, pivot=1.0)
    step = problem.vector
    slope_left = 1.0  # The share of the gradient that the stages so far have not used up.
    cdef Axis* blocked
    for _ in range(count):
        ridge = factorise(problem, fit, count)
        result.ridge = max(result.ridge, ridge)
        for row in range(problem.moving):
            axis = problem.movers[row]
            step[row] = -slope_left * axis.slope * axis.scale
            result.pivot = min(result.pivot, square(problem.factor[row][row]))
        decrement = solve(problem.factor, step, problem.moving)

        share = 1.0
        blocked = NULL
        wall = 0.0
        for row in range(problem.moving):
            axis = problem.movers[row]
            step[row] *= axis.scale
            room = fabs(wall_towards(axis, step[row]) - axis.target)
            if room < share * fabs(step[row]):
                share = room / fabs(step[row])
                blocked = axis
                wall = wall_towards(axis, step[row])
        for row in range(problem.moving):
            problem.movers[row].target += share * step[row]
        result.gain += share * (1 - share / 2) * decrement
        if not blocked:
            break
        blocked.target = wall
        blocked.moving = False
        slope_left *= 1 - share
    return result


cdef void aim_along_softest(Problem* problem, Fit* fit, int count) noexcept nogil:
    """Set the targets a unit away along the eigenvector of the least eigenvalue, found by inverse iteration."""
    direction = problem.vector
    factorise(problem, fit, count)
    for row in range(problem.moving):
        direction[row] = 1 / (row + M_PI)
    for _ in range(12):
        solve(problem.factor, direction, problem.moving)
        largest = 0.0
        for row in range(problem.moving):
            largest = max(largest, fabs(direction[row]))
        for row in range(problem.moving):
            direction[row] /= largest
    for k in range(count):
        axis = &problem.axes[k]
        axis.origin = fit.params[axis.index]
        axis.target = axis.origin
    for row in range(problem.moving):
        axis = problem.movers[row]
        axis.target += direction[row] * axis.scale


cdef void place(Problem* problem, Fit* fit, int count, double share) noexcept nogil:
    """Put the parameters at a share of the way from their origins to their targets, within the bounds."""
    for k in range(count):
        axis = &problem.axes[k]
        value = axis.target if share == 1 else axis.origin + share * (axis.target - axis.origin)
        fit.params[axis.index] = within_bounds(axis, value) if isfinite(value) else axis.origin
        axis.move = fit.params[axis.index] - axis.origin


cdef inline double cost_at(Problem* problem, Fit* fit, int count, double share) noexcept nogil:
    place(problem, fit, count, share)
    return evaluate(problem, fit.params)
