"""All that leans on Numba's private parts. tests/test_internals.py says which of them a new Numba has changed.

A call from Python makes a *program*, which is cached as one file. A kernel that another calls is a *part* of that
program, and needs no wrapper for Python. Only what saves a measured time at the start, or keeps the cache safe, belongs
here. Parts save a sixth to a third of the time to compile, and the cache's own loading some 0.4 s of a warm start.
"""

import ctypes
import functools
import gc
import hashlib
import pickle
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba import extending, types
from numba.core import codegen, compiler, serialize, sigutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import NumbaError as NumbaError
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys

from .cache import read, write

# Its annotations count the typing context among a function's arguments, which callers do not pass.
intrinsic: Any = extending.intrinsic

_thread = threading.local()


class _ProgramLibrary(codegen.JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        # Numba numbers functions afresh in each process, so the parts of two cached programs can share a name.
        for function in self._final_module.functions:
            if function.name.startswith("_ZN") and function.linkage == binding.Linkage.linkonce_odr:
                function.linkage = "internal"
        super()._optimize_final_module()


class _ProgramPipeline(compiler.Compiler):
    def __init__(self, typing_context: Any, context: Any, library: Any, *others: Any) -> None:
        super().__init__(typing_context, context, _ProgramLibrary(context.codegen(), "program"), *others)
        self.state.library.enable_object_caching()


class Kernel(CPUDispatcher):
    """A function that Python, other kernels and users' Numba code can all call."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        super().__init__(function, {}, options | {"nopython": True}, _ProgramPipeline)
        self._cache: Any = _Cache(function)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().__call__(*args, **kwargs)
        except SystemError as error:
            # A signal that is handled while Numba builds a returned tuple of arrays comes out wrapped in SystemErrors.
            # Left so, Ctrl-C would pass for a failure of the computation, which a run of repeats records and survives.
            cause: BaseException = error
            while isinstance(cause, SystemError) and cause.__cause__:
                cause = cause.__cause__
            raise cause from None

    def __reduce__(self) -> Any:
        """By name, so that a worker process finds the cached kernel."""
        return self.__name__ if vars(sys.modules[self.__module__]).get(self.__name__) is self else super().__reduce__()

    @functools.cached_property
    def _part(self) -> Any:
        unwrapped = self.targetoptions | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
        return numba.jit(**unwrapped)(self.py_func)

    @property
    def _numba_type_(self) -> Any:
        return types.Dispatcher(self._part if getattr(_thread, "compiling", False) else self)

    def compile(self, signature: Any) -> Any:
        arguments, result = sigutils.normalize_signature(signature)
        called_by_address = result is not None or tuple(arguments) == ENTRY.args
        with global_compiler_lock, _compiling():
            self.targetoptions["no_cfunc_wrapper"] = not called_by_address
            return super().compile(signature)


class _Cache:
    """What a dispatcher asks of its cache, on the files of cache.py."""

    cache_path = None

    def __init__(self, function: Any) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        content = read(self._file_name(signature, context))
        if content is None:
            return None
        # Numba would load all that it needs to compile, SciPy's BLAS included, which takes as long as importing it.
        rtsys.initialize(context)
        result = compiler.CompileResult._rebuild(context, *pickle.loads(content))
        # Two classes of tuple can share a name.
        return result if result.signature.args == tuple(sigutils.normalize_signature(signature)[0]) else None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:
            warnings.warn(f"{self._function.__name__} holds an address, so it cannot be cached", stacklevel=1)
        else:
            write(self._file_name(signature, result.target_context), serialize.dumps(result._reduce()))

    def flush(self) -> None:
        pass

    def _file_name(self, signature: Any, context: Any) -> str:
        function = self._function
        config = numba.config
        source = function.__module__, function.__qualname__, function.__code__.co_firstlineno, str(signature)
        tools = sys.implementation.cache_tag, numba.__version__, np.__version__, config.BOUNDSCHECK, int(config.OPT)
        key = hashlib.sha256(repr((source, tools, context.codegen().magic_tuple())).encode()).hexdigest()
        return f"{function.__module__.rpartition('.')[2]}.{function.__name__.strip('<>')}-{key[:24]}.nbc"


@contextmanager
def _compiling() -> Iterator[None]:
    """Let kernels see each other as parts, and spare the collector a walk over the compiler's many small objects."""
    nested = getattr(_thread, "compiling", False)
    collecting = gc.isenabled()
    _thread.compiling = True
    gc.disable()
    try:
        yield
    finally:
        _thread.compiling = nested
        if collecting:
            gc.enable()


def captured(function: Any) -> bytes:
    """The values that a nested function takes from its maker, which become constants of its code."""
    values = [cell.cell_contents for cell in function.__closure__ or ()]
    return serialize.dumps([_stable(each) for each in values])


def _stable(value: Any) -> Any:
    """What stands for a value in every process. A Numba type holds a number that depends on what was imported."""
    if isinstance(value, Kernel):
        return value.__qualname__
    return str(value) if isinstance(value, types.Type) else value


# A cost, as the fitting engine calls it: (the address of its parameters and data, the number of parameters).
ENTRY = types.float64(types.intp, types.intp)
CALLBACK = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_ssize_t, ctypes.c_ssize_t)


@functools.cache
def address_of(function: Any) -> int:
    """The address at which C can call a jitted function."""
    return types.CompileResultWAP(function.get_compile_result(ENTRY)).__wrapper_address__()


def result_type(function: Any, *arguments: Any) -> Any:
    """The Numba type of what a jitted function returns for arguments of these types."""
    return types.Dispatcher(function).get_call_type(function.typingctx, arguments, {}).return_type


def has_option(function: Any, name: str) -> bool:
    """Whether a jitted function was given an option such as parallel=True."""
    return bool(function.targetoptions.get(name))


def reinterpret(value: Any) -> Any:
    """The int64 that has a float64's bits, or the reverse. This form runs with the JIT off."""
    return np.float64(value).view(np.int64) if isinstance(value, float) else np.int64(value).view(np.float64)


@extending.type_callable(reinterpret)
def _type_reinterpret(typing_context: Any) -> Any:
    return lambda value: {types.float64: types.int64, types.int64: types.float64}.get(value)


@extending.lower_builtin(reinterpret, types.Number)
def _lower_reinterpret(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.bitcast(arguments[0], context.get_value_type(signature.return_type))


@intrinsic
def doubles(typing_context: Any, address: Any) -> Any:
    """An address as a pointer to float64, for `numba.carray`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], ir.DoubleType().as_pointer())

    return types.CPointer(types.float64)(types.intp), generate


@intrinsic
def load(typing_context: Any, address: Any, kind: Any) -> Any:
    """The value of the Numba type `kind` that `store` put at an address."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.inttoptr(arguments[0], context.get_value_type(signature.return_type).as_pointer()))

    return kind.instance_type(types.intp, kind), generate


@intrinsic
def store(typing_context: Any, address: Any, data: Any) -> Any:
    """Put the native form of `data` at an address. Its arrays are borrowed, so the caller must keep them alive."""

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


def words(kind: Any) -> int:
    """An upper limit on the 8-byte words that `store` takes for a Numba type. TypeError if it cannot store that."""
    if isinstance(kind, types.Array):
        return 5 + 2 * kind.ndim
    if isinstance(kind, types.BaseTuple):
        members: Any = kind
        return sum(map(words, members))
    if isinstance(kind, types.Number | types.Boolean | types.NoneType):
        return 2
    raise TypeError(kind)
