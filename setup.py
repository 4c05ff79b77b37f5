"""Builds the Cython extensions. Everything else is in pyproject.toml."""

import sys
from pathlib import Path

import numpy
from setuptools import Extension, setup

windows = sys.platform == "win32"

# These let square roots and comparisons vectorise. None changes a result or ties the wheel to one CPU.
VECTORISE = [] if windows else ["-O3", "-fno-math-errno", "-fno-trapping-math"]
WITH_NUMPY = {
    "include_dirs": [numpy.get_include()],
    "define_macros": [("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
}

gibbs = Extension(
    "fastcosmo.inference._gibbs",
    ["csrc/_gibbs.pyx"],
    library_dirs=[str(Path(numpy.__file__).parent / "random" / "lib")],
    libraries=["npyrandom"] if windows else ["npyrandom", "m"],
    extra_compile_args=VECTORISE,
    **WITH_NUMPY,
)

engine = Extension(
    "fastcosmo.kernels.fitting._engine",
    ["csrc/fitting/_engine.pyx"],
    depends=sorted(map(str, Path("csrc/fitting").glob("*.pxi"))),
    extra_compile_args=[] if windows else ["-O2", "-fno-math-errno"],
)

distances = Extension(
    "fastcosmo.kernels.distances.models",
    ["csrc/distances/models.pyx"],
    depends=sorted(map(str, Path("csrc/distances").glob("*.pxi"))),
    extra_compile_args=VECTORISE,
    **WITH_NUMPY,
)

setup(ext_modules=[gibbs, engine, distances])
