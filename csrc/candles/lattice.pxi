# Every draw's posterior on one lattice in (γ, δ), with the intercept and its like integrated in closed form.
#
# The residual at the mean distances is columns[0] − Δγ columns[1] − Σ_p Δβ_p columns[2 + p], where differences are
# counted from the first fit. Results are in the order of a relation's names: γ, β, δ, and then the other β_p.


cdef struct Axis:
    # Node j, of `size`, lies at centre + scale · sinh((j + offset) step).
    double centre, scale, step, offset
    Py_ssize_t size


cdef Axis axis_of(axis):
    return Axis(axis.centre, axis.scale, axis.step, axis.low + 0.5, axis.size)


cdef inline double value_at(Axis axis, double node) noexcept nogil:
    cdef double rising = exp_of_moderate((node + axis.offset) * axis.step)
    return axis.centre + 0.5 * axis.scale * (rising - 1 / rising)


cdef inline double width_at(Axis axis, double value) noexcept nogil:
    """The stretch of the axis that a node stands for."""
    return axis.step * hypot(value - axis.centre, axis.scale)


cdef inline Py_ssize_t place_of(Py_ssize_t k) noexcept nogil:
    """Where the k-th of (γ, δ, β...) stands in the results."""
    return 3 - k if 1 <= k <= 2 else k


@cython.final
cdef class Lattice:
    """What the draws share at each node, and what `integrate` finds for them.

    It is made from two `Axis`, a `FirstFit`, the powers in ∂residual/∂d = y_power − γ x_power, the `WeightedSums` over
    its range, and the `DistanceDraws`.
    """

    cdef Axis gamma_axis, delta_axis
    cdef Py_ssize_t nodes, terms, rank, count, each
    cdef double y_power, x_power, log_constant
    # The first fit's (γ, β...), and its δ.
    cdef const double[::1] origin
    cdef double delta
    cdef double[::1] gammas, deltas
    cdef Contraction sums
    # At each node: the representatives' weights, ln p at the mean distances for Δβ = 0, and the normal equations for
    # Δβ. Those are given as their right-hand side, their inverse matrix, and L⁻ᵀ for that matrix's Cholesky factor L.
    cdef double[:, ::1] weights, pulls
    cdef double[::1] common
    cdef double[:, :, ::1] covariances, roots
    cdef const uint64_t[::1] keys
    cdef const double[:, :, ::1] noise
    # For each cell that is sampled: its lowest node on both axes, and the first of the 4 × 4 nodes about it.
    cdef double[:, ::1] cell_nodes
    cdef Py_ssize_t[::1] corners
    # For each block, so that no sum depends on the threads: `judge`'s verdicts, and the sum of its draws' moments.
    cdef double[:, :, ::1] block_verdicts, block_moments
    cdef double[::1] evidences
    cdef double[:, :, ::1] drawn

    def __init__(self, gamma_axis, delta_axis, fit, y_power, x_power, sums, draws):
        self.gamma_axis = axis_of(gamma_axis)
        self.delta_axis = axis_of(delta_axis)
        self.origin = fit.coefficients
        self.delta = sqrt(fit.delta2)
        self.y_power, self.x_power = y_power, x_power
        self.sums = Contraction(sums.linear, sums.band, draws.blocks)
        self.count = draws.count
        self.nodes = self.gamma_axis.size * self.delta_axis.size
        self.terms = self.sums.columns - 2
        self.rank = self.sums.sets
        self.log_constant = 0.5 * (self.terms * log(2 * M_PI) - sums.constant)
        self.gammas = np.empty(self.gamma_axis.size)
        self.deltas = np.empty(self.delta_axis.size)
        self.weights = np.empty((self.nodes, self.rank))
        self.pulls = np.empty((self.nodes, self.terms))
        self.common = np.empty(self.nodes)
        self.covariances = np.empty((self.nodes, self.terms, self.terms))
        self.roots = np.empty((self.nodes, self.terms, self.terms))
        self.block_verdicts = np.zeros((len(draws.blocks), 2, 4))
        self.block_moments = np.zeros((len(draws.blocks), self.terms + 3, self.terms + 3))
        self.evidences = np.empty(self.count)
        self.drawn = np.empty((self.terms + 2, 0, self.count))
        self.tabulate(sums.chosen, sums.counts, sums.gram)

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
        cdef Work work = Work(self)
        cdef Py_ssize_t block, tile, first, draws, width = self.sums.width
        with nogil:
            for block in range(start, stop):
                for tile in range((min(width, self.count - block * width) + TILE - 1) // TILE):
                    first = block * width + tile * TILE
                    draws = min(<Py_ssize_t> TILE, self.count - first)
                    contract_tile(self.sums, block, tile * TILE, work.curves, work.table)
                    integrate_tile(self, work, block, first, draws)
                    if self.each:
                        sample_tile(self, work, first, draws)

    @property
    def verdicts(self):
        """For each axis, the worst of what `judge` found."""
        return self.block_verdicts.base.max(axis=0).tolist()

    @property
    def log_evidences(self):
        return self.evidences.base

    @property
    def samples(self):
        """[sample, parameter], a round of the draws at a time."""
        return self.drawn.base.reshape(self.terms + 2, -1).T

    def moments(self):
        """The mean and the covariance of the equal mixture of the draws' posteriors."""
        cdef Py_ssize_t c, d, size = self.terms + 2
        cdef const double[:, ::1] total = self.block_moments.base.sum(axis=0) / self.count
        cdef double[::1] mean = np.empty(size)
        cdef double[:, ::1] covariance = np.empty((size, size))
        mean[0], mean[2] = self.origin[0], self.delta
        for c in range(self.terms):
            mean[place_of(2 + c)] = self.origin[1 + c]
        for c in range(size):
            mean[place_of(c)] += total[1 + c, 0]
            for d in range(c + 1):
                covariance[place_of(c), place_of(d)] = total[1 + c, 1 + d] - total[1 + c, 0] * total[1 + d, 0]
                covariance[place_of(d), place_of(c)] = covariance[place_of(c), place_of(d)]
        return mean.base, covariance.base

    cdef tabulate(self, const double[:, ::1] chosen, const double[::1] counts, const double[:, :, ::1] gram):
        cdef Py_ssize_t node, i, j, r, p, q, terms = self.terms, rank = self.rank
        cdef double[:, ::1] normal = np.empty((terms, terms))
        cdef double gamma, delta, slope, chi2, area
        cdef double *w
        with nogil:
            for i in range(self.gamma_axis.size):
                self.gammas[i] = value_at(self.gamma_axis, i)
            for j in range(self.delta_axis.size):
                self.deltas[j] = value_at(self.delta_axis, j)
            for node in range(self.nodes):
                gamma = self.gammas[node // self.delta_axis.size]
                delta = self.deltas[node % self.delta_axis.size]
                slope = gamma - self.origin[0]
                w = &self.weights[node, 0]
                chi2 = 0
                for r in range(rank):
                    w[r] = 1 / variance(chosen[0, r], chosen[1, r], gamma * gamma, delta * delta)
                    chi2 += w[r] * (gram[0, 0, r] - 2 * slope * gram[1, 0, r] + slope * slope * gram[1, 1, r])
                    chi2 -= counts[r] * log(w[r])
                for p in range(terms):
                    self.pulls[node, p] = dot(&gram[2 + p, 0, 0], w, rank) - slope * dot(&gram[2 + p, 1, 0], w, rank)
                    for q in range(p + 1):
                        normal[p, q] = dot(&gram[2 + p, 2 + q, 0], w, rank)
                area = width_at(self.gamma_axis, gamma) * width_at(self.delta_axis, delta)
                self.common[node] = log(area) - 0.5 * chi2 - factorise(&normal[0, 0], terms)
                invert(&normal[0, 0], &self.roots[node, 0, 0], &self.covariances[node, 0, 0], terms)
