"""Matrix products, with broadcasting and in every type."""

from __future__ import annotations

from ortlet._core import GemmStep, GenericGemmStep, Tensor, broadcast_shapes
from ortlet.base.dtype import DOUBLE, FLOAT, INT32
from ortlet.errors import InvalidArgument, Unsupported
from ortlet.lowering.activations import activate
from ortlet.lowering.axes import move_axis
from ortlet.lowering.products.one_row import LEAST_DEPTH, multiply_one_row
from ortlet.lowering.products.packing import as_panels
from ortlet.plan.builder import Plan, wider

FEWEST_WORDS = 1 << 14  # a matrix with so many columns gives scores for a vocabulary
MOST_ROWS_UNPACKED = 8  # so few gain less from wide panels than it costs to pack them


def matmul(plan: Plan, a: Tensor, b: Tensor) -> Tensor:
    return plan.cast(wide_product(plan, a, b), a.dtype)


def wide_product(plan: Plan, a: Tensor, b: Tensor) -> Tensor:
    """In the type that it is computed in, which may be wider."""
    # Weights come narrow where the model widens them just before: see `runtime.constants`.
    is_typed = a.dtype is b.dtype or (a.dtype is FLOAT and b.dtype.kind == "f" and b.itemsize == 2)
    if a.rank == 0 or b.rank == 0 or a.shape[-1] != b.shape[max(b.rank - 2, 0)] or not is_typed:
        raise InvalidArgument(f"{a} cannot be multiplied by {b}")
    if b.rank == 1:
        return wide_product(plan, a, b.reshape(b.size, 1)).select(-1, 0)
    if a.rank == 1:
        return wide_product(plan, a.reshape(1, a.size), b).select(-2, 0)
    if a.dtype.kind == "f" and a.dtype.bits <= 32 and a.size and b.size:
        return _float_product(plan, plan.cast(a, FLOAT), b)
    return _generic_product(plan, a, b)


def _float_product(plan: Plan, a: Tensor, b: Tensor) -> Tensor:
    columns = b.shape[-1]
    if b.rank == 2 and columns >= FEWEST_WORDS and a.size > b.shape[0] and _is_table(b):
        rows = plan.reshape(a, (a.size // b.shape[0], b.shape[0]))
        c = _float_product(plan, b.permute(1, 0), rows.permute(1, 0))
        return c.permute(1, 0).reshape(*a.shape[:-1], columns)
    if b.rank == 2:  # all the rows of all the batches meet the same weights
        c = plan.empty(FLOAT, (*a.shape[:-1], columns))
        if c.size > columns or not multiply_one_row(plan, a, b.permute(1, 0), c):
            plan.add(GemmStep(*_operands(plan, a, b), c.reshape(c.size // columns, columns)))
        return c
    a, panels = _operands(plan, a, b)
    batch = broadcast_shapes(a.shape[:-2], b.shape[:-2])
    c = plan.empty(FLOAT, (*batch, a.shape[-2], columns))
    plan.add(GemmStep(a.broadcast_to(batch + a.shape[-2:]), panels.broadcast_to(batch + panels.shape[-3:]), c))
    return c


def _is_table(b: Tensor) -> bool:
    """A row for each word, which an embedding and a single token read as it lies. So several tokens are packed instead
    of it, and it is in memory once."""
    return b.is_concrete and b.dtype is FLOAT and b.shape[0] >= LEAST_DEPTH and b.permute(1, 0).is_contiguous


def _operands(plan: Plan, a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    panels = as_panels(plan, b, 1, not b.is_concrete and a.size <= MOST_ROWS_UNPACKED * (b.size // b.shape[-1]))
    scattered = a.strides[-1] != 1 and panels.shape[-3] > 1  # every panel reads all of it
    return plan.copy(a) if scattered else a, panels


def _generic_product(plan: Plan, a: Tensor, b: Tensor) -> Tensor:
    if a.dtype.kind not in "fiu":
        raise Unsupported(f"there is no product of {a.dtype} matrices")
    dtype = DOUBLE if a.dtype.kind == "f" else INT32 if a.dtype is INT32 else wider(a.dtype) or a.dtype
    batch = broadcast_shapes(a.shape[:-2], b.shape[:-2])
    a, b = (plan.contiguous(plan.cast(x, dtype)).broadcast_to(batch + x.shape[-2:]) for x in (a, b))
    c = plan.empty(dtype, (*a.shape[:-1], b.shape[-1]))
    plan.add(GenericGemmStep(a, b, c))
    return c


def times(plan: Plan, x: Tensor, factor: float) -> Tensor:
    """Integers become doubles, so that a sum of two scaled terms is truncated only once."""
    return x if factor == 1 else plan.map("mul", x if x.dtype.kind == "f" else plan.cast(x, DOUBLE), factor)


def gemm(
    plan: Plan,
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    activation: str = "",
    activation_alpha: float | None = None,
    activation_beta: float | None = None,
    activation_gamma: float | None = None,
    version: int = 13,
) -> Tensor:
    if b.rank != 2 or (a.rank != 2 and version < 29):
        raise InvalidArgument(f"{a} and {b} are not both matrices")
    y = times(plan, wide_product(plan, transposed(a, 0, transA), transposed(b, 0, transB)), alpha)
    if c is not None and beta != 0:
        addend = times(plan, plan.cast(c, y.dtype), beta)
        y = plan.map("add", plan.cast(y, addend.dtype), addend.broadcast_to(y.shape))
    parameters = [p for p in (activation_alpha, activation_beta, activation_gamma) if p is not None]
    return plan.cast(activate(plan, y, activation, parameters), a.dtype)


def transposed(x: Tensor, batch: int, matrix: int) -> Tensor:
    if batch:
        x = move_axis(x, 0, -2)
    return move_axis(x, -1, -2) if matrix and x.rank > 1 else x
