"""Sparse tensors as inputs. ortlet's kernels are dense, so a call gets the dense equivalent."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from itertools import pairwise
from operator import index
from typing import TYPE_CHECKING, Any

from ortlet._core import Tensor
from ortlet.base.dtype import INT64
from ortlet.errors import InvalidCall, InvalidGraph
from ortlet.format.tensors import densify
from ortlet.interop.arrays import from_array, to_numpy

if TYPE_CHECKING:
    from numpy.typing import NDArray

MAX_DENSE_BYTES = 1 << 31


class OrtSparseFormat(IntEnum):
    """ortlet makes the two in the middle, as onnxruntime's Python API does."""

    ORT_SPARSE_UNDEFINED = 0
    ORT_SPARSE_COO = 1
    ORT_SPARSE_CSRC = 2
    ORT_SPARSE_BLOCK_SPARSE = 4


class _CoordinateView:
    def __init__(self, indices: Tensor) -> None:
        self._indices = indices

    def indices(self) -> Any:
        return to_numpy(self._indices)

    def _positions(self, shape: tuple[int, ...], count: int) -> Tensor:
        is_flat_pairs = self._indices.shape == (2 * count,) and count > 0
        return self._indices.reshape(count, 2) if is_flat_pairs else self._indices


class _RowView:
    def __init__(self, inner: Tensor, outer: Tensor) -> None:
        self._inner, self._outer = inner, outer

    def inner(self) -> Any:
        return to_numpy(self._inner)

    def outer(self) -> Any:
        return to_numpy(self._outer)

    def _positions(self, shape: tuple[int, ...], count: int) -> Tensor:
        columns, starts = self._inner.values(), self._outer.values()
        fits = len(shape) == 2 and len(columns) == count and (len(starts) == shape[0] + 1 or not (count or starts))
        if not fits or starts != sorted(starts) or starts[:1] + starts[-1:] not in ([], [0, count]):
            raise InvalidCall(f"the rows and columns given cannot place {count} values in shape {list(shape)}")
        places = [(row, column) for row, span in enumerate(pairwise(starts)) for column in columns[slice(*span)]]
        return Tensor.from_values(INT64, (count, 2), [number for place in places for number in place])


class SparseTensor:
    """A tensor of which only some elements are given. It shares the memory of the arrays that it is made from."""

    def __init__(self, dense_shape: Sequence[int], values: Any, view: _CoordinateView | _RowView) -> None:
        self._shape, self._values, self._view = tuple(map(index, dense_shape)), from_array(values), view
        self._positions = view._positions(self._shape, self._values.size)
        if self._values.rank != 1 or self._positions.shape[:1] != self._values.shape:
            raise InvalidCall(f"indices of shape {list(self._positions.shape)} cannot place the values {self._values}")

    @classmethod
    def sparse_coo_from_numpy(
        cls, dense_shape: Sequence[int], values: Any, coo_indices: Any, ort_device: object
    ) -> SparseTensor:
        """Each value has a position in row-major order, or a row of coordinates."""
        return cls(dense_shape, values, _CoordinateView(from_array(coo_indices)))

    @classmethod
    def sparse_csr_from_numpy(
        cls, dense_shape: Sequence[int], values: Any, inner_indices: Any, outer_indices: Any, ort_device: object
    ) -> SparseTensor:
        """`inner_indices` has each value's column, and `outer_indices` where each row's values start, and then end."""
        return cls(dense_shape, values, _RowView(from_array(inner_indices), from_array(outer_indices)))

    def values(self) -> NDArray[Any]:
        array: NDArray[Any] = to_numpy(self._values)
        return array

    def dense_shape(self) -> list[int]:
        return list(self._shape)

    def data_type(self) -> str:
        return f"sparse_tensor({self._values.dtype})"

    def device_name(self) -> str:
        return "cpu"

    def format(self) -> OrtSparseFormat:
        is_by_rows = isinstance(self._view, _RowView)
        return OrtSparseFormat.ORT_SPARSE_CSRC if is_by_rows else OrtSparseFormat.ORT_SPARSE_COO

    def as_coo_view(self) -> Any:
        """Has `indices()`."""
        return self._view_as(_CoordinateView, "coordinates")

    def as_csrc_view(self) -> Any:
        """Has `inner()` and `outer()`."""
        return self._view_as(_RowView, "compressed rows")

    def _view_as(self, kind: type, name: str) -> object:
        if not isinstance(self._view, kind):
            raise InvalidCall(f"this sparse tensor does not have {name}")
        return self._view

    def _dense(self) -> Tensor:
        try:
            return densify(self._values, self._positions, self._shape, MAX_DENSE_BYTES)
        except InvalidGraph as error:
            raise InvalidCall(str(error)) from None
