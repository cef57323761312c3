"""`ortlet shim`: a local wheel named onnxruntime, whose only content is a call to `ortlet.compat.install`."""

from __future__ import annotations

import argparse
import base64
import hashlib
import io
import re
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING

import ortlet
from ortlet.toolkit import ONNXRUNTIME_VERSION, say

if TYPE_CHECKING:
    from ortlet.toolkit import Commands

_MODULE = '''\
"""Not onnxruntime: a shim, written by `ortlet shim`, that puts ortlet in its place."""

import ortlet.compat

ortlet.compat.install()
'''
# A local version still satisfies `onnxruntime==X`. PyPI refuses both it and the classifier.
_METADATA = """\
Metadata-Version: 2.1
Name: onnxruntime
Version: {version}
Summary: Not onnxruntime: a local shim that makes `import onnxruntime` give ortlet
Classifier: Private :: Do Not Upload
Requires-Dist: ortlet>={ortlet_version}
"""
_WHEEL = """\
Wheel-Version: 1.0
Generator: ortlet
Root-Is-Purelib: true
Tag: py3-none-any
"""


def add_command(commands: Commands) -> None:
    parser = commands.add_parser(
        "shim",
        help="write a wheel that puts ortlet in onnxruntime's place",
        description="Writes a tiny wheel that satisfies pip's requirement for onnxruntime, and makes "
        "`import onnxruntime` give ortlet. It is for your own environments: never publish it.",
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path(),
        metavar="DIR",
        help="where to put the wheel (default: the current folder)",
    )
    parser.add_argument(
        "--version",
        type=_release,
        default=ONNXRUNTIME_VERSION,
        help="the version that pip sees, for an application that pins one (default: %(default)s)",
    )
    parser.set_defaults(handler=lambda args: say(str(write_shim(args.output, args.version))))


def _release(text: str) -> str:
    if not re.fullmatch(r"[0-9]+(\.[0-9]+)*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a version like {ONNXRUNTIME_VERSION}")
    return text


def write_shim(folder: Path, release: str = ONNXRUNTIME_VERSION) -> Path:
    version = f"{release}+ortlet"
    info = f"onnxruntime-{version}.dist-info"
    files = {
        "onnxruntime/__init__.py": _MODULE,
        f"{info}/METADATA": _METADATA.format(version=version, ortlet_version=ortlet.__version__),
        f"{info}/WHEEL": _WHEEL,
    }
    record = [_record_line(name, text.encode()) for name, text in files.items()]
    files[f"{info}/RECORD"] = "".join([*record, f"{info}/RECORD,,\n"])

    contents = io.BytesIO()
    with zipfile.ZipFile(contents, "w") as archive:
        for name, text in files.items():
            entry = zipfile.ZipInfo(name)  # its date is fixed, so the same version gives the same bytes
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, text)
    folder.mkdir(parents=True, exist_ok=True)
    wheel = folder / f"onnxruntime-{version}-py3-none-any.whl"
    wheel.write_bytes(contents.getvalue())
    return wheel


def _record_line(name: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(data)}\n"
