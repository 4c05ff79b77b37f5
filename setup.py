"""Builds the Cython extensions. Everything else is in pyproject.toml."""

import sys
from pathlib import Path

import numpy
from setuptools import Extension, setup

windows = sys.platform == "win32"
HEADERS = sorted(path.as_posix() for path in Path("csrc").rglob("*.px[di]"))

# These let square roots and comparisons vectorise. None changes a result or ties the wheel to one CPU.
VECTORISE = ["-O3", "-fno-math-errno", "-fno-trapping-math"]


def extension(name, source, flags, **linking):
    """One build serves Python 3.11 and all later ones, since it keeps to the stable ABI."""
    return Extension(
        f"fastcosmo.{name}",
        [source],
        depends=HEADERS,
        include_dirs=["csrc", numpy.get_include()],
        define_macros=[("Py_LIMITED_API", "0x030B0000"), ("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
        py_limited_api=True,
        # Debugging symbols would take most of the wheel, and much of the time to build it.
        extra_compile_args=[] if windows else ["-g0", *flags],
        **linking,
    )


gibbs = extension(
    "inference._gibbs",
    "csrc/_gibbs.pyx",
    VECTORISE,
    library_dirs=[str(Path(numpy.__file__).parent / "random" / "lib")],
    libraries=["npyrandom"] if windows else ["npyrandom", "m"],
)
distances = extension("kernels.distances.models", "csrc/distances/models.pyx", VECTORISE)
pooling = extension("kernels.candles._pooling", "csrc/candles/_pooling.pyx", VECTORISE)
likelihood = extension("kernels.candles._likelihood", "csrc/candles/_likelihood.pyx", VECTORISE)
curves = extension("kernels.expansion._curves", "csrc/expansion/_curves.pyx", VECTORISE)
cosmology = extension("kernels.models._cosmology", "csrc/cosmology/_cosmology.pyx", VECTORISE)
mixture = extension("kernels._mixture", "csrc/_mixture.pyx", VECTORISE)

# These modules cimport each other, and Cython finds a .pxd by its module's full name. So their path spells that name.
optimiser = [
    extension(f"kernels.optimiser.{source.stem}", source.as_posix(), ["-O2", "-fno-math-errno"])
    for source in sorted(Path("csrc/fastcosmo/kernels/optimiser").glob("*.pyx"))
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

# An extension that was built for one Python would be imported in place of these, however old it is.
for pattern in "fastcosmo/**/*.cpython-*.so", "build/**/*.cpython-*.so":
    for stale in Path().glob(pattern):
        stale.unlink()

setup(
    ext_modules=[gibbs, *optimiser, distances, pooling, likelihood, curves, cosmology, mixture],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
