# Fits that step side by side, so that their points fill the lanes of the χ²'s batches.

cdef enum:
    GROUP = 32
    SHORTER_STEPS = 5

cdef double SHORTENING = 0.4
# A fit has converged once a step that promises less than LAST_GAIN has kept its promise to within SURPRISE.
cdef double LAST_GAIN = 0.01
cdef double SURPRISE = 1e-4
cdef double NO_GAIN = 1e-5

ctypedef void (*Evaluate)(double *, const double *, Py_ssize_t, Py_ssize_t, Py_ssize_t) noexcept nogil


@cython.final
cdef class Frame:
    cdef const int64_t[::1] free
    cdef const double[::1] low, high, steps
    cdef Py_ssize_t size
    cdef readonly Py_ssize_t points, batch

    def __init__(self, free, low, high, steps):
        self.free = free
        self.low = low
        self.high = high
        self.steps = steps
        self.size = len(free)
        self.points = points_in_stencil(self.size)
        self.batch = GROUP * max(self.points, 1 + SHORTER_STEPS)

    def lay_stencils(self, const double[:, ::1] centres, double[:, :, ::1] near, double[:, ::1] steps):
        for k in range(centres.shape[0]):
            self.lay_stencil(&centres[k, 0], centres.shape[1], &near[k, 0, 0], &steps[k, 0])

    cdef void lay_stencil(self, const double *centre, Py_ssize_t length, double *near, double *steps) noexcept nogil:
        """Its steps turn back from a bound."""
        memcpy(near, centre, length * sizeof(double))
        for i in range(self.size):
            step = -self.steps[i] if centre[self.free[i]] + 2 * self.steps[i] > self.high[i] else self.steps[i]
            steps[i] = step / (self.high[i] - self.low[i])
            one = near + (1 + i * (i + 3) // 2) * length
            memcpy(one, centre, length * sizeof(double))
            one[self.free[i]] += step
            for j in range(i + 1):
                both = one + (1 + j) * length
                memcpy(both, near + (1 + j * (j + 3) // 2) * length, length * sizeof(double))
                both[self.free[i]] += step

    cdef void set_walls(self, const double *point, const Box *box) noexcept nogil:
        for i in range(self.size):
            box.low[i] = (self.low[i] - point[self.free[i]]) / (self.high[i] - self.low[i])
            box.high[i] = (self.high[i] - point[self.free[i]]) / (self.high[i] - self.low[i])

    cdef void move(self, const Aim *aim, double share, double *point) noexcept nogil:
        for i in range(self.size if aim.gain >= 0 else 0):
            step = share * (aim.velocity[i] + share * aim.correction[i]) * (self.high[i] - self.low[i])
            point[self.free[i]] = min(max(point[self.free[i]] + step, self.low[i]), self.high[i])


@cython.final
cdef class Descents:
    cdef Frame frame
    cdef Evaluate evaluate
    cdef double[::1] link
    cdef const double[::1] found_chi2
    cdef const double[:, ::1] found_values, expected, data
    cdef double[:, ::1] params, values, trials, steps
    cdef double[::1] chi2
    cdef unsigned char[::1] converged
    cdef int64_t[::1] moving
    cdef Py_ssize_t length
    cdef Work work
    cdef Aim aims[GROUP]
    cdef list owners

    def __init__(self, Frame frame, Py_ssize_t address, link, found, data, fits, values):
        self.frame = frame
        self.evaluate = <Evaluate> address
        self.link = link
        self.found_chi2 = found.chi2
        self.found_values = found.values
        self.expected = found.whitened
        self.data = data
        self.params = fits.params
        self.chi2 = fits.chi2
        self.converged = fits.converged.view(np.uint8)
        self.values = values
        self.length = fits.params.shape[1]
        self.moving = np.arange(len(fits.chi2), dtype=np.int64)
        self.trials = np.empty((frame.batch, self.length))
        self.steps = np.empty((GROUP, frame.size))
        self.owners = []
        self.work = new_work(self.owners, frame.size, data.shape[1])
        for k in range(GROUP):
            self.aims[k].velocity = room(self.owners, frame.size)
            self.aims[k].correction = room(self.owners, frame.size)

    def leave_anchors(self, stencils, const int64_t[::1] anchors):
        cdef const double[:, :, ::1] expected = stencils.expected
        cdef const double[:, ::1] chi2 = stencils.chi2
        cdef const double[:, ::1] data = stencils.data
        cdef const double[:, ::1] steps = stencils.steps
        cdef Stencil stencil
        cdef double falls[GROUP]
        with nogil:
            for group in range((anchors.shape[0] + GROUP - 1) // GROUP):
                first = group * GROUP
                count = min(anchors.shape[0] - first, <Py_ssize_t> GROUP)
                self.evaluate(&self.link[0], &self.params[first, 0], self.length, 0, count)
                for k in range(count):
                    a = anchors[first + k]
                    stencil = Stencil(&expected[a, 0, 0], &chi2[a, 0], &data[a, 0], &steps[a, 0])
                    self.take_value(first + k, k)
                    self.take_aim(first + k, &stencil, &self.aims[k])
                self.advance(&self.moving[first], count, falls)

    def run(self, int rounds):
        cdef Py_ssize_t left = self.moving.shape[0]
        cdef Py_ssize_t kept
        with nogil:
            for _ in range(rounds):
                kept = 0
                for group in range((left + GROUP - 1) // GROUP):
                    first = group * GROUP
                    kept += self.step(&self.moving[first], min(left - first, <Py_ssize_t> GROUP), &self.moving[kept])
                left = kept

    cdef Py_ssize_t step(self, const int64_t *fits, Py_ssize_t count, int64_t *go_on) noexcept nogil:
        """One round for these fits. It lists and counts those that should `go_on`."""
        cdef double before[GROUP]
        cdef double falls[GROUP]
        cdef Stencil stencil
        cdef Py_ssize_t kept = 0
        cdef bint has_kept_promise
        points = self.frame.points
        for k in range(count):
            near = &self.trials[k * points, 0]
            self.frame.lay_stencil(&self.params[fits[k], 0], self.length, near, &self.steps[k, 0])
        self.evaluate_trials(0, count * points)
        for k in range(count):
            centre = k * points
            data = self.data_of(fits[k])
            stencil = Stencil(&self.expected[centre, 0], &self.found_chi2[centre], data, &self.steps[k, 0])
            self.take_value(fits[k], centre)
            self.take_aim(fits[k], &stencil, &self.aims[k])
            before[k] = self.chi2[fits[k]]
        self.advance(fits, count, falls)
        for k in range(count):
            gain = self.aims[k].gain
            has_kept_promise = gain < LAST_GAIN and fabs(falls[k] - gain) < SURPRISE
            self.converged[fits[k]] = self.aims[k].is_sound and (has_kept_promise or gain < NO_GAIN)
            if not self.converged[fits[k]] and self.chi2[fits[k]] < before[k]:
                go_on[kept] = fits[k]
                kept += 1
        return kept

    cdef void advance(self, const int64_t *fits, Py_ssize_t count, double *falls) noexcept nogil:
        """Move each fit to the lowest point that is found along its aim. `falls` are what the whole steps gain."""
        cdef Py_ssize_t tried = count
        cdef Py_ssize_t whose[GROUP * (1 + SHORTER_STEPS)]
        for k in range(count):
            self.lay_trial(fits[k], &self.aims[k], 1, k)
            whose[k] = fits[k]
        self.evaluate_trials(0, count)
        for k in range(count):
            falls[k] = self.chi2[fits[k]] - self.found_chi2[k]
            if falls[k] < self.aims[k].gain / 4 and self.aims[k].gain > NO_GAIN:
                share = 1.0
                for _ in range(SHORTER_STEPS):
                    share *= SHORTENING
                    self.lay_trial(fits[k], &self.aims[k], share, tried)
                    whose[tried] = fits[k]
                    tried += 1
        self.evaluate_trials(count, tried)
        for trial in range(tried):
            if self.found_chi2[trial] < self.chi2[whose[trial]]:
                memcpy(&self.params[whose[trial], 0], &self.trials[trial, 0], self.length * sizeof(double))
                self.take_value(whose[trial], trial)

    cdef void evaluate_trials(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        self.evaluate(&self.link[0], &self.trials[0, 0], self.length, start, stop)

    cdef void lay_trial(self, Py_ssize_t fit, const Aim *aim, double share, Py_ssize_t trial) noexcept nogil:
        memcpy(&self.trials[trial, 0], &self.params[fit, 0], self.length * sizeof(double))
        self.frame.move(aim, share, &self.trials[trial, 0])

    cdef void take_value(self, Py_ssize_t fit, Py_ssize_t point) noexcept nogil:
        self.chi2[fit] = self.found_chi2[point]
        memcpy(&self.values[fit, 0], &self.found_values[point, 0], self.values.shape[1] * sizeof(double))

    cdef void take_aim(self, Py_ssize_t fit, const Stencil *stencil, Aim *aim) noexcept nogil:
        self.frame.set_walls(&self.params[fit, 0], &self.work.box)
        aim_from(stencil, self.data_of(fit), &self.work, aim)

    cdef const double *data_of(self, Py_ssize_t fit) noexcept nogil:
        return &self.data[<Py_ssize_t> self.params[fit, self.length - 1], 0]
