"""Builds ortlet._core: one Cython module, linked with the C kernels of every instruction set.

ORTLET_OPS_CONFIG (config files, joined as in PATH) and ORTLET_ISA (such as "neon,dotprod") ask for a reduced build,
and so does ORTLET_WITHOUT (such as "cli,profiling").
"""

import os
import runpy
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from Cython.Build import cythonize
from Cython.Compiler import Options
from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext

# Android links extensions against one libpython, and free-threaded builds have no limited API.
STABLE_ABI = sys.platform != "android" and not sysconfig.get_config_var("Py_GIL_DISABLED")
# Contraction is off so that a result does not depend on what the compiler chose to fuse.
FLAGS = ["-O2", "-g0", "-fvisibility=hidden", "-ffp-contract=off", "-fno-math-errno", "-fwrapv", "-fopenmp-simd"]
# These let the linker drop every function that nothing calls. Nothing unwinds through ortlet: it is all C.
SIZE_FLAGS = ["-ffunction-sections", "-fdata-sections", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
IS_APPLE = sysconfig.get_platform().startswith(("macosx", "ios"))
STRIP_FLAGS = ["-Wl,-dead_strip", "-Wl,-x"] if IS_APPLE else ["-Wl,--gc-sections", "-s"]
# A 32-bit Raspberry Pi OS may run on a 64-bit kernel, and then calls itself aarch64.
MACHINE = sysconfig.get_platform().rpartition("-")[2]
IS_ARM32 = MACHINE.startswith("armv") or (MACHINE == "aarch64" and sys.maxsize < 2**32)
NEON_FLAGS = ["-march=armv7-a", "-mfpu=neon"]  # for isa/neon.c alone, since in 32 bits NEON is optional
DEBUG_FLAGS = os.environ.get("ORTLET_CFLAGS", "").split()


def source_root():
    """The project, or the reduced copy of it that the environment asks for."""
    configs = [Path(path) for path in os.environ.get("ORTLET_OPS_CONFIG", "").split(os.pathsep) if path]
    isa, without = (os.environ.get(name, "").strip() for name in ("ORTLET_ISA", "ORTLET_WITHOUT"))
    if not (configs or isa or without) or "sdist" in sys.argv:
        return Path()
    sys.path.insert(0, "full")
    from ortlet_full.reduce.catalog import ReductionError
    from ortlet_full.reduce.tree import reduce_sources

    Options.docstrings = False
    reduced = Path("build", "reduced")
    try:
        reduce_sources(Path(), reduced, configs, isa, without)
    except FileNotFoundError as error:
        sys.exit(f"ortlet: there is no {error.filename}; ORTLET_OPS_CONFIG is read from {Path.cwd()}")
    except ReductionError as error:
        sys.exit(f"ortlet: {error}")
    return reduced


ROOT = source_root()
KERNELS, PYTHON = ROOT / "cython_kernels", ROOT / "minimal"
# What Cython writes is half of a reduced wheel's native code, and a model spends its time in the other half.
GLUE_FLAGS = [] if Path() == ROOT else ["-Os"]


def sources(pattern):
    return sorted(map(str, KERNELS.rglob(pattern)))


class ParallelBuild(build_ext):
    """Compiles the files of one extension side by side, which setuptools only does for whole extensions."""

    def build_extensions(self):
        # Only now, since an installer runs this file several times before it asks for a build.
        core.sources = cythonize([core], build_dir=str(ROOT / "build" / "cython"))[0].sources
        compile_files = self.compiler.compile

        def compile_file(file, *, extra_postargs, **options):
            flags = extra_postargs + (GLUE_FLAGS if Path(file).name == "_core.c" else [])
            flags += NEON_FLAGS if IS_ARM32 and Path(file).name == "neon.c" else []
            return compile_files([file], extra_postargs=flags, **options)[0]

        def compile_in_parallel(files, **options):
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                return list(pool.map(lambda file: compile_file(file, **options), files))

        self.compiler.compile = compile_in_parallel
        super().build_extensions()


core = Extension(
    "ortlet._core",
    [str(KERNELS / "_core.pyx"), *sources("*.c")],
    include_dirs=[str(KERNELS)],
    depends=sources("*.h") + sources("*.inc"),
    libraries=["m"],
    py_limited_api=STABLE_ABI,
    define_macros=[("Py_LIMITED_API", "0x030B0000")] if STABLE_ABI else [],
    extra_compile_args=FLAGS + (DEBUG_FLAGS or SIZE_FLAGS),
    extra_link_args=["-pthread", *([] if DEBUG_FLAGS else STRIP_FLAGS)],
)

setup(
    version=runpy.run_path(str(PYTHON / "ortlet" / "base" / "configuration.py"))["VERSION"],
    package_dir={"": str(PYTHON)},
    packages=find_packages(PYTHON),
    package_data={"": ["py.typed", "*.pyi", "*.config"]},
    ext_modules=[core],
    cmdclass={"build_ext": ParallelBuild},
    options={
        "build": {"build_base": str(ROOT / "build")},  # or a reduced wheel would take in files of an earlier build
        "bdist_wheel": {"py_limited_api": "cp311"} if STABLE_ABI else {},
    },
)
