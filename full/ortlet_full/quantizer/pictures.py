"""Pictures as samples, prepared as `ortlet run` prepares them."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from ortlet.errors import InvalidArgument
from ortlet.graph.ir import Value
from ortlet.graph.types import TensorType
from ortlet.toolkit import SCALINGS, read_picture
from ortlet_full.common.arrays import Array, to_array

SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm", ".pbm", ".pnm")


class Pictures:
    def __init__(self, inputs: Sequence[Value], normalize: str | None, shape: Sequence[int] | None) -> None:
        if normalize not in (None, *SCALINGS):
            raise InvalidArgument(f"pictures can be normalized as {', '.join(SCALINGS)}, not {normalize!r}")
        self._required = [value for value in inputs if value.tensor is None]
        self._normalize, self._shape = normalize, shape
        self.preparation = ""  # what was done to the last one

    def read(self, path: Path) -> dict[str, Array]:
        try:
            name, wanted = self._input()
            tensor, steps = read_picture(path.read_bytes(), wanted, Namespace(normalize=self._normalize))
        except (InvalidArgument, OSError) as error:
            raise InvalidArgument(f"{str(path)!r} cannot be a sample: {error}") from None
        self.preparation = ", ".join(steps)
        return {name: to_array(tensor)}

    def check_options_were_used(self) -> None:
        if (self._normalize or self._shape is not None) and not self.preparation:
            raise InvalidArgument("a normalization or a shape is for pictures, and there is none among the samples")

    def _input(self) -> tuple[str, TensorType]:
        match self._required:
            case [Value(name=name, type=TensorType(dtype, declared))] if dtype.kind in "fiu":
                if self._normalize and dtype.kind != "f":
                    raise InvalidArgument(f"input {name!r} takes {dtype}, which cannot be normalized")
                return name, TensorType(dtype, declared if self._shape is None else tuple(self._shape))
        raise InvalidArgument("a picture needs a model with one input, of numbers; save all inputs in .npz files")
