# BFGS within a trust radius, on central differences, for many problems that step together.

cdef double FIRST_RADIUS = 10, LEAST_RADIUS = 1e-6


@cython.final
cdef class Ascent:
    """From starts[problem], in steps x that are scaled by factors[problem]. `points` and `take` take turns.

    `spacing` is that of the differences. A problem is finished when it expects to gain less than the `tolerance`.
    """

    cdef Py_ssize_t size
    cdef double spacing, tolerance
    cdef bint has_begun
    cdef const double[:, :] starts
    cdef const double[:, :, :] factors
    # For each problem: its best point with the height and slope there, and its inverse Hessian.
    cdef double[:, ::1] x, gradient
    cdef double[::1] height
    cdef double[:, :, ::1] inverse
    # Its trust radius, the step that it is trying, and that step's share of Newton's.
    cdef double[::1] radius, share
    cdef double[:, ::1] step
    cdef int64_t[::1] live
    cdef double[:, ::1] room

    def __init__(self, starts, factors, double spacing, double tolerance):
        count, self.size = starts.shape
        self.starts = starts
        self.factors = factors
        self.spacing = spacing
        self.tolerance = tolerance
        self.x, self.gradient, self.step = np.zeros((3, count, self.size))
        self.height, self.share = np.zeros((2, count))
        self.radius = np.full(count, FIRST_RADIUS)
        self.inverse = np.tile(np.eye(self.size), (count, 1, 1))
        self.live = np.arange(count, dtype=np.int64)
        self.room = np.empty((3, self.size))

    def points(self):
        """Where the heights are needed next, as points[problem, point], and which problems those are."""
        cdef Py_ssize_t n, j, k, problem, size = self.size
        cdef double[:, :, ::1] points = np.empty((self.live.shape[0], 2 * size + 1, size))
        cdef double centre
        for n in range(self.live.shape[0]):
            problem = self.live[n]
            for j in range(size):
                centre = self.starts[problem, j]
                for k in range(size):
                    centre += self.factors[problem, j, k] * (self.x[problem, k] + self.step[problem, k])
                points[n, 0, j] = centre
                for k in range(size):
                    points[n, 1 + k, j] = centre + self.spacing * self.factors[problem, j, k]
                    points[n, 1 + size + k, j] = centre - self.spacing * self.factors[problem, j, k]
        return points.base, np.array(self.live)

    def take(self, const double[:, :] heights):
        """Learn from the heights at those points. Returns whether any problem goes on."""
        cdef Py_ssize_t n, k, problem, size = self.size, going_on = 0
        cdef double *gradient = &self.room[0, 0]
        cdef double height
        for n in range(self.live.shape[0]):
            problem = self.live[n]
            height = max(heights[n, 0], -1e100)
            for k in range(size):
                gradient[k] = max(heights[n, 1 + k], -1e100) - max(heights[n, 1 + size + k], -1e100)
                gradient[k] /= 2 * self.spacing
            if not self.has_begun or self.judge_step(problem, height, gradient):
                add_multiple(&self.x[problem, 0], 1, &self.step[problem, 0], size)
                memcpy(&self.gradient[problem, 0], gradient, size * sizeof(double))
                self.height[problem] = height
            self.live[going_on] = problem
            going_on += self.choose_step(problem)
        self.live = self.live[:going_on]
        self.has_begun = True
        return going_on > 0

    def best(self):
        """Each problem's x, its height, and its inverse Hessian in x."""
        return np.asarray(self.x), np.asarray(self.height), np.asarray(self.inverse)

    cdef bint choose_step(self, Py_ssize_t problem) noexcept:
        """Returns whether the step is worth trying."""
        cdef Py_ssize_t k, size = self.size
        cdef double *step = &self.step[problem, 0]
        for k in range(size):
            step[k] = dot(&self.inverse[problem, k, 0], &self.gradient[problem, 0], size)
        cdef double gain = 0.5 * dot(step, &self.gradient[problem, 0], size)
        self.share[problem] = min(1., self.radius[problem] / sqrt(dot(step, step, size)))
        for k in range(size):
            step[k] *= self.share[problem]
        return gain > self.tolerance and self.radius[problem] > LEAST_RADIUS

    cdef bint judge_step(self, Py_ssize_t problem, double height, const double *gradient) noexcept:
        """Update the inverse Hessian and the radius. Returns whether the step rose."""
        cdef const double *step = &self.step[problem, 0]
        cdef double length = sqrt(dot(step, step, self.size))
        cdef double promise = dot(step, &self.gradient[problem, 0], self.size)
        cdef bint rose = height > self.height[problem]
        if height > self.height[problem] - 4 * promise:  # A step far down a cliff says nothing of the curvature here.
            self.update_inverse(problem, gradient, promise)
        self.radius[problem] = max(self.radius[problem], 2 * length) if rose else length / 4
        return rose

    cdef void update_inverse(self, Py_ssize_t problem, const double *gradient, double promise) noexcept:
        """Where the slope hardly fell along a step, the next one may be four times longer."""
        cdef Py_ssize_t j, k, size = self.size
        cdef const double *step = &self.step[problem, 0]
        cdef double *fall = &self.room[1, 0]
        cdef double *pulled = &self.room[2, 0]
        cdef double least = 0.25 * self.share[problem]
        cdef bint fell = promise - dot(step, gradient, size) > least * promise
        for k in range(size):
            fall[k] = self.gradient[problem, k] - gradient[k] if fell else least * self.gradient[problem, k]
        cdef double rho = 1 / dot(step, fall, size)
        for k in range(size):
            pulled[k] = rho * dot(&self.inverse[problem, k, 0], fall, size)
        cdef double along = rho * (1 + dot(fall, pulled, size))
        for j in range(size):
            for k in range(size):
                self.inverse[problem, j, k] += along * step[j] * step[k] - step[j] * pulled[k] - pulled[j] * step[k]
