# The posterior of a Gaussian process under a linear model: one Gaussian for each cell of hyperparameters.
#
# A cell is numbered length · AMPLITUDES + amplitude. In it the curve is Σ_r scales[r, amplitude] ξ_r mode_r, with
# ξ ~ N(0, 1) a priori. The first modes are the templates, and the others are φ(0) − φ for each of the length's curves.
# The amplitude is the last axis of every array, so that one vectorised factorisation serves all the cells of a length.

cdef enum:
    AMPLITUDES = 32


cdef inline Py_ssize_t triangle(Py_ssize_t rows) noexcept nogil:
    return rows * (rows + 1) // 2


cdef class Cells:
    """From templates[t, node], the prior's curves[length, r, node], their numbers, and ln of each cell's prior mass.

    A length keeps the triangle L[r, s, amplitude], with 1 / L_rr on its diagonal, and then Lᵀ⟨ξ⟩[r, amplitude].
    L Lᵀ is the posterior precision of ξ.
    """

    cdef const double[:, ::1] templates
    cdef const double[:, :, ::1] curves
    cdef const double[::1] log_prior
    cdef double[:, ::1] scales
    cdef double[::1] solved, log_ratios, packed, room
    cdef int64_t[::1] starts, sizes
    cdef Py_ssize_t nodes, most
    cdef readonly object ranks, log_probabilities

    def __init__(self, templates, const double[::1] spreads, curves, counts, const double[::1] amplitudes, log_prior):
        if amplitudes.shape[0] != AMPLITUDES:
            raise ValueError(f"the kernel is built for {AMPLITUDES} amplitudes")
        cdef Py_ssize_t r, a, length, used = 0
        self.templates = templates
        self.curves = curves
        self.log_prior = log_prior
        self.nodes = self.curves.shape[2]
        self.most = self.curves.shape[1] + spreads.shape[0]
        self.sizes = self.ranks = counts + spreads.shape[0]
        self.starts = np.empty_like(counts)
        for length in range(self.sizes.shape[0]):
            self.starts[length] = used
            used += (triangle(self.sizes[length]) + self.sizes[length]) * AMPLITUDES
        self.solved = room_for(used)
        self.scales = np.empty((self.most, AMPLITUDES))
        for r in range(self.most):
            for a in range(AMPLITUDES):
                self.scales[r, a] = spreads[r] if r < spreads.shape[0] else amplitudes[a]
        self.log_ratios = np.empty(self.log_prior.shape[0])
        self.log_probabilities = np.empty(self.log_prior.shape[0])
        self.packed = room_for(2 * self.nodes * in_strips(max(self.nodes, self.most)))
        self.room = room_for(self.most * (2 * self.nodes + self.most + 1))

    def solve(self, const double[:, :] fisher, const double[::1] score):
        """Condition each cell on ln L = score·y − ½ yᵀ fisher y. Returns the mean y, which is NaN if rounding won."""
        cdef Py_ssize_t length, cell, j, nodes = self.nodes, count = self.log_prior.shape[0]
        cdef Matrix form = matrix_of(fisher)
        average = np.empty(nodes)
        cdef double[::1] log_p = self.log_probabilities, mean = average
        cdef double weight, top = -INFINITY, total = 0
        cdef double *xi = &self.room[0]
        cdef double *phi = xi + self.most
        with nogil:
            pack(form, &self.packed[0])
            for length in range(self.sizes.shape[0]):
                self.solve_length(length, &score[0], &log_p[length * AMPLITUDES])
            for cell in range(count):
                top = max(top, log_p[cell])
            for cell in range(count):
                total += exp(log_p[cell] - top)
            top += log(total)

            fill(&mean[0], 0, nodes)
            total = 0
            for cell in range(count):
                log_p[cell] -= top
                self.log_ratios[cell] -= log_p[cell]
                weight = exp(log_p[cell])
                if not weight <= 1e-4:
                    fill(xi, 0, self.most)
                    self.pick(cell, xi, phi)
                    for j in range(self.templates.shape[0]):
                        add_multiple(&mean[0], weight * xi[j], &self.templates[j, 0], nodes)
                    for j in range(nodes):
                        mean[j] += weight * (phi[0] - phi[j])
                    total += weight
            for j in range(nodes):
                mean[j] /= total
        return average

    def realise(self, const int64_t[::1] cells, const double[::1] noise, Py_ssize_t stride):
        """What unit noise picks in each cell: the templates' shifts, φ, and ln(prior / mixture).

        Each cell's noise starts `stride` after the last one's, or if that is 0, where the last one's modes end.
        """
        cdef Py_ssize_t p, rank, start = 0, count = cells.shape[0], templates = self.templates.shape[0]
        drawn = np.empty((count, templates)), np.empty((count, self.nodes)), np.empty(count)
        cdef double[:, ::1] shifts = drawn[0], phi = drawn[1]
        cdef double[::1] log_ratios = drawn[2]
        cdef double *xi = &self.room[0]
        with nogil:
            for p in range(count):
                rank = self.sizes[cells[p] // AMPLITUDES]
                memcpy(xi, &noise[start], rank * sizeof(double))
                log_ratios[p] = self.log_ratios[cells[p]] + self.pick(cells[p], xi, &phi[p, 0])
                memcpy(&shifts[p, 0], xi, templates * sizeof(double))
                start += stride or rank
        return drawn

    cdef void solve_length(self, Py_ssize_t length, const double *score, double *log_masses) noexcept nogil:
        cdef Py_ssize_t r, j, a, nodes = self.nodes, rank = self.sizes[length], templates = self.templates.shape[0]
        cdef double *modes = &self.room[0]
        cdef double *pulled = modes + rank * nodes
        cdef double *precision = pulled + rank * nodes
        cdef double *pull = precision + rank * rank
        cdef double *transposed = &self.packed[nodes * in_strips(nodes)]
        cdef double *factor = &self.solved[self.starts[length]]
        cdef double *centre = factor + triangle(rank) * AMPLITUDES
        cdef const double *curve
        memcpy(modes, &self.templates[0, 0], templates * nodes * sizeof(double))
        for r in range(templates, rank):
            curve = &self.curves[length, r - templates, 0]
            for j in range(nodes):
                modes[r * nodes + j] = curve[0] - curve[j]
        for r in range(rank):
            pull[r] = dot(modes + r * nodes, score, nodes)
        multiply(Matrix(modes, rank, nodes, nodes, 1), &self.packed[0], nodes, pulled)
        pack(Matrix(modes, nodes, rank, 1, nodes), transposed)
        multiply(Matrix(pulled, rank, nodes, nodes, 1), transposed, rank, precision)
        factorise_cells(precision, pull, &self.scales[0, 0], rank, factor, centre, pulled, pulled + AMPLITUDES)
        for a in range(AMPLITUDES):
            self.log_ratios[length * AMPLITUDES + a] = self.log_prior[length * AMPLITUDES + a] + pulled[a]
            log_masses[a] = self.log_ratios[length * AMPLITUDES + a] + 0.5 * pulled[AMPLITUDES + a]

    cdef double pick(self, Py_ssize_t cell, double *xi, double *phi) noexcept nogil:
        """Turn the noise in `xi` into the modes' coefficients, and fill φ. Returns ½ (|noise|² − |ξ|²)."""
        cdef Py_ssize_t r, k, length = cell // AMPLITUDES, a = cell % AMPLITUDES
        cdef Py_ssize_t rank = self.sizes[length], templates = self.templates.shape[0]
        cdef const double *factor = &self.solved[self.starts[length] + a]
        cdef const double *row = factor + triangle(rank) * AMPLITUDES
        cdef double solved, log_ratio = 0
        for r in range(rank):
            log_ratio += 0.5 * xi[r] * xi[r]
            xi[r] += row[r * AMPLITUDES]
        for r in range(rank - 1, -1, -1):
            row = factor + triangle(r) * AMPLITUDES
            solved = xi[r] * row[r * AMPLITUDES]
            for k in range(r):
                xi[k] -= row[k * AMPLITUDES] * solved
            log_ratio -= 0.5 * solved * solved
            xi[r] = solved * self.scales[r, a]
        superpose(xi + templates, &self.curves[length, 0, 0], rank - templates, self.nodes, phi)
        return log_ratio


cdef vector_void factorise_cells(
    const double *precision,
    const double *pull,
    const double *scales,
    Py_ssize_t rank,
    double *factor,
    double *centre,
    double *log_volumes,
    double *squares,
) noexcept nogil:
    """For ln L = pull·c − ½ cᵀ precision c, with c = scales ξ. It also sums −ln |L| and the centre's squares."""
    cdef double rest[AMPLITUDES]
    cdef double *row
    cdef const double *other
    cdef const double *scale
    cdef Py_ssize_t r, s, k, a
    fill(log_volumes, 0, AMPLITUDES)
    fill(squares, 0, AMPLITUDES)
    for r in range(rank):
        row = factor + triangle(r) * AMPLITUDES
        scale = scales + r * AMPLITUDES
        for s in range(r + 1):
            other = factor + triangle(s) * AMPLITUDES
            for a in range(AMPLITUDES):
                rest[a] = scale[a] * precision[r * rank + s] * scales[s * AMPLITUDES + a]
            for k in range(s):
                for a in range(AMPLITUDES):
                    rest[a] -= row[k * AMPLITUDES + a] * other[k * AMPLITUDES + a]
            if s < r:
                for a in range(AMPLITUDES):
                    rest[a] *= other[s * AMPLITUDES + a]
            else:
                for a in range(AMPLITUDES):
                    rest[a] = 1 / sqrt(1 + rest[a])
            for a in range(AMPLITUDES):
                row[s * AMPLITUDES + a] = rest[a]
        for a in range(AMPLITUDES):
            log_volumes[a] += log_or_nan(row[r * AMPLITUDES + a])
        for a in range(AMPLITUDES):
            rest[a] = scale[a] * pull[r]
        for k in range(r):
            for a in range(AMPLITUDES):
                rest[a] -= row[k * AMPLITUDES + a] * centre[k * AMPLITUDES + a]
        for a in range(AMPLITUDES):
            rest[a] *= row[r * AMPLITUDES + a]
        for a in range(AMPLITUDES):
            centre[r * AMPLITUDES + a] = rest[a]
        for a in range(AMPLITUDES):
            squares[a] += rest[a] * rest[a]


cdef vector_void superpose(
    const double *coefficients, const double *rows, Py_ssize_t count, Py_ssize_t size, double *out
) noexcept nogil:
    """out = Σ_r coefficients[r] · rows[r], for rows of at least a strip. The last strip overlaps the one before."""
    cdef double sums[STRIP]
    cdef Py_ssize_t strip, start, r, m
    for strip in range(in_strips(size) // STRIP):
        start = min(strip * STRIP, size - STRIP)
        fill(sums, 0, STRIP)
        for r in range(count):
            for m in range(STRIP):
                sums[m] += coefficients[r] * rows[r * size + start + m]
        for m in range(STRIP):
            out[start + m] = sums[m]


def histories(
    const double[::1] mean,
    const double[:, ::1] templates,
    const double[:, ::1] shifts,
    const double[:, ::1] phi,
    double spacing,
    double[:, ::1] ln_h,
    double[:, ::1] shapes,
    Py_ssize_t start,
    Py_ssize_t stop,
):
    """Fill some draws of ln h = mean + shifts · templates − [φ − φ(0)], and of the g that follows."""
    cdef Py_ssize_t m, j, size = mean.shape[0]
    cdef double[::1] room = room_for(2 * size + 16)
    cdef double *row
    cdef const double *own
    with nogil:
        for m in range(start, stop):
            row = &ln_h[m, 0]
            own = &phi[m, 0]
            superpose(&shifts[m, 0], &templates[0, 0], templates.shape[0], size, row)
            for j in range(size):
                row[j] += mean[j] - (own[j] - own[0])
            integrate_one(row, spacing, size, &room[0], &shapes[m, 0])
