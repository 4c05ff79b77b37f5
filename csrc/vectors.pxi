# A function that returns one of these types is built for several generations of x86-64, with all that it calls, and
# the loader picks the widest vectors that the CPU has. Elsewhere it is built once, which on ARM is already the best.
cdef extern from *:
    """
    #if defined(__x86_64__) && defined(__GLIBC__) && defined(__GNUC__) && !defined(__clang__)
    #define FOR_EACH_CPU __attribute__((target_clones("avx512f", "fma", "default"), flatten))
    #pragma GCC optimize("no-loop-unroll-and-jam")  /* It takes sums out of their registers. */
    #else
    #define FOR_EACH_CPU
    #endif
    #if defined(_MSC_VER)
    #define APART __declspec(noinline)
    #else
    #define APART __attribute__((noinline))
    #pragma GCC diagnostic ignored "-Wattributes"  /* Cython also gives a function's type to a local variable. */
    #endif
    """
    ctypedef void vector_void "FOR_EACH_CPU void"
    ctypedef int vector_int "FOR_EACH_CPU int"
    ctypedef double vector_double "FOR_EACH_CPU double"
    # For rare cases, which need no copy in each of those.
    ctypedef double rare_double "APART double"
