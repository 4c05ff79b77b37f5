"""Builds the Cython extensions. Everything else is in pyproject.toml."""

import sys
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

windows = sys.platform == "win32"
HEADERS = sorted(path.as_posix() for path in Path("csrc").rglob("*.px[di]"))

# These let square roots and comparisons vectorise. None changes a result or ties the wheel to one CPU.
VECTORISE = ["-O3", "-fno-math-errno", "-fno-trapping-math"]


class BuildInParallel(build_ext):
    """Cython is not safe in threads, so every module is turned into C before the compilers start."""

    def build_extensions(self):
        for module in self.extensions:
            directives = getattr(module, "cython_directives", {})
            (translated,) = cythonize(module, include_path=["csrc"], compiler_directives=directives, quiet=True)
            module.sources = translated.sources
        self.parallel = True
        super().build_extensions()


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


vectorised = [
    extension("kernels.models._cosmology", "csrc/cosmology/_cosmology.pyx", VECTORISE),
    extension("kernels.candles._pooling", "csrc/candles/_pooling.pyx", VECTORISE),
    extension("kernels.candles._likelihood", "csrc/candles/_likelihood.pyx", VECTORISE),
    extension("kernels.expansion._curves", "csrc/expansion/_curves.pyx", VECTORISE),
    extension("kernels._matrices", "csrc/_matrices.pyx", VECTORISE),
    extension("kernels._mixture", "csrc/_mixture.pyx", VECTORISE),
    extension("kernels.masers._masers", "csrc/masers/_masers.pyx", VECTORISE),
    extension("kernels.fits._newton", "csrc/fits/_newton.pyx", VECTORISE),
    extension("kernels.distances.models", "csrc/distances/models.pyx", VECTORISE),
    extension(
        "inference._gibbs",
        "csrc/_gibbs.pyx",
        VECTORISE,
        library_dirs=[str(Path(numpy.__file__).parent / "random" / "lib")],
        libraries=["npyrandom"] if windows else ["npyrandom", "m"],
    ),
]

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
    ext_modules=[*vectorised, *optimiser, extension("kernels._turns", "csrc/_turns.pyx", [])],
    cmdclass={"build_ext": BuildInParallel},
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
