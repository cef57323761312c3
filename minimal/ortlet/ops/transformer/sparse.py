"""The block-sparse attention of Phi-3-small, as grouped attention under a mask. It saves no work."""

from __future__ import annotations

from itertools import pairwise

from ortlet._core import Tensor
from ortlet.base.dtype import BOOL, INT32, INT64
from ortlet.errors import InvalidArgument
from ortlet.lowering.attention.heads import bias_unless
from ortlet.lowering.constants import positions
from ortlet.lowering.gathering import pick, take
from ortlet.lowering.operands import read_together
from ortlet.ops.transformer.grouped import group_query_attention
from ortlet.plan.builder import Plan
from ortlet.plan.registry import operator


@operator("com.microsoft.SparseAttention")
def sparse_attention(
    plan: Plan,
    q: Tensor,
    k: Tensor | None,
    v: Tensor | None,
    past_k: Tensor,
    past_v: Tensor,
    row_starts: Tensor,
    columns: Tensor,
    total_length: Tensor,
    lengths: Tensor,
    cos: Tensor | None = None,
    sin: Tensor | None = None,
    *,
    kv_num_heads: int,
    num_heads: int,
    sparse_block_size: int,
    do_rotary: int = 0,
    rotary_interleaved: int = 0,
    scale: float = 0.0,
) -> list[Tensor]:
    """The heads take the layouts in turn. Each says in compressed rows which blocks of keys a block of queries sees."""
    if not all(x.dtype is INT32 for x in (row_starts, columns, total_length, lengths)) or total_length.size != 1:
        raise InvalidArgument("the layouts and lengths must be int32, and the total length one number")
    if q.rank != 3 or min(num_heads, sparse_block_size) < 1 or num_heads > q.shape[2]:
        raise InvalidArgument(f"{q} cannot be {num_heads} heads in blocks of {sparse_block_size} tokens")
    ends, (total,) = read_together(plan, lengths, total_length)
    layouts, length = plan.prepack(_dense_layouts, (row_starts, columns)), q.shape[1]
    if not length <= total <= layouts.shape[1] * sparse_block_size:
        raise InvalidArgument(f"{length} of {total} tokens do not fit layouts of {layouts.shape[1]} blocks")
    starts = plan.constant(INT64, (len(ends), 1), [0 if total == length else end - length for end in ends])
    query_blocks = plan.map("div", plan.map("add", starts, positions(plan, length)), sparse_block_size)
    rows = pick(plan, layouts.move_axis(0, 1), query_blocks.reshape(len(ends), length, 1), (), wraps=False)
    rows = take(plan, rows.move_axis(2, 1), plan.map("mod", positions(plan, num_heads), layouts.shape[0]), 1)
    visible = take(plan, rows, plan.map("div", positions(plan, total), sparse_block_size), 3)
    return group_query_attention(
        *(plan, q, k, v, past_k, past_v, plan.constant(INT64, (len(ends),), [end - 1 for end in ends])),
        *(plan.scalar(INT64, total), cos, sin, None, bias_unless(plan, visible)),
        num_heads=num_heads,
        kv_num_heads=kv_num_heads,
        do_rotary=do_rotary,
        rotary_interleaved=rotary_interleaved,
        scale=scale,
        outputs=(),
    )


def _dense_layouts(plan: Plan, row_starts: Tensor, columns: Tensor) -> Tensor:
    if not (row_starts.rank == columns.rank == 2 and row_starts.size and row_starts.shape[0] == columns.shape[0]):
        raise InvalidArgument(f"{row_starts} and {columns} are not the rows and columns of some layouts")
    count, blocks = row_starts.shape[0], row_starts.shape[1] - 1
    plan.require_memory("its layouts", 8 * count * blocks * blocks)
    starts, named = read_together(plan, row_starts, columns)
    seen = []
    for layout in range(count):
        own = named[layout * columns.shape[1] :][: columns.shape[1]]
        for start, end in pairwise(starts[layout * (blocks + 1) :][: blocks + 1]):
            row = set(own[start:end])
            seen += [block in row for block in range(blocks)]
    return Tensor.from_values(BOOL, (count, blocks, blocks), seen)
