"""A picture as the tensor that an input takes. It needs Pillow, but not NumPy."""

from __future__ import annotations

import argparse
import io
from typing import TYPE_CHECKING, Any, NamedTuple

from ortlet._core import Tensor
from ortlet.base.dtype import FLOAT, DType
from ortlet.cli.terminal import format_shape
from ortlet.errors import InvalidArgument
from ortlet.graph.types import TensorType
from ortlet.interop.arrays import from_lists

if TYPE_CHECKING:
    from PIL.Image import Image

_COLOURS = {1: "grey", 3: "RGB", 4: "RGBA"}
_LAYOUTS = {2: ["HW"], 3: ["CHW", "HWC", "NHW"], 4: ["NCHW", "NHWC"]}  # the likelier first
_STRIDE = 32  # most networks that take any size need a multiple of it
_LONGEST_SIDE = 1024  # a camera's full size would take gigabytes
_ORIENTATION = 0x0112  # EXIF's tag


class _Scaling(NamedTuple):
    """For red, green and blue between 0 and 1."""

    description: str
    means: tuple[float, ...]
    deviations: tuple[float, ...]


SCALINGS = {
    "unit": _Scaling("scaled to 0..1", (0, 0, 0), (1, 1, 1)),
    "imagenet": _Scaling("normalized for ImageNet", (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    "signed": _Scaling("scaled to -1..1", (0.5, 0.5, 0.5), (0.5, 0.5, 0.5)),
    "none": _Scaling("left at 0..255", (0, 0, 0), (1 / 255, 1 / 255, 1 / 255)),
}


def add_picture_options(group: argparse._ArgumentGroup) -> None:
    meaning = "a picture's values: 0..1 (the default), by ImageNet's means and deviations, -1..1, or 0..255"
    group.add_argument("--normalize", type=str.lower, choices=list(SCALINGS), help=meaning)


def check_picture_options(args: argparse.Namespace, origins: list[str]) -> None:
    """The origins say what was done to each input."""
    if args.normalize and not any(SCALINGS[args.normalize].description in origin for origin in origins):
        raise InvalidArgument("--normalize needs a picture from --input, for an input that takes floats")


def read_picture(data: bytes, wanted: TensorType, args: argparse.Namespace) -> tuple[Tensor, list[str]]:
    """The tensor, and what was done to make it."""
    steps: list[str] = []
    picture, shape = _decode(data, steps), wanted.shape or ()
    layout = _layout(shape)
    sizes = {axis: size for axis, size in zip(layout, shape) if isinstance(size, int)}
    channels, batch = sizes.get("C", 3 if "C" in layout else 1), sizes.get("N", 1)
    width, height = _size(picture, sizes.get("W"), sizes.get("H"))
    if (width, height) != picture.size:
        steps.append(f"resized to {width}x{height}" + ("" if sizes.keys() >= {"H", "W"} else " (see --shape)"))
    planes = _planes(picture, channels, (width, height), steps)
    steps.append(f"{_COLOURS[channels]} as {layout}")
    if batch > 1:
        steps.append(f"repeated {batch} times")

    scaled = b"".join(plane.tobytes() for plane in _scale(planes, wanted.dtype, args.normalize, steps))
    tensor = Tensor.from_buffer(FLOAT, (batch, channels, height, width), bytearray(scaled * batch))
    if layout.endswith("C"):
        tensor = tensor.permute(0, 2, 3, 1)
    extents = {"N": batch, "C": channels, "H": height, "W": width}
    tensor = Tensor.from_buffer(FLOAT, [extents[axis] for axis in layout], bytearray(tensor.tobytes()))
    if wanted.dtype is not FLOAT:
        values = tensor.values() if wanted.dtype.kind == "f" else list(map(round, tensor.values()))
        tensor = from_lists(values, wanted.dtype).reshape(*tensor.shape)
    return tensor, steps


def _decode(data: bytes, steps: list[str]) -> Image:
    try:
        from PIL import Image, ImageOps, UnidentifiedImageError
    except ModuleNotFoundError:
        cure = "pip install 'ortlet[images]'"
        raise InvalidArgument(f"it is not a NumPy, WAV or JSON file, and pictures need Pillow: {cure}") from None
    try:
        # Not all that Pillow knows: it would hand PostScript to another program.
        picture = Image.open(io.BytesIO(data), formats=["JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM"])
        is_turned = picture.getexif().get(_ORIENTATION) in range(2, 9)  # decoding a TIFF removes the tag
        upright = ImageOps.exif_transpose(picture)
    except UnidentifiedImageError:
        raise InvalidArgument("it is not a NumPy, WAV, JSON, JPEG, PNG, BMP, GIF, TIFF, WebP or PNM file") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InvalidArgument(f"the picture cannot be decoded: {error}") from None
    if picture.mode == "F" or (picture.mode == "I" and picture.format == "TIFF"):
        raise InvalidArgument("its pixels are floats or signed or wide integers, of no known range: save them as .npy")
    steps += [f"{upright.width}x{upright.height} {picture.format}", *["turned by EXIF"] * is_turned]
    return upright


def _layout(shape: tuple[Any, ...]) -> str:
    """One with a fixed number of channels, or else one in which that number is free or there is none."""
    layouts = [(layout, dict(zip(layout, shape))) for layout in _LAYOUTS.get(len(shape), []) if 0 not in shape]
    fixed = [layout for layout, sizes in layouts if sizes.get("C") in _COLOURS]
    plain = [layout for layout, sizes in layouts if "C" not in sizes and all(type(sizes[a]) is int for a in "HW")]
    free = [layout for layout, sizes in layouts if "C" in sizes and not isinstance(sizes["C"], int)]
    for layout in fixed + plain + free:
        if layout != "HW" or shape[0] > 1:  # [1, 784] is a row of features
            return layout
    raise InvalidArgument(f"the shape {format_shape(shape)} is not that of a picture with 1, 3 or 4 channels")


def _size(picture: Image, width: int | None, height: int | None) -> tuple[int, int]:
    """A side that the model leaves free keeps the picture's proportions, as nearly as the stride allows."""
    scale = min(1, _LONGEST_SIDE / max(picture.size))
    scale = width / picture.width if width else height / picture.height if height else scale
    free_width, free_height = (max(1, round(side * scale / _STRIDE)) * _STRIDE for side in picture.size)
    return width or free_width, height or free_height


def _planes(picture: Image, channels: int, size: tuple[int, int], steps: list[str]) -> list[Image]:
    """A plane of floats from 0 to 255 for each channel."""
    from PIL import Image

    if picture.mode.startswith("I"):  # 16-bit grey, which `convert` would clip at 255
        grey = picture.convert("F").resize(size, Image.Resampling.BILINEAR).point(lambda value: value / 257)
        return [grey, grey, grey, Image.new("F", size, 255)][:channels]
    if picture.has_transparency_data and channels != 4:
        steps.append("laid on white")
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    picture = picture.convert("L" if channels == 1 else _COLOURS[channels])
    return [plane.resize(size, Image.Resampling.BILINEAR).convert("F") for plane in picture.split()]


def _scale(planes: list[Image], dtype: DType, choice: str | None, steps: list[str]) -> list[Image]:
    if dtype is DType.INT8:
        steps.append("shifted to -128..127")
        return [_affine(plane, 1, -128) for plane in planes]
    if dtype.kind != "f":
        return planes
    description, means, deviations = SCALINGS[choice or "unit"]
    if len(planes) != len(means):
        if len(set(means)) > 1:
            raise InvalidArgument(f"--normalize {choice} is for 3 channels, and the input has {len(planes)}")
        means, deviations = means[:1] * len(planes), deviations[:1] * len(planes)
    steps.append(description if choice else f"{description} (see --normalize)")
    return [_affine(plane, 1 / (255 * d), -mean / d) for plane, mean, d in zip(planes, means, deviations)]


def _affine(plane: Image, scale: float, offset: float) -> Image:
    return plane.point(lambda value: value * scale + offset)
