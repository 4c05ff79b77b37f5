# Small symmetric systems. A matrix has `size` rows of `size`, and only its lower triangle is used.


cdef double factorise(double *matrix, Py_ssize_t size) noexcept nogil:
    """Overwrite the matrix with its Cholesky factor L. Returns ln |L|."""
    cdef double rest, log_determinant = 0
    cdef Py_ssize_t i, j, k
    for i in range(size):
        for j in range(i + 1):
            rest = matrix[i * size + j]
            for k in range(j):
                rest -= matrix[i * size + k] * matrix[j * size + k]
            matrix[i * size + j] = rest / matrix[j * size + j] if j < i else sqrt(rest)
        log_determinant += log(matrix[i * size + i])
    return log_determinant


cdef void solve_lower(const double *factor, double *vector, Py_ssize_t size) noexcept nogil:
    """vector ← L⁻¹ vector."""
    cdef Py_ssize_t i, k
    for i in range(size):
        for k in range(i):
            vector[i] -= factor[i * size + k] * vector[k]
        vector[i] /= factor[i * size + i]


cdef void solve_upper(const double *factor, double *vector, Py_ssize_t size) noexcept nogil:
    """vector ← L⁻ᵀ vector."""
    cdef Py_ssize_t i, k
    for i in range(size - 1, -1, -1):
        vector[i] /= factor[i * size + i]
        for k in range(i):
            vector[k] -= factor[i * size + k] * vector[i]


cdef void invert(const double *factor, double *root, double *inverse, Py_ssize_t size) noexcept nogil:
    """Fill the whole of `root` with L⁻ᵀ, and of `inverse` with (L Lᵀ)⁻¹, which is root · rootᵀ."""
    cdef Py_ssize_t i, k
    for i in range(size):
        for k in range(size):
            root[i * size + k] = i == k
        solve_lower(factor, root + i * size, size)
    for i in range(size):
        for k in range(size):
            inverse[i * size + k] = dot(root + i * size, root + k * size, size)
