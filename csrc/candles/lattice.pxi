# Every draw's posterior on one lattice in (γ, δ), with the intercept and its like integrated in closed form.
#
# The residual at the mean distances is columns[0] − Δγ columns[1] − Σ_p Δβ_p columns[2 + p], where differences are
# counted from the first fit. Results are in the order of a relation's names: γ, β, δ, and then the other β_p.

cdef double WEIGHT_BUDGET = 1e-4  # In ln p.
MAX_NODES = 20_000  # Beyond this, draws that lie far apart get lattices of their own.

cpdef enum:
    MOST_LATTICES = 40


cdef inline Py_ssize_t place_of(Py_ssize_t k) noexcept nogil:
    """Where the k-th of (γ, δ, β...) stands in the results."""
    return 3 - k if 1 <= k <= 2 else k


@cython.final
cdef class Lattice:
    """What the draws share at each node, and what `integrate` finds for them.

    It is made from a `FirstFit`, the candles' σ_y² and σ_x², the powers in ∂residual/∂d = y_power − γ x_power, and the
    `DistanceDraws`. Then `tabulate`, `integrate` and `improve` take turns.
    """

    cdef object inputs
    # The first lasts. The second is cleared for each lattice, and the third after each step.
    cdef Room lasting, room, scratch
    cdef Measured candles
    cdef Draws draws
    cdef Axis gamma_axis, delta_axis
    cdef Py_ssize_t nodes, terms, rank, count, each
    cdef double y_power, x_power, log_constant, most_nodes
    # The first fit's (γ, β...) and δ, the errors of γ and δ, and to lowest order their moves[(γ, δ), draw].
    cdef const double *origin
    cdef double delta, gamma_error, delta_error
    cdef double *moves
    cdef double *gammas
    cdef double *deltas
    cdef Contracted sums
    # At each node: the representatives' weights, ln p at the mean distances for Δβ = 0, and the normal equations for
    # Δβ. Those are given as their right-hand side, their inverse matrix, and L⁻ᵀ for that matrix's Cholesky factor L.
    cdef double *weights
    cdef double *common
    cdef double *pulls
    cdef double *covariances
    cdef double *roots
    # For each block, so that no sum depends on the threads: `judge`'s verdicts, and the sum of its draws' moments.
    cdef double *block_verdicts
    cdef double *block_moments
    cdef double *evidences
    cdef const uint64_t[::1] keys
    cdef const double[:, :, ::1] noise
    # For each cell that is sampled: its lowest node on both axes, and the first of the 4 × 4 nodes about it.
    cdef double[:, ::1] cell_nodes
    cdef Py_ssize_t[::1] corners
    cdef double[:, :, ::1] drawn

    def __cinit__(self):
        self.lasting = Room()
        self.room = Room()
        self.scratch = Room()
        self.most_nodes = MAX_NODES

    def __init__(self, fit, y_variance, x_variance, double y_power, double x_power, draws):
        cdef Regression first = regression_in(fit.columns, fit.coefficients, fit.weights, self.lasting)
        first.delta2 = fit.delta2
        first.error = fit.delta2_error
        self.inputs = fit, y_variance, x_variance, draws
        self.candles = measured(fit.columns, y_variance, x_variance, draws.first, draws.stencil)
        self.draws = draws_in(draws.blocks, draws.count)
        with nogil:
            self.begin(&first, y_power, x_power)

    def far_apart(self):
        """If the lattice is too large because the draws' posteriors lie far apart, which draws are the upper ones."""
        if not self.is_crowded():
            return None
        apart = max(array_of(self.moves, (2, self.count)) / [[self.gamma_error], [self.delta_error]], key=np.ptp)
        return apart > (apart.min() + apart.max()) / 2 if np.ptp(apart) > REACH else None

    def tabulate(self):
        """Returns the seconds that a block will take, roughly, or None if the axes are too long for any table."""
        with nogil:
            is_tabulated = self.lay_out()
        per_draw = 1.5e-9 * self.nodes + 5e-11 * self.draws.nodes * (self.terms + 7) * self.rank
        return self.draws.width * per_draw if is_tabulated else None

    def ask_for_samples(self, noise, keys):
        """Give unit normals noise[draw, sample, term], and a key for each draw's own stream."""
        cdef Py_ssize_t cell, inner = self.delta_axis.size - 3, cells = (self.gamma_axis.size - 3) * inner
        self.noise = noise
        self.keys = keys
        self.each = self.noise.shape[1]
        self.drawn = np.empty((self.terms + 2, self.each, self.count))
        self.cell_nodes = np.empty((cells, 2))
        self.corners = np.empty(cells, np.intp)
        for cell in range(cells):
            self.cell_nodes[cell, 0] = cell // inner + 1
            self.cell_nodes[cell, 1] = cell % inner + 1
            self.corners[cell] = cell // inner * self.delta_axis.size + cell % inner

    def integrate(self, Py_ssize_t start, Py_ssize_t stop):
        """Integrate and sample some blocks of draws, in one call so that threads seldom meet at the GIL."""
        cdef Room room = Room()
        with nogil:
            self.integrate_blocks(start, stop, room)

    def improve(self):
        """Make the axes wider or finer where a draw needs that. Returns whether any did."""
        return self.improve_axes()

    @property
    def log_evidences(self):
        return array_of(self.evidences, self.count)

    @property
    def samples(self):
        """[sample, parameter], a round of the draws at a time."""
        return self.drawn.base.reshape(self.terms + 2, -1).T if self.each else np.empty((0, self.terms + 2))

    def moments(self):
        """The mean and the covariance of the equal mixture of the draws' posteriors."""
        cdef double[::1] mean = np.empty(self.terms + 2)
        cdef double[:, ::1] covariance = np.empty((self.terms + 2, self.terms + 2))
        self.mix(&mean[0], &covariance[0, 0])
        return mean.base, covariance.base

    cdef int mix(self, double *mean, double *covariance) except -1 nogil:
        cdef Py_ssize_t block, c, d, size = self.terms + 2, width = size + 1
        cdef double *total = self.room.zeros(width * width)
        cdef double entry
        for block in range(self.draws.block_count):
            add_multiple(total, 1.0 / self.count, self.block_moments + block * width * width, width * width)
        mean[0], mean[2] = self.origin[0], self.delta
        for c in range(self.terms):
            mean[place_of(2 + c)] = self.origin[1 + c]
        for c in range(size):
            mean[place_of(c)] += total[(1 + c) * width]
            for d in range(c + 1):
                entry = total[(1 + c) * width + 1 + d] - total[(1 + c) * width] * total[(1 + d) * width]
                covariance[place_of(c) * size + place_of(d)] = covariance[place_of(d) * size + place_of(c)] = entry
        return 0

    cdef int begin(self, Regression *fit, double y_power, double x_power) except -1 nogil:
        """Find the first axes, once the `candles` and `draws` are set. The fit's coefficients must last."""
        self.y_power = y_power
        self.x_power = x_power
        self.origin = fit.coefficients
        self.terms = fit.terms - 1
        self.count = self.draws.count
        self.delta = sqrt(fit.delta2)
        self.delta_error = sqrt(fit.delta2 + fit.error) - self.delta
        self.moves = self.lasting.take(2 * self.count)
        self.find_moves(fit)
        self.scratch.clear()
        self.gamma_axis = first_gamma_axis(self.origin[0], self.gamma_error, self.moves, self.count, fit.size)
        self.delta_axis = first_delta_axis(self.delta, self.delta_error, self.moves + self.count, self.count, fit.size)
        return 0

    cdef int find_moves(self, Regression *fit) except -1 nogil:
        cdef Py_ssize_t c, d, m, terms = fit.terms, count = self.count
        cdef Py_ssize_t stride = self.draws.block_count * self.draws.width
        cdef double lever = self.y_power - self.origin[0] * self.x_power
        cdef double total_weight = sum_of(fit.weights, fit.size)
        cdef Sums sums
        cdef Contracted contracted
        start_sums(&sums, 1, 1 + terms, self.draws.nodes, self.scratch)
        add_candles(sums, self.candles, fit.weights, 0, fit.size)
        arrange(&contracted, &sums, &self.draws, self.scratch)
        cdef double *by_draw = self.scratch.take((2 + terms) * stride)  # Σ w e·column and, last, Σ w e².
        contract(&contracted, by_draw, 0, self.draws.block_count, self.scratch)

        cdef double *covariance = self.scratch.take(terms * terms)
        for c in range(terms):
            memcpy(fit.normal + c * terms, sums.gram + (1 + c) * (1 + terms) + 1, terms * sizeof(double))
        factorise(fit.normal, terms)
        invert(fit.normal, self.scratch.take(terms * terms), covariance, terms)
        self.gamma_error = sqrt(covariance[0])

        cdef double *of_term = self.moves
        cdef double *changes = self.moves + count
        for m in range(count):
            changes[m] = 2 * by_draw[m] + lever * by_draw[(1 + terms) * stride + m]  # Those of χ², over the lever.
        for c in range(terms - 1, -1, -1):  # γ comes last, so its moves stay.
            fill(of_term, 0, count)
            for d in range(terms):
                add_multiple(of_term, lever * covariance[c * terms + d], by_draw + (1 + d) * stride, count)
            for m in range(count):
                changes[m] -= of_term[m] * by_draw[(1 + c) * stride + m]
        for m in range(count):
            changes[m] = sqrt(max(fit.delta2 + lever / total_weight * changes[m], 0)) - self.delta
        return 0

    cdef bint is_crowded(self) noexcept nogil:
        return <double> self.gamma_axis.size * self.delta_axis.size > self.most_nodes

    cdef int lay_out(self) except -1 nogil:
        """Fill what the draws share on the present axes. Returns whether that was possible."""
        cdef Py_ssize_t i, nodes, terms = self.terms, across = self.delta_axis.size, last = self.gamma_axis.size - 1
        if not 0 < (last + 1.0) * across <= 10 * self.most_nodes:
            return False
        self.room.clear()
        self.nodes = nodes = (last + 1) * across
        self.gammas = self.room.take(last + 1)
        self.deltas = self.room.take(across)
        for i in range(last + 1):
            self.gammas[i] = value_at(self.gamma_axis, i)
        for i in range(across):
            self.deltas[i] = value_at(self.delta_axis, i)
        cdef double least_delta = self.deltas[max(-self.delta_axis.low, 0)]
        cdef Box box = box_over(self.gammas[0], self.gammas[last], least_delta, self.deltas[across - 1])

        cdef Representatives few
        cdef Sums sums
        if not represent(&few, &sums, &self.candles, self.draws.nodes, &box, WEIGHT_BUDGET, self.room, self.scratch):
            return False
        arrange(&self.sums, &sums, &self.draws, self.room)
        self.rank = few.rank
        self.log_constant = 0.5 * (terms * log(2 * M_PI) - few.constant)
        self.weights = self.room.take(nodes * few.rank)
        self.common = self.room.take(nodes)
        self.pulls = self.room.take(nodes * terms)
        self.covariances = self.room.take(nodes * terms * terms)
        self.roots = self.room.take(nodes * terms * terms)
        self.block_verdicts = self.room.zeros(self.draws.block_count * 8)
        self.block_moments = self.room.zeros(self.draws.block_count * (terms + 3) * (terms + 3))
        self.evidences = self.room.take(self.count)
        self.fill_nodes(&few, &sums, self.room.take(terms * terms))
        return True

    cdef void fill_nodes(self, const Representatives *few, const Sums *sums, double *normal) noexcept nogil:
        cdef Py_ssize_t node, r, p, q, terms = self.terms, rank = few.rank, wide = sums.wide
        cdef Py_ssize_t row = (terms + 2) * wide
        cdef const double *gram = sums.gram
        cdef double gamma, delta, slope, chi2, area
        cdef const double *of_term
        cdef double *w
        for node in range(self.nodes):
            gamma = self.gammas[node // self.delta_axis.size]
            delta = self.deltas[node % self.delta_axis.size]
            slope = gamma - self.origin[0]
            w = self.weights + node * rank
            chi2 = 0
            for r in range(rank):
                w[r] = 1 / variance(few.y_variance[r], few.x_variance[r], gamma * gamma, delta * delta)
                chi2 += w[r] * (gram[r] - 2 * slope * gram[row + r] + slope * slope * gram[row + wide + r])
                chi2 -= few.counts[r] * log(w[r])
            for p in range(terms):
                of_term = gram + (2 + p) * row
                self.pulls[node * terms + p] = dot(of_term, w, rank) - slope * dot(of_term + wide, w, rank)
                for q in range(p + 1):
                    normal[p * terms + q] = dot(of_term + (2 + q) * wide, w, rank)
            area = width_at(self.gamma_axis, gamma) * width_at(self.delta_axis, delta)
            self.common[node] = log(area) - 0.5 * chi2 - factorise(normal, terms)
            invert(normal, self.roots + node * terms * terms, self.covariances + node * terms * terms, terms)

    cdef int integrate_blocks(self, Py_ssize_t start, Py_ssize_t stop, Room room) except -1 nogil:
        cdef Py_ssize_t block, tile, first, draws, width = self.draws.width
        cdef Work work
        start_work(&work, self, room)
        for block in range(start, stop):
            for tile in range((min(width, self.count - block * width) + TILE - 1) // TILE):
                first = block * width + tile * TILE
                draws = min(<Py_ssize_t> TILE, self.count - first)
                contract_tile(&self.sums, block, tile * TILE, work.curves, work.table)
                integrate_tile(self, &work, block, first, draws)
                if self.each:
                    sample_tile(self, &work, first, draws)
        room.clear()
        return 0

    cdef bint improve_axes(self) noexcept nogil:
        cdef double *worst = self.block_verdicts
        cdef Py_ssize_t k
        for k in range(8, 8 * self.draws.block_count):
            worst[k % 8] = max(worst[k % 8], self.block_verdicts[k])
        return improve(&self.gamma_axis, worst) | improve(&self.delta_axis, worst + 4)
