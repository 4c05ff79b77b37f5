# From the named tuples of kernels/models/ and kernels/fits/ to structs, which borrow their arrays.


cdef void *memory_of(ndarray array, char kind) except? NULL:
    if not (array.descr.kind == kind and PyArray_ITEMSIZE(array) == 8 and PyArray_ISCARRAY_RO(array)):
        raise TypeError(f"a kernel got an array of {array.dtype} with strides {(<object> array).strides}")
    return PyArray_DATA(array)


cdef double *doubles(ndarray array) except? NULL:
    return <double *> memory_of(array, b"f")


cdef int64_t *integers(ndarray array) except? NULL:
    return <int64_t *> memory_of(array, b"i")


cdef Functions as_functions(given) except *:
    return Functions(
        count=len(given.entries),
        arguments=given.places.shape[1],
        slots=len(given.raised),
        entries=integers(given.entries),
        places=integers(given.places),
        raised=doubles(given.raised),
    )


cdef Radiation as_radiation(given) except *:
    return Radiation(
        photons=given.photons,
        massless=given.massless,
        neutrinos=given.neutrinos,
        count=len(given.weights),
        weights=doubles(given.weights),
        momenta=doubles(given.momenta),
        masses=doubles(given.masses),
    )


cdef Expansion as_expansion(given) except *:
    return Expansion(form=given.form, functions=as_functions(given.functions), radiation=as_radiation(given.radiation))


cdef Sites as_sites(given, Py_ssize_t nodes) except *:
    if len(given.radiation) != nodes:
        raise ValueError(f"a kernel needs {nodes} nodes, and got {len(given.radiation)}")
    return Sites(
        count=len(given.t),
        t=doubles(given.t),
        z=doubles(given.z),
        order=integers(given.order),
        first=integers(given.first),
        weights=doubles(given.weights),
        radiation=doubles(given.radiation),
    )


cdef Early as_early(given) except *:
    return Early(
        is_wanted=len(given.z) > 0,
        z=doubles(given.z),
        radiation=doubles(given.radiation),
        integrals=doubles(given.integrals),
        tail=doubles(given.tail),
        steps=doubles(given.steps),
        weights=doubles(given.weights),
    )


cdef Layout as_layout(given) except *:
    return Layout(
        slots=len(given.places),
        places=integers(given.places),
        held=doubles(given.held),
        relative=integers(given.relative),
        by_r_d=given.by_r_d,
        is_constrained=given.is_constrained,
        squeeze=Squeeze(slot=given.squeeze.slot, low=given.squeeze.low, high=given.squeeze.high),
    )


cdef Quadratic as_quadratic(given) except *:
    return Quadratic(
        is_wanted=len(given.fisher) > 0,
        fisher=doubles(given.fisher),
        scores=doubles(given.scores),
        constants=doubles(given.constants),
    )


cdef Scaled as_scaled(given) except *:
    return Scaled(
        rows=len(given.design),
        terms=len(given.base),
        base=doubles(given.base),
        distance_power=doubles(given.distance_power),
        rate_power=doubles(given.rate_power),
        design=doubles(given.design),
        scale=integers(given.scale),
        power=integers(given.power),
        data=doubles(given.data),
    )


cdef Galaxies as_galaxies(given) except *:
    return Galaxies(
        count=len(given.z),
        z=doubles(given.z),
        velocity_variance=doubles(given.velocity_variance),
        skew=doubles(given.skew),
        distances=doubles(given.distances),
        widths=doubles(given.widths),
    )


cdef Linear as_linear(given) except *:
    return Linear(
        rows=len(given.by_value),
        reads_nodes=given.by_node.size > 0,
        by_value=doubles(given.by_value),
        by_node=doubles(given.by_node),
        data=doubles(given.data),
    )


cdef Tables as_tables(given) except *:
    return Tables(
        expansion=as_expansion(given.expansion),
        sites=as_sites(given.sites, NODES),
        early=as_early(given.early),
        layout=as_layout(given.layout),
        quadratic=as_quadratic(given.quadratic),
        scaled=as_scaled(given.scaled),
        galaxies=as_galaxies(given.galaxies),
        linear=as_linear(given.linear),
    )
