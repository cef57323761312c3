"""Rotary position embedding: pairs of a head's elements are turned by angles that depend on the token's position."""

from __future__ import annotations

from ortlet._core import Tensor
from ortlet.base.dtype import FLOAT, INT64
from ortlet.errors import InvalidArgument, Unsupported
from ortlet.lowering.attention.heads import join_heads, split_heads
from ortlet.lowering.constants import positions
from ortlet.lowering.gathering import pick
from ortlet.lowering.joins import concat
from ortlet.lowering.precision import real
from ortlet.plan.builder import Plan
from ortlet.plan.registry import operator


@operator("com.microsoft.RotaryEmbedding")
def rotary_embedding(
    plan: Plan,
    x: Tensor,
    places: Tensor,
    cos: Tensor,
    sin: Tensor,
    *,
    interleaved: int = 0,
    is_packed_batching: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    scale: float = 1.0,
) -> Tensor:
    if is_packed_batching or scale != 1:
        raise Unsupported("ortlet has neither is_packed_batching nor a scale for this operator")
    check_tables(cos, sin)
    if x.rank not in (3, 4) or (rotary_embedding_dim and not num_heads):
        raise InvalidArgument("the input must have 3 or 4 dimensions, and rotary_embedding_dim needs num_heads")
    heads = x if x.rank == 4 else split_heads(x, num_heads or x.shape[2] // (2 * cos.shape[1]))
    batch, _, length, size = heads.shape
    if (rotary_embedding_dim or size) != 2 * cos.shape[1]:
        raise InvalidArgument(f"{cos.shape[1]} angles do not turn {rotary_embedding_dim or size} elements of a head")
    if places.size == 1 and places.rank < 2:
        places = counted_from(plan, places, length)
    elif places.shape != (batch, length):
        raise InvalidArgument(f"{places} is neither a first position nor one for each of {batch} x {length} tokens")
    (y,) = rotate(plan, [heads], *look_up(plan, cos, sin, places), interleaved)
    return y if x.rank == 4 else join_heads(plan, y)


def check_tables(cos: Tensor, sin: Tensor) -> None:
    if cos.rank != 2 or cos.shape != sin.shape or not cos.shape[1]:
        raise InvalidArgument(f"the cosines {cos} and sines {sin} must be matrices of one shape, with columns")


def counted_from(plan: Plan, first: Tensor, length: int) -> Tensor:
    return plan.map("add", positions(plan, length), plan.cast(first, INT64).reshape(1, 1))


def look_up(plan: Plan, cos: Tensor, sin: Tensor, places: Tensor) -> tuple[Tensor, Tensor]:
    places = places.reshape(*places.shape, 1)
    return pick(plan, cos, places, (), wraps=False), pick(plan, sin, places, (), wraps=False)


def rotate(plan: Plan, tensors: list[Tensor], cos: Tensor, sin: Tensor, interleaved: int) -> list[Tensor]:
    """Turns the start of each head. The cosines and sines have the shape [batch or 1, sequence, pairs]."""
    rows, length, pairs = cos.shape
    axis, split, angles, sides = (
        (4, (pairs, 2), (pairs, 1), (2,)) if interleaved else (3, (2, pairs), (1, pairs), (2, 1))
    )
    cos = real(plan, cos).reshape(rows, 1, length, *angles)
    signs = plan.cast(Tensor.from_values(FLOAT, sides, (-1, 1)), cos.dtype)
    sin = plan.map("mul", real(plan, sin).reshape(rows, 1, length, *angles), signs)
    results = []
    for x in tensors:
        rest = x.shape[3] - 2 * pairs
        if rest < 0:
            raise InvalidArgument(f"{pairs} angles are too many for heads of size {x.shape[3]}")
        start = x.slice(3, 0, 2 * pairs)
        paired = real(plan, start).reshape(*x.shape[:3], *split)
        y = plan.map("add", plan.map("mul", paired, cos), plan.map("mul", paired.slice(axis, 1, 2, -1), sin))
        y = plan.reshape(plan.cast(y, x.dtype), start.shape)
        results.append(concat(plan, y, x.slice(3, 2 * pairs, rest), axis=3) if rest else y)
    return results
