"""Runs an operator's work in NumPy. Importing this is what refuses such a model, at load, where NumPy is absent."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

from ortlet._core import Tensor
from ortlet.base.dtype import DOUBLE, FLOAT, INT64, DType
from ortlet.errors import Unsupported
from ortlet.plan.builder import Plan

try:
    import numpy as np
except ImportError:
    raise Unsupported(
        "the model uses DFT, DequantizePacked, Det, DynamicTimeWarping, Inverse, MaxRoiPool or STFT, "
        "which need NumPy, and NumPy is not installed"
    ) from None

if TYPE_CHECKING:
    from numpy.typing import NDArray

__all__ = ["Array", "in_numpy", "np"]

Array: TypeAlias = "NDArray[Any]"


def in_numpy(plan: Plan, function: Callable[..., Any], dtype: DType, *tensors: Tensor) -> Tensor:
    """`function` of the tensors as arrays, on every call, with a result of type `dtype`."""
    result_type = _numpy_has(dtype)

    def callback(*concrete: Tensor) -> list[Tensor]:
        with np.errstate(all="ignore"):
            y = np.asarray(function(*map(np.asarray, concrete)), result_type.buffer_format.decode())
        return [Tensor.from_buffer(result_type, y.shape, y.tobytes())]

    (y,) = plan.call(callback, *[plan.cast(x, _numpy_has(x.dtype)) for x in tensors])
    return plan.cast(y, dtype)


def _numpy_has(dtype: DType) -> DType:
    return INT64 if dtype.kind != "f" else DOUBLE if dtype is DOUBLE else FLOAT
