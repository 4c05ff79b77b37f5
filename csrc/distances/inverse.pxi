# The redshift at a comoving distance.


cdef int fit_to_distance(const Model *model, double chi, Panel *panels, double *z_max) noexcept nogil:
    """Fit panels that reach `chi`, and set their highest redshift. Returns their count: 0 if none is that far."""
    cdef double too_near = 0, impossible = INFINITY, z = 3
    cdef int count
    while too_near < z < impossible:
        count = fit(model, z, panels)
        if count == 0:
            impossible = z
        elif chi_at(panels, count, z) >= chi:
            z_max[0] = z
            return count
        else:
            too_near = z
        z = min(4 * z + 3, HIGHEST_REDSHIFT, 0.5 * (too_near + impossible))
    return 0


cdef vector_double redshift_at(const Panel *panels, int count, double lowest_u, double chi) noexcept nogil:
    """Solve for the step within its panel, by Newton's method inside a bracket."""
    cdef const Panel *panel = panels
    while panel < panels + count - 1 and chi >= panel[1].chi:
        panel += 1
    cdef double goal = chi - panel.chi
    cdef double low = 0, high = panel.start - max(panel.end, lowest_u)
    cdef double step = min(goal / panel.powers[0], high)
    cdef double x, mean, slope, excess, change
    cdef int n
    for _ in range(100):
        x = step * panel.scale - 1
        mean = slope = 0
        for n in range(TERMS - 1, -1, -1):
            slope = slope * x + mean
            mean = mean * x + panel.powers[n]
        excess = step * mean - goal
        change = excess / (mean + step * panel.scale * slope)
        if excess > 0:
            high = step
        else:
            low = step
        if not low <= step - change <= high:
            step = 0.5 * (low + high)
            continue
        step -= change
        if fabs(change) <= 1e-9 * step:  # The error that is left is about the square of this.
            break
    cdef double u = panel.start - step
    return ((1 - panel.start) + step) * (1 + u) / (u * u)
