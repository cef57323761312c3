"""Tensors from and to NumPy arrays, other buffers and nested lists. NumPy is imported only to handle its arrays."""

from __future__ import annotations

from itertools import chain
from math import prod
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeAlias

from ortlet._core import Tensor, gather_elements
from ortlet.base.dtype import STRING, DType
from ortlet.errors import Fail, InvalidArgument, InvalidCall, Unsupported

if TYPE_CHECKING:
    from numpy.typing import NDArray

Data: TypeAlias = Tensor | tuple[Tensor, ...] | None
"""What the runtime takes and gives: a tensor, a sequence of them, maps in a tensor of type OBJECT, or no value."""

NUMPY_TYPES = {
    DType.FLOAT: "float32",
    DType.DOUBLE: "float64",
    **{dtype: str(dtype) for dtype in (DType.FLOAT16, DType.BOOL, DType.COMPLEX64, DType.COMPLEX128)},
    **{dtype: str(dtype) for dtype in DType if dtype.kind in "iu" and dtype.bits >= 8},
}
# NumPy knows these names once the application has imported ml_dtypes.
_EXTENSION_TYPES = {
    **{dtype: str(dtype) for dtype in (DType.BFLOAT16, DType.INT4, DType.UINT4, DType.INT2, DType.UINT2)},
    DType.FLOAT8E4M3FN: "float8_e4m3fn",
    DType.FLOAT8E4M3FNUZ: "float8_e4m3fnuz",
    DType.FLOAT8E5M2: "float8_e5m2",
    DType.FLOAT8E5M2FNUZ: "float8_e5m2fnuz",
    DType.FLOAT8E8M0: "float8_e8m0fnu",
    DType.FLOAT6E2M3: "float6_e2m3fn",
    DType.FLOAT6E3M2: "float6_e3m2fn",
    DType.FLOAT4E2M1: "float4_e2m1fn",
}
_NUMPY_NAMES = NUMPY_TYPES | _EXTENSION_TYPES
_BY_NUMPY_NAME = {name: dtype for dtype, name in _NUMPY_NAMES.items()}
_BY_KIND_AND_SIZE = {(dtype.kind, dtype.itemsize): dtype for dtype in NUMPY_TYPES}
_KIND_OF_FORMAT = {
    code: kind for kind, codes in [("f", "efd"), ("i", "bhilqn"), ("u", "BHILQNc"), ("b", "?")] for code in codes
}


def import_numpy() -> ModuleType:
    try:
        import numpy
    except ModuleNotFoundError:
        raise Fail("this needs NumPy, which is not installed; run_with_ort_values and OrtValue work without") from None
    return numpy


def element_type(spec: Any) -> DType:
    """The type that an ONNX number or anything like a NumPy dtype names."""
    if isinstance(spec, int):
        if spec not in _NUMPY_NAMES and spec != STRING:
            raise InvalidCall(f"{spec} is not the number of an ONNX element type")
        return DType(spec)
    numpy_type = import_numpy().dtype(spec)
    if numpy_type.kind in "OSUT":
        return STRING
    # Asking a dtype for its name takes microseconds, so only those from other packages are asked.
    if numpy_type.isbuiltin == 2:
        dtype = _BY_NUMPY_NAME.get(numpy_type.name)
    else:
        dtype = _BY_KIND_AND_SIZE.get((numpy_type.kind, numpy_type.itemsize))
    if dtype is None:
        raise InvalidCall(f"ONNX has no element type for NumPy's {numpy_type}")
    return dtype


def raw_element_type(spec: Any) -> DType:
    """An element type for memory that the caller has laid out."""
    dtype = element_type(spec)
    if dtype.bits < 8:  # onnxruntime packs these and ortlet does not, so either reading could be the wrong one
        raise InvalidCall(f"raw memory cannot be read as {dtype}: pass an array of that type from ml_dtypes")
    return dtype


def from_array(array: Any) -> Tensor:
    """A contiguous tensor of an array's or a buffer's own type, which shares its memory if it can."""
    if hasattr(array, "__array__"):
        return _from_numpy(import_numpy().asarray(array))
    try:
        view = memoryview(array)
    except TypeError:
        raise InvalidCall(f"a tensor cannot be made from {type(array).__name__}") from None
    dtype = _BY_KIND_AND_SIZE.get((_KIND_OF_FORMAT.get(view.format.lstrip("@=<"), ""), view.itemsize))
    if dtype is None:
        raise InvalidCall(f"ONNX has no element type for the buffer format {view.format!r}")
    return Tensor.from_buffer(dtype, view.shape or (), view if view.c_contiguous else bytearray(view))


def _from_numpy(array: NDArray[Any]) -> Tensor:
    dtype = element_type(array.dtype)
    if dtype is STRING:
        items = array.ravel().tolist()
        try:
            return Tensor.from_values(STRING, array.shape, items)
        except InvalidArgument:
            return Tensor.from_values(STRING, array.shape, map(_text, items))
    if dtype in _EXTENSION_TYPES:
        array = array.view(f"u{dtype.itemsize}")  # they have no buffer
        if dtype.bits < 8:
            array = import_numpy().asarray(array & (1 << dtype.bits) - 1, "u1")
    return Tensor.from_buffer(dtype, array.shape, array.astype(array.dtype.newbyteorder("="), "C", copy=False).data)


def _text(item: object) -> str:
    return item.decode(errors="surrogateescape") if isinstance(item, bytes) else str(item)


def from_lists(lists: Any, dtype: DType) -> Tensor:
    """A tensor of the given type from nested lists, or from one number or string."""
    shape: list[int] = []
    items: list[Any] = [lists]
    while items and isinstance(items[0], list | tuple):
        extent = len(items[0])
        if not all(hasattr(item, "__len__") and len(item) == extent for item in items):
            raise InvalidCall(f"the lists at depth {len(shape)} differ in length")
        shape.append(extent)
        items = list(chain.from_iterable(items))
    holds_arrays = bool(items) and getattr(items[0], "ndim", 0) > 0
    try:
        if holds_arrays or dtype in _EXTENSION_TYPES or dtype.kind == "c":
            return _from_numpy(import_numpy().array(lists, _numpy_type(dtype)))
        if dtype is DType.FLOAT16:
            import struct

            return Tensor.from_buffer(dtype, shape, bytearray(struct.pack(f"{len(items)}e", *map(float, items))))
        convert: Any = _text if dtype is STRING else int if dtype.kind in "iu" else float
        return Tensor.from_values(dtype, shape, map(convert, items))
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidCall(f"the list does not make a tensor({dtype}): {error}") from None


def zeros(dtype: DType, shape: tuple[int, ...]) -> Tensor:
    if min(shape, default=0) < 0:
        raise InvalidCall(f"{list(shape)} is not a shape")
    if dtype is STRING:
        return Tensor.from_values(dtype, shape, [""] * prod(shape))
    return Tensor.from_buffer(dtype, shape, bytearray(prod(shape) * dtype.itemsize))


def copy_into(target: Tensor, source: Tensor) -> None:
    """Copies the elements of a tensor into a contiguous one of the same type and size."""
    if target.dtype is not source.dtype or target.size != source.size:
        raise InvalidCall(f"{describe(source)} does not fit {describe(target)}")
    if target.dtype.kind == "O" or memoryview(target).readonly:
        raise InvalidCall(f"{describe(target)} cannot be written: it is read-only or holds strings")
    if source.is_contiguous:  # and so may overlap
        memoryview(target.reshape(target.size))[:] = memoryview(source.reshape(source.size))
    else:
        gather_elements(source, target)


def describe(tensor: Tensor) -> str:
    return f"a tensor({tensor.dtype}) of shape {list(tensor.shape)}"


def _numpy_type(dtype: DType) -> Any:
    try:
        return import_numpy().dtype(_NUMPY_NAMES.get(dtype, object))
    except TypeError:
        raise Unsupported(f"NumPy has no {dtype}: import ml_dtypes first, or use OrtValue's buffer") from None


def to_numpy(data: Data) -> Any:
    """What `run` returns for a value: an array, a list of arrays, a dict or a list of dicts."""
    if isinstance(data, tuple):
        return [to_numpy(tensor) for tensor in data]
    if data is None or data.dtype is DType.OBJECT:
        return to_lists(data)
    numpy = import_numpy()
    if data.dtype is STRING and data.is_contiguous:
        return data.fill_objects(numpy.empty(data.shape, object))
    if data.dtype is STRING:
        return numpy.fromiter(data.values(), object, data.size).reshape(data.shape)
    array = numpy.asarray(data)
    return array if data.dtype in NUMPY_TYPES else array.view(_numpy_type(data.dtype))


def to_lists(data: Data) -> Any:
    """Nested lists of Python values, or one value for a tensor without dimensions."""
    if isinstance(data, tuple):
        return [to_lists(tensor) for tensor in data]
    if data is None:
        return None
    items, shape = elements(data), data.shape
    for axis in range(data.rank - 1, 0, -1):
        extent = shape[axis]
        items = [items[row * extent : (row + 1) * extent] for row in range(prod(shape[:axis]))]
    return items if shape else items[0]


def elements(tensor: Tensor) -> list[Any]:
    """The elements in row-major order. Only complex numbers and the types narrower than 16 bits need NumPy."""
    import struct

    if tensor.dtype is DType.FLOAT16:
        return list(struct.unpack(f"{tensor.size}e", tensor.tobytes()))
    if tensor.dtype is DType.BFLOAT16:
        widened = [bits << 16 for bits in tensor.bitcast(DType.UINT16).values()]
        return Tensor.from_values(DType.UINT32, tensor.shape, widened).bitcast(DType.FLOAT).values()
    if tensor.dtype in _EXTENSION_TYPES or tensor.dtype.kind == "c":
        return list(to_numpy(tensor).ravel().tolist())
    return tensor.values()
