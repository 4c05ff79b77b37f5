"""Calling any cost from kernels that were compiled, and cached, without it.

A cost is reached through its entry, a C function of (address, n). At that address lie n parameters, and after them
the native form of the data. A link is a float64 array that holds all of this: the header below, the parameters, the
data. Each thread has its own. A new cost then needs only its entry compiled, and a ctypes callback is an entry too.
"""

import ctypes
import functools
import math
import sys
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types

from ...checks import Floats
from ..jit import inline, kernel

# The addresses, as bits, of the entry and of the minimiser; nonzero to end all work; nonzero to step around
# exceptions; what a fit may add to its tolerance; the number of parameters.
ENTRY, MINIMISER, STOP, LENIENT, SLACK, SIZE, PARAMS = range(7)
# What an entry returns for an exception, which cannot cross a C call.
RAISED = -sys.float_info.max

Callback = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_ssize_t, ctypes.c_ssize_t)
_SIGNATURE = types.float64(types.intp, types.intp)

# For kernels that allocate nothing. Counting references to their arrays would cost more than a cheap model does.
bare = functools.partial(kernel, _nrt=False)
# For those of them that only other kernels call. Their wrappers would take as long to compile as they do.
inner = functools.partial(bare, no_cpython_wrapper=True, no_cfunc_wrapper=True)
# Its annotations count the typing context among a function's arguments, which callers do not pass.
intrinsic: Any = extending.intrinsic


def _call(link: Floats) -> float:
    """Call the link's entry. This form runs with the JIT off, and the one below otherwise."""
    return Callback(int(link.view(np.int64)[ENTRY]))(link[PARAMS:].ctypes.data, int(link[SIZE]))


@intrinsic
def jump(typing_context: Any, address: Any, values: Any) -> Any:
    """Call the function whose address has the bits of a float64, with a tuple of `values`. It returns a float64."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        passed = [builder.extract_value(arguments[1], i) for i in range(len(values))]
        function = ir.FunctionType(ir.DoubleType(), [each.type for each in passed]).as_pointer()
        return builder.call(builder.inttoptr(builder.bitcast(arguments[0], ir.IntType(64)), function), passed)

    return types.float64(types.float64, values), generate


@extending.overload(_call, inline="always")
def _compiled_call(link):  # type: ignore[no-untyped-def]  # Numba wants this signature to equal the lambda's.
    return lambda link: jump(link[ENTRY], (np.intp(link.ctypes.data) + 8 * PARAMS, np.intp(link[SIZE])))


@inline
def evaluate(link: Floats, x: Floats) -> float:
    """The cost at the leading elements of `x`, or +inf where it is undefined or the work has been stopped."""
    if link[STOP]:
        return math.inf
    for i in range(int(link[SIZE])):
        link[PARAMS + i] = x[i]
    value = _call(link)
    if value == RAISED and not link[LENIENT]:
        link[STOP] = RAISED  # The parameters stay in the link, for the error message.
    return value if RAISED < value < math.inf else math.inf


@intrinsic
def _doubles(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], ir.DoubleType().as_pointer())

    return types.CPointer(types.float64)(types.intp), generate


@intrinsic
def _load(typing_context: Any, address: Any, kind: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.inttoptr(arguments[0], context.get_value_type(signature.return_type).as_pointer()))

    return kind.instance_type(types.intp, kind), generate


@intrinsic
def _store(typing_context: Any, address: Any, data: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def borrowed(kind: Any, value: Any) -> Any:
            # An array with no owner has no reference count for threads to fight over.
            if isinstance(kind, types.Array):
                array = context.make_array(kind)(context, builder, value)
                array.meminfo, array.parent = array.meminfo.type(None), array.parent.type(None)
                return array._getvalue()
            for i, member in enumerate(getattr(kind, "types", ())):
                value = builder.insert_value(value, borrowed(member, builder.extract_value(value, i)), i)
            return value

        value = borrowed(data, arguments[1])
        builder.store(value, builder.inttoptr(arguments[0], value.type.as_pointer()))
        return context.get_dummy_value()

    return types.none(types.intp, data), generate


@kernel
def park(link: Floats, data: Any) -> None:
    """Point the link at `data`, which the caller must keep alive."""
    _store(np.intp(link.ctypes.data) + 8 * (PARAMS + np.intp(link[SIZE])), data)


@inline
def arguments(address: int, size: int, kind: Any) -> tuple[Floats, Any]:
    """Within an entry: the parameters, and the data, whose Numba type is `kind`."""
    return numba.carray(_doubles(address), size), _load(address + 8 * size, kind)


def words(kind: Any) -> int:
    """An upper limit on the room that data of a Numba type take in a link. TypeError if they cannot go there."""
    if isinstance(kind, types.Array):
        return 5 + 2 * kind.ndim
    if isinstance(kind, types.BaseTuple):
        members: Any = kind
        return sum(map(words, members))
    if isinstance(kind, types.Number | types.Boolean | types.NoneType):
        return 2
    raise TypeError(kind)


@functools.cache
def address_of(function: Any, signature: Any = _SIGNATURE) -> int:
    """The address of a jitted function, by default an entry."""
    return types.CompileResultWAP(function.get_compile_result(signature)).__wrapper_address__()


@functools.cache
def entry_of(cost: Callable[..., float], kind: Any) -> Any:
    """The entry of a user's jitted cost, for data of the Numba type `kind`."""

    # None of the package's options, which the cost would inherit.
    @numba.njit
    def entry(address: int, size: int) -> float:
        params, data = arguments(address, size, kind)
        try:
            return cost(params, data)
        except Exception:
            return RAISED

    return entry
