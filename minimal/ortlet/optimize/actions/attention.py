"""Attention over heads of shape [batch, heads, sequence, size], however they were made."""

from __future__ import annotations

from ortlet._core import Tensor
from ortlet.base.dtype import FLOAT, INT64
from ortlet.graph.ir import Node, Value
from ortlet.graph.types import Dimension
from ortlet.optimize.matcher import Matcher, made_by, pattern, read_by
from ortlet.optimize.pattern import (
    Declined,
    decline_unless,
    dtype_of,
    integers,
    number,
    operand,
    require,
    require_link,
    result,
    shape_of,
)
from ortlet.optimize.rewrite import Replacement, microsoft_node, new_constant, standard_node

SWAP_HEADS = (0, 2, 1, 3)  # with the sequence
SWAP_MATRIX = (0, 1, 3, 2)
SWAP_BOTH = (0, 2, 3, 1)
HIDING_SCORE = -1e30  # the greatest that a Where may put in the place of a score


class Fusion:
    """The new nodes so far."""

    def __init__(self, target: Node) -> None:
        self.target = target
        self.nodes: list[Node] = []

    def add(self, op: str, *inputs: Value | list[int], output: Value | None = None, **attributes: object) -> Value:
        values = [x if isinstance(x, Value) else new_constant(Tensor.from_values(INT64, (len(x),), x)) for x in inputs]
        self.nodes.append(standard_node(op, self.target, values, output, **attributes))
        return result(self.nodes[-1])


@pattern("MultiHeadAttentionFusion", "Softmax", saved_as="MultiHeadAttention")
def fuse_attention(matcher: Matcher) -> Replacement:
    softmax, fusion = matcher.target, Fusion(matcher.target)
    require(number(softmax, "axis", -1 if softmax.version >= 13 else 1) in (-1, 3), "its axis is not the last of four")
    scores, mask, mask_shape = _unmasked(matcher, fusion, operand(softmax))
    scores, scale = matcher.unscaled(scores)
    scoring, mixing = made_by(matcher, scores, "MatMul"), read_by(matcher, softmax, "MatMul")
    require_link(softmax, mixing)
    (q, q_scale), (k, k_scale) = matcher.unscaled(operand(scoring)), matcher.unscaled(operand(scoring, 1))
    v, scale = operand(mixing, 1), scale * q_scale * k_scale
    regrouping = read_by(matcher, mixing, "Transpose")
    require(integers(regrouping, "perm") == SWAP_HEADS, f"{regrouping} does not bring the heads together")

    (batch, heads, queries, size), *others = map(_shape_of_heads, (q, k, v, operand(softmax)))
    value_size = others[1][3]
    if not (isinstance(heads, int) and isinstance(size, int) and isinstance(value_size, int)):
        raise Declined
    # onnxruntime broadcasts neither batches nor heads, and takes a scale of 0 for the default.
    decline_unless(all(shape[1] == heads and (shape[0] == 1) == (batch == 1) for shape in others))
    decline_unless(dtype_of(q) is FLOAT and heads * size * value_size and 1e-30 < abs(scale) < 1e30)

    if splitting := _splitting(matcher, q, SWAP_HEADS):
        q = _before(matcher, splitting)
    else:
        q = fusion.add("Reshape", fusion.add("Transpose", q, perm=SWAP_HEADS), [0, 0, heads * size])
    inputs: list[Value | None] = [q, *_keys_and_values(matcher, fusion, k, v)]
    if mask is not None:
        decline_unless(mask_shape and (mask_shape[-1] != 1 or others[1][2] == 1))
        rows = others[2][2]
        decline_unless(queries != 1 or rows == 1 or not isinstance(rows, int))  # or the mask repeats the query
        inputs += [None, None, _for_each_query(fusion, mask, mask_shape, q, queries)]

    joining = matcher.after(result(regrouping), "Reshape")
    if joining and _regroups_last_axis(joining, result(joining), result(regrouping)):
        y = result(matcher.take(joining))
    else:
        y = Value(f"{softmax.name or 'attention'}/heads")
        fusion.add("Reshape", y, [0, 0, heads, value_size], output=result(regrouping))
    attributes = {"num_heads": heads, "scale": scale, "unidirectional": 0}
    if matcher.before(operand(softmax), "Where"):  # adding its mask would not hide a NaN, or a score of 1e38
        attributes["bias_is_mask"] = 1
    return Replacement(microsoft_node("MultiHeadAttention", softmax, inputs, [y], attributes), *fusion.nodes)


def _shape_of_heads(value: Value) -> tuple[Dimension, ...]:
    shape = shape_of(value) or ()
    decline_unless(len(shape) == 4)
    return shape


def _unmasked(matcher: Matcher, fusion: Fusion, masked: Value) -> tuple[Value, Value | None, tuple[Dimension, ...]]:
    """The scores, the mask and its shape. That of a Where is 0 for the scores that it keeps."""
    node = matcher.before(masked, "Add", "Where")
    if node is None:
        return masked, None, ()
    first, second = (operand(matcher.take(node), position + (node.op == "Where")) for position in (0, 1))
    scores, other = (first, second) if _is_product(matcher, first) else (second, first)
    if node.op == "Add":
        return scores, other, shape_of(other) or ()
    filler = other.constant
    decline_unless(filler and filler.dtype is FLOAT and filler.size == 1 and filler.values()[0] <= HIDING_SCORE)
    zero = new_constant(Tensor.from_values(FLOAT, (), [0]))
    mask = fusion.add("Where", operand(node), *[zero if value is scores else other for value in (first, second)])
    return scores, mask, shape_of(operand(node)) or ()


def _is_product(matcher: Matcher, value: Value) -> bool:
    scaling = matcher.before(value, "Mul", "Div")
    return any(matcher.before(source, "MatMul") for source in (scaling.inputs if scaling else [value]))


def _for_each_query(fusion: Fusion, mask: Value, shape: tuple[Dimension, ...], q: Value, queries: Dimension) -> Value:
    """onnxruntime needs four axes, and a row for each query. Here that is only a view."""
    if not isinstance(queries, int):
        length = fusion.add("Gather", fusion.add("Shape", q), [1], axis=0)
        return fusion.add("Expand", mask, fusion.add("Concat", [1, 1], length, [1], axis=0))
    return mask if len(shape) == 4 and shape[2] == queries else fusion.add("Expand", mask, [1, 1, queries, 1])


def _keys_and_values(matcher: Matcher, fusion: Fusion, k: Value, v: Value) -> tuple[Value, Value]:
    """Both as they were before they were split into heads, or else both as heads."""
    k_splitting, v_splitting = _splitting(matcher, k, SWAP_BOTH), _splitting(matcher, v, SWAP_HEADS)
    if k_splitting and v_splitting:
        return _before(matcher, k_splitting), _before(matcher, v_splitting)
    decline_unless(_shape_of_heads(k)[2] == _shape_of_heads(v)[3])  # onnxruntime takes heads of one size only
    transpose = matcher.before(k, "Transpose")
    if transpose and integers(transpose, "perm") == SWAP_MATRIX:
        return operand(matcher.take(transpose)), v
    return fusion.add("Transpose", k, perm=SWAP_MATRIX), v


def _splitting(matcher: Matcher, heads: Value, order: tuple[int, ...]) -> tuple[Node, Node] | None:
    """The Reshape and the Transpose that make heads of [batch, sequence, heads * size]."""
    transpose = matcher.before(heads, "Transpose")
    reshape = transpose and matcher.before(transpose.input(0), "Reshape")
    if transpose is None or reshape is None or integers(transpose, "perm") != order:
        return None
    return (reshape, transpose) if _regroups_last_axis(reshape, operand(reshape), result(reshape)) else None


def _before(matcher: Matcher, nodes: tuple[Node, Node]) -> Value:
    matcher.take(nodes[1])
    return operand(matcher.take(nodes[0]))


def _regroups_last_axis(reshape: Node, joined: Value, split: Value) -> bool:
    """Whether its two sides are sure to be [batch, sequence, heads * size] and [batch, sequence, heads, size]."""
    match shape_of(joined), shape_of(split):
        case (batch, length, int(width)), (split_batch, split_length, int(heads), int(size)) if width == heads * size:
            target = () if number(reshape, "allowzero", 0) else integers(reshape, "shape", 1) or ()
            pairs = (batch, split_batch), (length, split_length)
            return 0 in target[:2] or any(isinstance(before, int) and before == after for before, after in pairs)
    return False
