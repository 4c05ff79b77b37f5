"""Builds the Cython extensions. Everything else is in pyproject.toml."""

import sys
from pathlib import Path

import numpy
from setuptools import Extension, setup

windows = sys.platform == "win32"
INCLUDED = sorted(path.as_posix() for path in Path("csrc").rglob("*.pxi"))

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

# These modules cimport each other, and Cython finds a .pxd by its module's full name. So their path spells that name.
OPTIMISER = Path("csrc/fastcosmo/kernels/optimiser")
optimiser = [
    Extension(
        f"fastcosmo.kernels.optimiser.{source.stem}",
        [source.as_posix()],
        include_dirs=["csrc"],
        depends=sorted(path.as_posix() for path in OPTIMISER.glob("*.pxd")),
        extra_compile_args=[] if windows else ["-O2", "-fno-math-errno"],
    )
    for source in sorted(OPTIMISER.glob("*.pyx"))
]
for module in optimiser:
    module.cython_directives = {
        "language_level": 3,
        "boundscheck": False,
        "wraparound": False,
        "initializedcheck": False,
        "cdivision": True,
        "infer_types": True,
        "auto_pickle": False,
    }

distances = Extension(
    "fastcosmo.kernels.distances.models",
    ["csrc/distances/models.pyx"],
    depends=INCLUDED,
    extra_compile_args=VECTORISE,
    **WITH_NUMPY,
)

pooling = Extension(
    "fastcosmo.kernels.candles._pooling", ["csrc/candles/_pooling.pyx"], depends=INCLUDED, extra_compile_args=VECTORISE
)

setup(ext_modules=[gibbs, *optimiser, distances, pooling])
