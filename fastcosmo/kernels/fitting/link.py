"""How the engine, which was compiled without it, calls a jitted cost.

A cost is reached through its entry, a C function of (address, n). At that address lies a link: n parameters, and after
them the native form of the data. Each thread has its own link. A new cost then needs only its entry compiled.

Numba's `types.FunctionType` would do without the link, but takes 40 µs to enter a kernel, and an engine that took it
would be compiled anew for each type of data.
"""

import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types

from ...checks import Floats
from ..jit import inline, kernel

_SIGNATURE = types.float64(types.intp, types.intp)

# For kernels that allocate nothing. Counting references to their arrays would cost more than a cheap model does.
bare = functools.partial(kernel, _nrt=False)
# For those of them that only other kernels call. Their wrappers would take as long to compile as they do.
inner = functools.partial(bare, no_cpython_wrapper=True, no_cfunc_wrapper=True)
# Its annotations count the typing context among a function's arguments, which callers do not pass.
intrinsic: Any = extending.intrinsic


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
def park(link: Floats, size: int, data: Any) -> None:
    """Point the link at `data`, which the caller must keep alive."""
    _store(np.intp(link.ctypes.data) + 8 * size, data)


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
def entry_of(cost: Callable[..., float], kind: Any, exception: float) -> Any:
    """The entry of a user's jitted cost, for data of the Numba type `kind`. It returns `exception` if that raises."""

    # None of the package's options, which the cost would inherit.
    @numba.njit
    def entry(address: int, size: int) -> float:
        params, data = arguments(address, size, kind)
        try:
            return cost(params, data)
        except Exception:
            return exception

    return entry
