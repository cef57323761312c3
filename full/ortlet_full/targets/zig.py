"""Compiles and links an extension for any target, with nothing of that target's but what comes with zig.

setup.py runs this, where ortlet itself may not be installed.
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable, Sequence
from pathlib import Path

from ortlet_full.targets.table import Target

# zig's own baseline for 32-bit Arm has NEON, which not every ARMv7 does.
_ARMV7, _ARMV7_WITH_NEON = "-mcpu=generic+v7a+vfp3d16-neon-d32", "-mcpu=generic+v7a+neon"
_MUSL_MACHINES = {"armv7l": "armv7"}  # where Alpine's name is another
PYTHON_HEADERS = Path(sysconfig.get_path("include"))


class Zig:
    """Works in `folder`. A tool that fails has said why, and raises CalledProcessError."""

    def __init__(self, target: Target, folder: Path) -> None:
        self.target, self.folder = target, folder
        # Python's headers are the same everywhere, but for the one that describes the platform.
        for header in PYTHON_HEADERS.rglob("*.h"):
            copy = folder / "python" / header.relative_to(PYTHON_HEADERS)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(header, copy)
        shutil.copyfile(Path(__file__).with_name("pyconfig.h"), folder / "python" / "pyconfig.h")

    def compile(self, source: Path, flags: Sequence[str]) -> Path:
        output = self.folder / f"{source.parent.name}_{source.stem}.o"
        usual = ["-fPIC", "-DNDEBUG", "-Wno-pass-failed", f"-I{self.folder / 'python'}"]
        # zig keeps frame pointers, which cost the kernels a register. Only Apple's ABI asks for them.
        usual += [] if self.target.system == "macos" else ["-fomit-frame-pointer"]
        self._cc(*usual, *flags, "-c", source, "-o", output, neon=source.name == "neon.c")
        return output

    def link(self, objects: Sequence[Path], flags: Sequence[str], output: Path) -> None:
        output.parent.mkdir(parents=True, exist_ok=True)
        linked = self.folder / output.name  # with whatever else the linker writes beside it
        command: list[str | Path] = ["-shared", "-O2", *flags, *objects, "-o", linked]
        if self.target.system == "macos":
            command += ["-Wl,-undefined,dynamic_lookup", f"-Wl,-install_name,{output.name}"]
        elif self.target.system == "windows":
            command.append(self._python_library(objects))
        elif self.target.system == "musl":
            self._cc(*command)
            command.append(self._musl_library(linked))
        self._cc(*command)
        shutil.copyfile(linked, output)

    def _python_library(self, objects: Iterable[Path]) -> Path:
        """An import library for what the objects take from python3.dll, which has the stable ABI of every version."""
        names = {name.decode() for path in objects for name in re.findall(rb"__imp_(_?Py\w+)", path.read_bytes())}
        definition, library = self.folder / "python3.def", self.folder / "python3.lib"
        definition.write_text("\n".join(["LIBRARY python3.dll", "EXPORTS", *sorted(names), ""]), "ascii")
        self._run("dlltool", "-m", "i386:x86-64", "-d", definition, "-l", library)
        return library

    def _musl_library(self, linked: Path) -> Path:
        """A stand-in for what `linked` takes from musl, under the name that musllinux requires. zig's is libc.so."""
        from elftools.elf.elffile import ELFFile

        with linked.open("rb") as file:
            symbols = next(ELFFile(file).iter_sections("SHT_DYNSYM")).iter_symbols()  # type: ignore[attr-defined]
            names = [symbol.name for symbol in symbols if symbol["st_shndx"] == "SHN_UNDEF"]
        machine = _MUSL_MACHINES.get(self.target.machine, self.target.machine)
        source, library = self.folder / "musl.c", self.folder / "musl.so"
        stubs = [f"void {name}(void) {{}}\n" for name in names if name and not re.match("_?Py", name)]
        source.write_text("".join(stubs), "ascii")
        name = f"-Wl,-soname,libc.musl-{machine}.so.1"
        self._cc("-shared", "-O2", "-s", "-fno-builtin", "-w", name, source, "-o", library)
        return library

    def _cc(self, *arguments: str | Path, neon: bool = False) -> None:
        cpu = [_ARMV7_WITH_NEON if neon else _ARMV7] if self.target.machine == "armv7l" else []
        self._run("cc", "-target", self.target.triple, *cpu, *arguments)

    def _run(self, *arguments: str | Path) -> None:
        # Only the C runtimes, which zig builds once for each target, are worth a place in the user's cache.
        variables = {**os.environ, "ZIG_LOCAL_CACHE_DIR": str(self.folder / "cache")}
        subprocess.run([sys.executable, "-m", "ziglang", *map(str, arguments)], env=variables, check=True)
