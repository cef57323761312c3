"""Trading an image's resolution for channels, and back."""

from __future__ import annotations

from ortlet._core import CopyStep, Tensor
from ortlet.errors import InvalidArgument
from ortlet.plan.builder import Plan
from ortlet.plan.registry import operator


@operator("SpaceToDepth")
def space_to_depth(plan: Plan, x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    if x.rank != 4 or blocksize < 1 or x.shape[2] % blocksize or x.shape[3] % blocksize:
        raise InvalidArgument(f"shape {list(x.shape)} is not of images that blocks of {blocksize} divide")
    n, c, h, w = x.shape
    y = plan.empty(x.dtype, (n, c * blocksize**2, h // blocksize, w // blocksize), x.order)
    blocks = _as_blocks(y, blocksize, mode)
    plan.add(CopyStep(x.reshape(*blocks.shape), blocks))
    return y


@operator("DepthToSpace")
def depth_to_space(plan: Plan, x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    if x.rank != 4 or blocksize < 1 or x.shape[1] % blocksize**2:
        raise InvalidArgument(f"shape {list(x.shape)} is not of images whose channels fill blocks of {blocksize}")
    n, c, h, w = x.shape
    y = plan.empty(x.dtype, (n, c // blocksize**2, h * blocksize, w * blocksize), x.order)
    blocks = _as_blocks(x, blocksize, mode)
    plan.add(CopyStep(blocks, y.reshape(*blocks.shape)))
    return y


def _as_blocks(deep: Tensor, side: int, mode: str) -> Tensor:
    """A view as [image, channel, block row, row in the block, block column, column in the block]."""
    n, c, h, w = deep.shape
    if mode == "DCR":
        return deep.reshape(n, side, side, c // side**2, h, w).permute(0, 3, 4, 1, 5, 2)
    if mode == "CRD":
        return deep.reshape(n, c // side**2, side, side, h, w).permute(0, 1, 4, 2, 5, 3)
    raise InvalidArgument(f"the mode must be DCR or CRD, not {mode!r}")
