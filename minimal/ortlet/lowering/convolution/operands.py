"""Whether the operands of a convolution fit each other."""

from __future__ import annotations

from collections.abc import Sequence

from ortlet._core import Tensor
from ortlet.errors import InvalidArgument, Unsupported


def check_weights(x: Tensor, w: Tensor, groups: int, kernel_shape: Sequence[int], transposed: bool = False) -> None:
    fits = x.rank >= 3 and w.rank == x.rank and groups >= 1 and w.shape[0] % groups == 0
    if not fits or x.shape[1] != (w.shape[0] if transposed else w.shape[1] * groups):
        raise InvalidArgument(
            f"weights {list(w.shape)} in {groups} groups do not fit an input of shape {list(x.shape)}"
        )
    if kernel_shape and tuple(kernel_shape) != w.shape[2:]:
        raise InvalidArgument(f"kernel_shape {list(kernel_shape)} is not that of the weights {list(w.shape)}")


def check_floats(x: Tensor, bias: Tensor | None, outputs: int) -> None:
    if x.dtype.kind != "f":
        raise Unsupported(f"there is no convolution of {x.dtype}")
    if bias is not None and bias.shape != (outputs,):
        raise InvalidArgument(f"a bias of shape {list(bias.shape)} does not fit {outputs} output channels")
