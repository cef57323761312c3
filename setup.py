"""Builds ortlet._core: one Cython module, linked with the C kernels of every instruction set.

ORTLET_OPS_CONFIG (config files, joined as in PATH) and ORTLET_ISA (such as "neon,dotprod") ask for a reduced build,
and so does ORTLET_WITHOUT (such as "cli,profiling").
ORTLET_TARGET (such as "linux-aarch64") has zig compile for that target, as it always does on Windows.
ORTLET_FULL_API=1 builds for this version of Python alone, as for Android.
"""

import os
import runpy
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from Cython.Build import cythonize
from Cython.Compiler import Options
from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext

sys.path.insert(0, "full")
from ortlet_full.targets.table import TARGETS
from ortlet_full.targets.zig import Zig


def chosen_target():
    """None for this machine and its own compiler."""
    name = os.environ.get("ORTLET_TARGET", "").strip().lower()
    if not name and sys.platform == "win32":
        if sysconfig.get_platform() != "win-amd64" or sysconfig.get_config_var("Py_GIL_DISABLED"):
            sys.exit("ortlet: on Windows it needs the usual Python for x86-64, and not a free-threaded one")
        name = "windows-x86_64"
    if name and name not in TARGETS:
        sys.exit(f"ortlet: ORTLET_TARGET is {name!r}, which is none of {', '.join(TARGETS)}")
    return TARGETS.get(name)


TARGET = chosen_target()
PLATFORM = TARGET.tag if TARGET else sysconfig.get_platform()
IS_ANDROID, IS_APPLE = PLATFORM.startswith("android"), PLATFORM.startswith(("macosx", "ios"))
IS_WINDOWS = PLATFORM.startswith("win")
# A 32-bit Raspberry Pi OS may run on a 64-bit kernel, and then calls itself aarch64.
IS_ARM32 = "armv" in PLATFORM or (PLATFORM == "linux-aarch64" and sys.maxsize < 2**32)
# Android links extensions against one libpython, and free-threaded builds have no limited API.
STABLE_ABI = not (IS_ANDROID or sysconfig.get_config_var("Py_GIL_DISABLED") or os.environ.get("ORTLET_FULL_API"))
# NumPy has no wheels for Android or 32-bit Arm, and ortlet runs without it. No marker tells that Raspberry Pi OS from
# the 64-bit one, so those wheels name no dependency. The marker is for installers that read one wheel for all.
NUMPY = "numpy>=1.24; sys_platform != 'android' and platform_machine != 'armv7l' and platform_machine != 'armv8l'"

# Contraction is off so that a result does not depend on what the compiler chose to fuse.
FLAGS = ["-O2", "-g0", "-fvisibility=hidden", "-ffp-contract=off", "-fno-math-errno", "-fwrapv", "-fopenmp-simd"]
# clang unrolls more than the kernels ask for, which the largest wheel has no room for.
FLAGS += ["-fno-unroll-loops"] if IS_WINDOWS else []
# These let the linker drop every function that nothing calls.
SIZE_FLAGS = ["-ffunction-sections", "-fdata-sections"]
# Nothing unwinds through ortlet, which is all C, but Windows requires the tables.
SIZE_FLAGS += [] if IS_WINDOWS else ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
STRIP_FLAGS = ["-Wl,-dead_strip", "-Wl,-x", "-Wl,-S"] if IS_APPLE else ["-Wl,--gc-sections", "-s"]
NEON_FLAGS = ["-march=armv7-a", "-mfpu=neon"]  # for isa/neon.c alone, since in 32 bits NEON is optional
DEBUG_FLAGS = os.environ.get("ORTLET_CFLAGS", "").split()

Options.docstrings = False  # nothing that the manual shows is native, and _core.pyi has them


def source_root():
    """The project, or the reduced copy of it that the environment asks for."""
    configs = [Path(path) for path in os.environ.get("ORTLET_OPS_CONFIG", "").split(os.pathsep) if path]
    isa, without = (os.environ.get(name, "").strip() for name in ("ORTLET_ISA", "ORTLET_WITHOUT"))
    if not (configs or isa or without) or "sdist" in sys.argv:
        return Path()
    from ortlet_full.reduce.catalog import ReductionError
    from ortlet_full.reduce.tree import reduce_sources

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
IS_REDUCED = Path() != ROOT
# What Cython writes is half of a wheel's native code, and a model spends its time in the other half.
# So it is compiled for size, with little inlining: inner loops belong in C. The zip compresses its strings better.
GLUE_FLAGS = [] if DEBUG_FLAGS else ["-Os", "-DCYTHON_COMPRESS_STRINGS=0", "-DORTLET_WITHOUT_LINE_NUMBERS"]
# Even for size, zig's clang copies Cython's helpers into their callers, which costs 29 kB of a zip.
if TARGET and GLUE_FLAGS:
    GLUE_FLAGS += ["-mllvm", "-inline-threshold=15", "-mllvm", "-inlinehint-threshold=15"]
# These processors all have vectors, so there the scalar kernels serve only as a reference.
SCALAR_FLAGS = ["-Os"] if PLATFORM.endswith(("x86_64", "amd64", "aarch64", "arm64")) and not IS_ARM32 else []
# These passes of gcc make Cython's repeated sequences differ from each other, which costs 7 kB of a zip.
UNEVEN_PASSES = ["schedule-insns2", "inline-functions-called-once", "tree-sink", "if-conversion", "reorder-blocks"]
UNEVEN_PASSES += ["caller-saves", "thread-jumps", "tree-dominator-opts", "ipa-sra"]


def sources(pattern):
    return sorted(map(str, KERNELS.rglob(pattern)))


def is_gcc(compiler):
    """clang answers to that name too, on Apple's systems."""
    macros = subprocess.run([*compiler.compiler_so, "-dM", "-E", "-x", "c", os.devnull], capture_output=True).stdout
    return b"__GNUC__" in macros and b"__clang__" not in macros


def compile_in_parallel(compile_file, files, flags):
    """setuptools only does so with whole extensions."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        extra = {"_core.c": GLUE_FLAGS, "scalar.c": SCALAR_FLAGS}
        return list(pool.map(lambda file: compile_file(file, flags + extra.get(file.name, [])), map(Path, files)))


class NativeBuild(build_ext):
    def build_extensions(self):
        # Only now, since an installer runs this file several times before it asks for a build.
        core.sources = cythonize([core], build_dir=str(ROOT / "build" / "cython"))[0].sources
        compile_files = self.compiler.compile
        if IS_REDUCED and is_gcc(self.compiler):
            GLUE_FLAGS.extend(f"-fno-{name}" for name in UNEVEN_PASSES)
            core.extra_link_args.append("-Wl,--sort-section=name")  # which puts like functions side by side

        def compile_all(files, *, extra_postargs, **options):
            def compile_file(file, flags):
                neon = NEON_FLAGS if IS_ARM32 and file.name == "neon.c" else []
                return compile_files([str(file)], extra_postargs=flags + neon, **options)[0]

            return compile_in_parallel(compile_file, files, extra_postargs)

        self.compiler.compile = compile_all
        super().build_extensions()


class TargetBuild(build_ext):
    def get_ext_filename(self, fullname):
        return str(Path(*fullname.split("."))) + (".pyd" if IS_WINDOWS else ".abi3.so")

    def build_extensions(self):
        # The cache outlives a reduced copy, so Cython runs once for several targets.
        (translated,) = cythonize([core], build_dir=str(ROOT / "build" / "cython"), cache=str(Path("build", "cache")))
        zig = Zig(TARGET, Path(self.build_temp))
        flags = [*core.extra_compile_args, f"-I{KERNELS}", *(f"-D{name}={value}" for name, value in core.define_macros)]
        try:
            objects = compile_in_parallel(zig.compile, translated.sources, flags)
            zig.link(objects, core.extra_link_args, Path(self.get_ext_fullpath(core.name)))
        except subprocess.CalledProcessError:
            sys.exit(f"ortlet: zig failed for {TARGET.name}")


core = Extension(
    "ortlet._core",
    [str(KERNELS / "_core.pyx"), *sources("*.c")],
    include_dirs=[str(KERNELS)],
    depends=sources("*.h") + sources("*.inc"),
    libraries=["m"],
    py_limited_api=STABLE_ABI,
    define_macros=[("Py_LIMITED_API", "0x030B0000")] if STABLE_ABI else [],
    extra_compile_args=FLAGS + (DEBUG_FLAGS or SIZE_FLAGS),
    extra_link_args=([] if TARGET else ["-pthread"]) + ([] if DEBUG_FLAGS else STRIP_FLAGS),
)

setup(
    version=runpy.run_path(str(PYTHON / "ortlet" / "base" / "configuration.py"))["VERSION"],
    long_description="A reduced build of ortlet." if IS_REDUCED else Path("README.md").read_text("utf-8"),
    long_description_content_type="text/markdown",
    package_dir={"": str(PYTHON)},
    packages=find_packages(PYTHON),
    package_data={"": ["py.typed", "*.pyi", "*.config"]},
    install_requires=[] if IS_ANDROID or IS_ARM32 else [NUMPY],
    ext_modules=[core],
    cmdclass={"build_ext": TargetBuild if TARGET else NativeBuild},
    options={
        # Apart, or a wheel would take in the files of a build for other models or another target.
        "build": {"build_base": str(ROOT / "build" / (TARGET.name if TARGET else ""))},
        "bdist_wheel": {"py_limited_api": "cp311" if STABLE_ABI else False, "plat_name": TARGET and TARGET.tag},
    },
)
