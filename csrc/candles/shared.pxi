# What the draws share at each node of the lattice. kernels/candles/quadrature.py describes the arrays.


def tabulate(lattice, const double[:, ::1] chosen, const double[::1] counts, const double[:, :, ::1] gram, shared):
    """Fill `shared`, whose `inverses` start as zeros."""
    cdef const double[:, ::1] gammas = lattice.gammas, deltas = lattice.deltas
    cdef double[:, ::1] weights = shared.weights, pulls = shared.pulls
    cdef double[::1] log_p = shared.log_p
    cdef double[:, :, ::1] inverses = shared.inverses
    cdef Py_ssize_t node, i, j, r, p, q, terms = pulls.shape[1], rank = counts.shape[0]
    cdef double[:, ::1] normal = np.empty((terms, terms))
    cdef double[::1] unit = np.empty(terms)
    cdef double slope, chi2, gamma2, delta2, gamma0 = lattice.origin[0]
    cdef double *w
    with nogil:
        for node in range(pulls.shape[0]):
            i, j = node // deltas.shape[1], node % deltas.shape[1]
            w, slope = &weights[node, 0], gammas[0, i] - gamma0
            gamma2, delta2 = gammas[0, i] * gammas[0, i], deltas[0, j] * deltas[0, j]
            chi2 = 0
            for r in range(rank):
                w[r] = 1 / variance(chosen[0, r], chosen[1, r], gamma2, delta2)
                chi2 += w[r] * (gram[0, 0, r] - 2 * slope * gram[1, 0, r] + slope * slope * gram[1, 1, r])
                chi2 -= counts[r] * log(w[r])
            for p in range(terms):
                pulls[node, p] = dot(&gram[2 + p, 0, 0], w, rank) - slope * dot(&gram[2 + p, 1, 0], w, rank)
                for q in range(p + 1):
                    normal[p, q] = dot(&gram[2 + p, 2 + q, 0], w, rank)
            log_p[node] = log(gammas[1, i] * deltas[1, j]) - 0.5 * chi2 - factorise(&normal[0, 0], terms)
            for q in range(terms):
                for p in range(terms):
                    unit[p] = p == q
                solve_lower(&normal[0, 0], &unit[0], terms)
                for p in range(terms):
                    inverses[node, p, q] = unit[p]
