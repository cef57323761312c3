"""Packs ortlet's sources into ortlet-full, so that `ortlet build` needs no checkout."""

import runpy
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py
from setuptools.command.sdist import sdist

SOURCES = runpy.run_path("ortlet_full/targets/source_files.py")


def pack_into(folder):
    if not SOURCES["ARCHIVE"].exists():  # in an sdist it does, and is copied as package data
        SOURCES["pack"](Path(".."), folder / SOURCES["ARCHIVE"])


class Build(build_py):
    def run(self):
        super().run()
        if not self.editable_mode:
            pack_into(Path(self.build_lib))


class Sdist(sdist):
    def make_release_tree(self, base_dir, files):
        super().make_release_tree(base_dir, files)
        pack_into(Path(base_dir))


setup(cmdclass={"build_py": Build, "sdist": Sdist})
