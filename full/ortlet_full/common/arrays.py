"""Between ortlet's tensors and NumPy's arrays, for every element type that ONNX has."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from onnx.helper import np_dtype_to_tensor_dtype, tensor_dtype_to_np_dtype

from ortlet._core import Tensor
from ortlet.base.dtype import STRING, DType

Array: TypeAlias = NDArray[Any]


def to_tensor(array: Array) -> Tensor:
    """Borrows the array's memory if it is contiguous."""
    if array.dtype.kind in "OU":
        return Tensor.from_values(STRING, array.shape, array.ravel().tolist())
    dtype = DType(np_dtype_to_tensor_dtype(array.dtype))
    data: Array = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    if dtype.bits < 8:
        data = data & ((1 << dtype.bits) - 1)
    return Tensor.from_buffer(dtype, array.shape, data.data)


def to_array(tensor: Tensor) -> Array:
    """Borrows the tensor's memory if it is contiguous."""
    if tensor.dtype is STRING:
        return np.array(tensor.values(), object).reshape(tensor.shape)
    data = memoryview(tensor) if tensor.is_contiguous and tensor.size else tensor.tobytes()
    return np.frombuffer(data, tensor_dtype_to_np_dtype(tensor.dtype)).reshape(tensor.shape)
