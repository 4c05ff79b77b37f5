# Warm-started fits along a scanned parameter.


# Fits in ascending order of the scanned parameter, and the curve through them.
cdef struct Nodes:
    Fit* fits
    Curve curve
    double* room  # For `capacity` fits. Few are used, so each is laid out only when it is needed.
    int capacity
    int scanned  # The index of that parameter.


cdef void set_node(Nodes* nodes, int node, Fit* fit) noexcept nogil:
    copy_fit(fit, &nodes.fits[node])
    nodes.curve.x[node] = fit.params[nodes.scanned]
    nodes.curve.chi2[node] = fit.chi2


cdef void insert_node(Nodes* nodes, Fit* fit, double apart) noexcept nogil:
    """Add a fit to the nodes, or let it replace a worse one that is no more than `apart` from it."""
    curve = &nodes.curve
    value = fit.params[nodes.scanned]
    above = locate(curve.x, curve.count, value)
    for node in range(max(above - 1, 0), min(above + 1, curve.count)):
        if fabs(curve.x[node] - value) <= apart:
            if not improves(&nodes.fits[node], fit):
                set_node(nodes, node, fit)
            return
    if curve.count == nodes.capacity:
        return
    for node in range(curve.count, above, -1):
        nodes.fits[node] = nodes.fits[node - 1]
        curve.x[node] = curve.x[node - 1]
        curve.chi2[node] = curve.chi2[node - 1]
    settle_fit(&nodes.fits[above], fit.size, nodes.room + curve.count * room_for_fit(fit.size))
    curve.count += 1
    set_node(nodes, above, fit)


cdef int nearest_node(Curve* curve, Stencil among, double value) noexcept nogil:
    """Of those with a finite cost. An empty stencil stands for the whole curve."""
    if among.first == among.stop:
        among = Stencil(first=0, stop=curve.count)
    cdef int nearest = 0
    distance = INFINITY
    for node in range(among.first, among.stop):
        if curve.chi2[node] < INFINITY and fabs(curve.x[node] - value) < distance:
            nearest = node
            distance = fabs(curve.x[node] - value)
    return nearest


cdef int predict(Problem* problem, Nodes* nodes, double value, Fit* fit) noexcept nogil:
    """Interpolate the nuisance parameters between the nodes, to where the scanned one is `value`.

    Returns the nearest node.
    """
    curve = &nodes.curve
    stencil = stencil_of(curve, locate(curve.x, curve.count, value))
    nearest_index = nearest_node(curve, stencil, value)
    nearest = &nodes.fits[nearest_index]
    copy_values(nearest.params, fit.params, problem.size)
    fit.params[nodes.scanned] = value
    # Offsets from the nearest node leave a parameter that sits on a bound exactly there.
    for node in range(stencil.first, stencil.stop):
        share = weight(curve, stencil, node, value)
        for k in range(problem.free - 1):
            i = problem.axes[k].index
            fit.params[i] += share * (nodes.fits[node].params[i] - nearest.params[i])
    for k in range(problem.free - 1):
        axis = &problem.axes[k]
        fit.params[axis.index] = within_bounds(axis, fit.params[axis.index])
    return nearest_index


cdef bint solve_at(Problem* problem, Nodes* nodes, double floor, double value, Fit* fit) noexcept nogil:
    """Fit with the scanned parameter at `value`, from what the nodes predict. `floor` is the best fit's cost.

    A poor prediction may lie between two valleys, so then the fit is repeated from each neighbour. Returns whether so.
    """
    nuisances = problem.free - 1
    copy_shape(&nodes.fits[predict(problem, nodes, value, fit)], fit)
    predicted = minimise(problem, fit, nuisances)
    if nuisances == 0 or (fit.converged and predicted - fit.chi2 < 0.01 * (1 + fabs(fit.chi2 - floor))):
        return False
    curve = &nodes.curve
    retry = &problem.retry
    above = locate(curve.x, curve.count, value)
    for node in range(max(above - 1, 0), min(above + 1, curve.count)):
        if curve.chi2[node] < INFINITY:
            copy_fit(&nodes.fits[node], retry)
            retry.params[nodes.scanned] = value
            minimise(problem, retry, nuisances)
            if improves(retry, fit):
                copy_fit(retry, fit)
    return True


cdef void sweep(Problem* problem, Nodes* nodes, Fit* seed, double top) noexcept nogil:
    """Follow the valley of `seed` both ways through the nodes, and lower those that it beats.

    It stops where it has joined their own valley, or where it is beaten and its cost is above `top`.
    """
    curve = &nodes.curve
    carried = &problem.carried
    value = seed.params[nodes.scanned]
    above = locate(curve.x, curve.count, value)
    for direction in range(-1, 2, 2):
        copy_fit(seed, carried)
        node = above - 1 if direction < 0 else above
        if 0 <= node < curve.count and curve.x[node] == value:
            node += direction
        while 0 <= node < curve.count:
            carried.params[nodes.scanned] = curve.x[node]
            minimise(problem, carried, problem.free - 1)
            if improves(carried, &nodes.fits[node]):
                set_node(nodes, node, carried)
            elif carried.chi2 > top or not improves(&nodes.fits[node], carried):
                break
            node += direction
