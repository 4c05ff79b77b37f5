"""What kernels/internals.py assumes of Numba. A failure here after an upgrade of Numba is to be mended there."""

import ctypes
import gc
import inspect
import pickle
import pkgutil
import re
from pathlib import Path
from typing import NamedTuple

import numba
import numpy as np
import pytest

import fastcosmo as fc
from fastcosmo.kernels import elementary, internals
from fastcosmo.kernels.jit import inline, kernel

# Each private function that we call or override, with its leading parameters.
RELIED_ON = {
    "codegen:JITCodeLibrary.__init__": "self codegen name",
    "codegen:JITCodeLibrary._optimize_final_module": "self",
    "codegen:JITCodeLibrary.enable_object_caching": "self",
    "codegen:JITCPUCodegen.magic_tuple": "self",
    "compiler:Compiler.__init__": "self typingctx targetctx library",
    "compiler:CompileResult._reduce": "self",
    "compiler:CompileResult._rebuild": "target_context",
    "caching:NullCache.load_overload": "self sig target_context",
    "caching:NullCache.save_overload": "self sig",
    "registry:CPUDispatcher.__init__": "self py_func locals targetoptions pipeline_class",
    "registry:CPUDispatcher.get_compile_result": "self sig",
    "runtime:rtsys.initialize": "ctx",
}


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))


@pytest.mark.parametrize("name", RELIED_ON)
def test_numba_still_has_what_we_rely_on(name):
    advice = f"Numba {numba.__version__} has changed numba.core.{name}; adapt fastcosmo/kernels/internals.py"
    try:
        found = list(inspect.signature(pkgutil.resolve_name(f"numba.core.{name}")).parameters)
    except (ImportError, AttributeError):
        pytest.fail(advice)
    expected = RELIED_ON[name].split()
    assert found[: len(expected)] == expected, advice


def test_no_other_module_reaches_into_numba():
    private = re.compile(r"^\s*(from|import) (numba\.core|llvmlite import ir)|@intrinsic", re.M)
    sources = Path(fc.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if private.search(path.read_text(encoding="utf-8"))] == ["internals.py"]


class Points(NamedTuple):
    x: np.ndarray
    weight: float


@inline
def scaled(value, factor):
    return value * factor


@kernel
def weighted_sum(points):
    total = 0.0
    for i in range(len(points.x)):
        total += scaled(points.x[i], 2) + scaled(points.x[i], 3)
    return total * points.weight


def test_one_program_holds_its_helpers(tmp_path):
    assert weighted_sum(Points(np.ones(4), 0.5)) == 10
    assert len(list(tmp_path.rglob("*.nbc"))) == 1 and not scaled.signatures, "a helper got a program of its own"
    assert gc.isenabled()
    assert numba.njit(lambda points: weighted_sum(points))(Points(np.ones(4), 1.0)) == 20


def test_a_loop_that_passes_an_array_to_an_inline_helper_vectorises():
    @inline
    def clipped(table, i):
        return max(table[0, i] ** 2, table[1, i])

    @kernel
    def clip_all(table, out):
        for i in range(len(out)):
            out[i] = clipped(table, i)

    clip_all(np.ones((2, 3)), np.empty(3))
    assert "x double>" in clip_all.inspect_llvm(clip_all.signatures[0]), "counting references keeps the loop scalar"


def test_a_users_function_tells_its_result_and_options():
    halve = numba.njit(lambda x: x / 2, nogil=True)
    assert internals.result_type(halve, numba.int64) == numba.float64
    assert internals.has_option(halve, "nogil") and not internals.has_option(halve, "parallel")


def test_a_kernel_that_cannot_be_compiled_says_why_and_harms_no_other():
    with pytest.raises(internals.NumbaError, match="no_such_field"):
        kernel(lambda points: points.no_such_field)(Points(np.ones(1), 1.0))
    assert gc.isenabled() and numba.njit(lambda x: elementary.exp(x))(0.0) == 1


def test_kernels_from_one_maker_keep_their_own_constants():
    def adding(constant):
        return kernel(lambda x: x + constant)

    assert [adding(constant)(1.0) for constant in (1.0, 2.0, 1.0)] == [2, 3, 2]


def test_a_kernel_pickles_by_name():
    assert pickle.loads(pickle.dumps(elementary.spanning_rows)) is elementary.spanning_rows


POINTS = numba.typeof(Points(np.ones(1), 1.0))


def test_data_pass_through_an_address_to_a_function_that_c_can_call():
    @kernel
    def park(room, points):
        internals.store(np.intp(room.ctypes.data), points)

    @kernel
    def entry(address, size):
        points = internals.load(address, POINTS)
        return points.x[size - 1] * points.weight

    words, points = internals.words(POINTS), Points(np.arange(5.0), 0.5)
    room = np.full(words + 1, -1.0)
    park(room, points)
    assert room[words] == -1, "an array takes more room than `words` allows"

    prototype = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_ssize_t, ctypes.c_ssize_t)
    assert prototype(internals.address_of(entry))(room.ctypes.data, 5) == 2
