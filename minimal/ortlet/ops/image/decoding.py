"""ImageDecoder, through Pillow."""

from __future__ import annotations

from io import BytesIO

from ortlet._core import Tensor
from ortlet.base.dtype import DType
from ortlet.base.limits import require_within_limit
from ortlet.errors import InvalidArgument, InvalidGraph, Unsupported
from ortlet.plan.builder import Plan
from ortlet.plan.prepared import Lowering, Prepared
from ortlet.plan.registry import operator

_FORMATS = ("BMP", "JPEG", "JPEG2000", "PNG", "PPM", "TIFF", "WEBP")  # ONNX's. Some of Pillow's others run programs
_LAYOUTS = {"RGB": "RGB", "BGR": "BGR", "Grayscale": "L"}  # as Pillow names them, with a letter for each channel
_BYTES_PER_PIXEL = 12  # at the most, for the decoded picture, its conversion and the result


@operator("ImageDecoder", since=20)
@Prepared
def image_decoder(*, pixel_format: str = "RGB") -> Lowering:
    if pixel_format not in _LAYOUTS:
        raise InvalidGraph(f"pixel_format is {pixel_format!r}, but must be one of {', '.join(_LAYOUTS)}")
    try:
        from PIL import Image
    except ImportError:
        raise Unsupported("it needs Pillow, which is not installed: pip install 'ortlet[images]'") from None
    layout = _LAYOUTS[pixel_format]

    def decode(stream: Tensor, memory_limit: int | None) -> Tensor:
        try:
            picture: Image.Image = Image.open(BytesIO(stream.tobytes()), formats=_FORMATS)
            width, height = picture.size
            require_within_limit(f"a picture of {width}x{height}", width * height * _BYTES_PER_PIXEL, memory_limit)
            if picture.mode.startswith("I"):  # gray in 16 bits, which Pillow would clip
                picture = picture.convert("I").point(lambda level: level / 256)
            pixels = picture.convert("L" if layout == "L" else "RGB").tobytes("raw", layout)
        except (OSError, SyntaxError, ValueError, EOFError, Image.DecompressionBombError):
            width, height, pixels = 0, 0, b""  # ONNX's answer for whatever cannot be decoded
        return Tensor.from_buffer(DType.UINT8, (height, width, len(layout)), pixels)

    def lower(plan: Plan, stream: Tensor) -> list[Tensor]:
        if stream.dtype is not DType.UINT8 or stream.rank != 1:
            raise InvalidArgument(f"it takes a file's bytes as a vector of uint8, not {stream}")
        memory_limit = plan.memory_limit
        return plan.call(lambda stream: [decode(stream, memory_limit)], stream)

    return lower
