"""Builds each C tester in this folder for each target, and runs it there. tester.h says how to write one."""

import platform
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import pytest
from tests.distributions import CHECK_CONTRACTS, NEON_FLAGS, RELEASE_FLAGS, ROOT
from tests.prerequisites import require_tools

import ortlet

HERE = Path(__file__).parent
KERNELS = ROOT / "cython_kernels"
SOURCES = sorted(KERNELS.rglob("*.c"))
TESTERS = sorted(HERE.glob("test_*.c"))
COMPILERS = {
    "native": ["cc"],
    "aarch64": ["aarch64-linux-gnu-gcc"],
    "armv7": ["arm-linux-gnueabihf-gcc"],
    # macOS and Android build with clang. It takes the C library from gcc's cross compiler.
    "native-clang": ["clang-19"],
    "aarch64-clang": ["clang-19", "--target=aarch64-linux-gnu"],
}


class Target(NamedTuple):
    build: str
    emulator: tuple = ()
    sets: tuple = ()  # the instruction sets that detection must offer, if they are known


TARGETS = {
    "native": Target("native"),
    "cortex-a53": Target("aarch64", ("qemu-aarch64", "-cpu", "cortex-a53"), ("scalar", "neon")),
    "neoverse-n1": Target("aarch64", ("qemu-aarch64", "-cpu", "neoverse-n1"), ("scalar", "neon", "dotprod")),
    "newest-arm": Target("aarch64", ("qemu-aarch64", "-cpu", "max"), ("scalar", "neon", "dotprod", "i8mm")),
    "cortex-a7": Target("armv7", ("qemu-arm", "-cpu", "cortex-a7"), ("scalar", "neon")),
    "without-neon": Target("armv7", ("qemu-arm", "-cpu", "cortex-a9,neon=off"), ("scalar",)),
    "clang": Target("native-clang"),
    "clang-for-arm": Target("aarch64-clang", ("qemu-aarch64", "-cpu", "max"), ("scalar", "neon", "dotprod", "i8mm")),
}
if (platform.system(), platform.machine()) == ("Linux", "x86_64"):
    TARGETS["nehalem"] = Target("native", ("qemu-x86_64", "-cpu", "Nehalem"), ("scalar", "sse2"))


def run(*command):
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    return result.stdout


def compile_all(compiler, sources, folder, flags=()):
    def compile_one(source):
        target = folder / f"{source.parent.name}_{source.stem}.o"
        neon = NEON_FLAGS if source.name == "neon.c" and compiler[0].startswith("arm-") else []
        run(*compiler, *RELEASE_FLAGS, CHECK_CONTRACTS, *neon, *flags, f"-I{KERNELS}", "-c", source, "-o", target)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(compile_one, sources))


def objects_of(made_once, build):
    sources = [*SOURCES, HERE / "tester.c"]
    return made_once(f"kernels-{build}", lambda folder: compile_all(COMPILERS[build], sources, folder))


@pytest.fixture(scope="session")
def program(made_once):
    """`program(tester, build)` is the path of an executable. Every source is compiled once for each build."""

    def link(tester, build):
        compiler = COMPILERS[build]
        require_tools(compiler[0], *COMPILERS[build.removesuffix("-clang")])
        objects = objects_of(made_once, build)
        flags = [*RELEASE_FLAGS, "-O1", f"-I{KERNELS}", "-pthread", *([] if "native" in build else ["-static"])]

        def make(folder):
            run(*compiler, *flags, tester, *sorted(objects.glob("*.o")), "-lm", "-o", folder / "tester")

        return made_once(f"{tester.stem}-{build}", make) / "tester"

    return link


@pytest.mark.parametrize("tester", TESTERS, ids=lambda path: path.stem.removeprefix("test_"))
@pytest.mark.parametrize("name", TARGETS)
def test_family(program, name, tester):
    build, emulator, sets = TARGETS[name]
    require_tools(*emulator[:1])
    passed = tuple(run(*emulator, program(tester, build)).split())
    assert passed == sets if sets else passed[0] == "scalar"


# For instruction sets that qemu lacks: the header that stands in, the sources that it changes, and the sets it adds.
STAND_INS = {
    "avx_vnni.h": (["isa/avxvnni.c", "platform/features.c"], {"avxvnni"}),
    "avx512.h": (["isa/avx512.c", "isa/vnni.c", "platform/processor.c"], {"avx512", "vnni"}),
}


@pytest.mark.parametrize("header", STAND_INS)
def test_with_a_stand_in_for_the_instructions(made_once, tmp_path, header):
    """All else is the code that such a processor runs."""
    sources, sets = STAND_INS[header]
    available = set(ortlet.cpu_info()["available"])
    if "avx2" not in available or sets <= available:
        pytest.skip("a stand-in needs AVX2, and is for a processor that lacks the real thing")
    flags = ["-O1", "-include", HERE / header]
    compile_all(["cc"], [KERNELS / source for source in sources], tmp_path, flags)
    objects = {path.name: path for folder in (objects_of(made_once, "native"), tmp_path) for path in folder.glob("*.o")}
    link = ["cc", *RELEASE_FLAGS, "-O1", f"-I{KERNELS}", "-pthread", "-o", tmp_path / "tester"]
    for tester in TESTERS:
        if "avx512" in sets or "kernels->integer" in tester.read_text():
            run(*link, tester, *objects.values(), "-lm")
            assert sets <= set(run(tmp_path / "tester").split())


def test_what_depends_on_the_processor_compiles_for_armv6(tmp_path):
    """32-bit Raspberry Pi OS does so on every board, and links no libatomic."""
    compiler = [*COMPILERS["armv7"], "-march=armv6", "-mfpu=vfp", "-marm"]
    require_tools(compiler[0])
    compile_all(compiler, [*KERNELS.glob("platform/*.c"), KERNELS / "isa" / "neon.c"], tmp_path)
    assert not [path.name for path in tmp_path.glob("*.o") if b"__atomic_" in path.read_bytes()]


@pytest.mark.parametrize(("flags", "is_checked"), [([CHECK_CONTRACTS, "-DNDEBUG"], True), ([], False)])
def test_a_broken_contract_stops_only_a_test_build(tmp_path, flags, is_checked):
    (tmp_path / "main.c").write_text(
        '#include "ukernels/copy.h"\n'
        "int main(void) {\n  char x[6] = {0}, y[6];\n  ortlet_copy_run(2, 3, x, 3, y, 3);\n  return y[5];\n}\n"
    )
    sources = [tmp_path / "main.c", *[KERNELS / "ukernels" / name for name in ("copy.c", "riffle.c")]]
    run("cc", *RELEASE_FLAGS, *flags, f"-I{KERNELS}", *sources, "-o", tmp_path / "main")
    done = subprocess.run(tmp_path / "main", capture_output=True, text=True)
    assert (done.returncode != 0) == ("ortlet_copy_run expects itemsize == 1" in done.stderr) == is_checked
