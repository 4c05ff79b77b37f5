# A function that returns one of these types is built for several generations of x86-64, with all that it calls, and
# Linux's loader picks the widest vectors that the CPU has. Elsewhere it is built once, which on ARM is already the best.
#
# Cython also gives a function's type to the variable that holds its result. GCC ignores the attribute there, but clang
# refuses it. So clang builds only `vector_void` several times, and the longest loops belong in such functions.
cdef extern from *:
    """
    #define CLONES target_clones("avx512f", "fma", "default")
    #if defined(__x86_64__) && defined(__GLIBC__) && defined(__GNUC__) && !defined(__clang__)
    #define FOR_EACH_CPU __attribute__((CLONES, flatten))
    #define FOR_EACH_CPU_IN_GCC FOR_EACH_CPU
    #define APART __attribute__((noinline))
    #define HAS_WIDEST_VECTORS __builtin_cpu_supports("avx512f")
    #pragma GCC diagnostic ignored "-Wattributes"
    #pragma GCC optimize("no-loop-unroll-and-jam")  /* It takes sums out of their registers. */
    #else
    #define FOR_EACH_CPU_IN_GCC
    #define APART
    #define HAS_WIDEST_VECTORS 0
    #if defined(__x86_64__) && defined(__GLIBC__) && __clang_major__ >= 19
    #define FOR_EACH_CPU __attribute__((CLONES))
    #undef CYTHON_INLINE  /* Clang cannot flatten a clone. */
    #define CYTHON_INLINE inline __attribute__((always_inline, unused))
    #else
    #define FOR_EACH_CPU
    #endif
    #endif
    """
    const bint HAS_WIDEST_VECTORS
    ctypedef void vector_void "FOR_EACH_CPU void"
    ctypedef int vector_int "FOR_EACH_CPU_IN_GCC int"
    ctypedef double vector_double "FOR_EACH_CPU_IN_GCC double"
    # For rare cases, which need no copy in each of those.
    ctypedef double rare_double "APART double"
