# The C functions behind kernels/distances/distance_table.py. A table is a float64 array of panels, passed by its address.


cdef Py_ssize_t table_room() noexcept nogil:
    """The most float64 values that a table can take."""
    return MAX_PANELS * sizeof(Panel) // sizeof(double)


cdef Py_ssize_t table_fill(
    double z_max, double matter, double curvature, double radiation, double w0, double wa, Py_ssize_t table
) noexcept nogil:
    """Returns how many values it took: 0 if the model never had `z_max`."""
    cdef Model model = Model(1, matter, curvature, radiation, w0, wa)
    return fit(&model, z_max, <Panel *> table) * sizeof(Panel) // sizeof(double)


cdef Py_ssize_t table_reaches(
    double z_max, double matter, double curvature, double radiation, double w0, double wa
) noexcept nogil:
    cdef Model model = Model(1, matter, curvature, radiation, w0, wa)
    return reaches(&model, z_max)


cdef vector_double distance_in_table(const Panel *panels, Py_ssize_t count, double curvature, double z) noexcept nogil:
    cdef double chi = chi_at(panels, count, z)
    return transverse(curvature, chi) if curvature else chi


cdef double table_distance(Py_ssize_t table, Py_ssize_t size, double curvature, double z) noexcept nogil:
    """D_M in units of c/H0. With no curvature that is χ."""
    return distance_in_table(<Panel *> table, size * sizeof(double) // sizeof(Panel), curvature, z)


ADDRESSES = {
    "room": <size_t> &table_room,
    "fill": <size_t> &table_fill,
    "reaches": <size_t> &table_reaches,
    "distance": <size_t> &table_distance,
}
