"""Where a graph, taken at its word, does not compute what it stands for. These rewrites apply at every load.

They use only operators that the graph has already, so a reduced build that runs it runs their results too.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator

from ortlet.graph.ir import MICROSOFT, Graph, Node, Value
from ortlet.interop.arrays import elements
from ortlet.optimize.matcher import PATTERNS, Match, Matcher, pattern
from ortlet.optimize.pattern import Mismatch, operand, require, result
from ortlet.optimize.rewrite import Replacement, rewired

OPTIMIZER = "Corrections"
PI_TOLERANCE = 1e-3  # it may have been rounded to float16
# What exporters put between a transform and its two parts: layout, conversions, and a scale or an epsilon.
ON_THE_WAY = (
    *("Transpose", "Gather", "Slice", "Split", "Squeeze", "Unsqueeze", "Reshape", "Flatten", "Concat", "Identity"),
    *("Cast", "Neg", "Mul", "Div", "Add", "Sub"),
)
LONGEST_WAY = 64


def corrections(graph: Graph) -> Iterator[Match]:
    """Each is to be committed before the next is sought."""
    for scope in list(graph.walk()):
        for node in [node for node in scope.nodes if node.op in ("Where", "MultiHeadAttention")]:
            for correction in PATTERNS[__name__]:
                if node.graph is scope and (match := correction.find(Matcher(node))):
                    yield match


@pattern(OPTIMIZER, "Where")
def take_true_phase(matcher: Matcher) -> Replacement:
    """PyTorch exports atan2(y, x) as `a = atan(y / x); (a + pi if y > 0 else a - pi) if x < 0 else a`.

    That is -pi for a negative real number, and NaN for 0, where networks were trained on +pi and on 0. A spectrum is
    full of both: its first and last bins are real, and silence is 0.
    """
    last = matcher.target
    turn, atan = _made_by(matcher, operand(last, 1), "Where"), _made_by(matcher, operand(last, 2), "Atan")
    ratio = _made_by(matcher, operand(atan), "Div")
    y, x = operand(ratio), operand(ratio, 1)
    left, above = (_made_by(matcher, operand(where), "Less", "Greater") for where in (last, turn))
    (negative, zero), (other_zero, positive) = _lesser_and_greater(left), _lesser_and_greater(above)
    require(negative is x and positive is y and _number(zero) == _number(other_zero) == 0, "it is no test of signs")
    up, down = _made_by(matcher, operand(turn, 1), "Add"), _made_by(matcher, operand(turn, 2), "Add", "Sub")
    pi = _half_turn(up, result(atan), 1)
    _half_turn(down, result(atan), -1)
    require(_is_of_spectrum(x) and _is_of_spectrum(y), "it does not read a spectrum")

    nodes: list[Node] = []

    def like(node: Node, *inputs: Value) -> Value:
        original = result(node)
        nodes.append(rewired(node, inputs, [Value(f"{original.name}/phase", original.type)]))
        return result(nodes[-1])

    below = like(left, y, zero) if left.op == "Less" else like(left, zero, y)
    # Any divisor but 0 will do where both parts are 0. Elsewhere this adds 0, which turns -0 into +0.
    offset = like(turn, below, zero, like(turn, result(above), zero, like(turn, result(left), zero, pi)))
    angle = like(atan, like(ratio, y, like(up, x, offset)))
    lower = like(down, *(angle if value is result(atan) else value for value in filter(None, down.inputs)))
    turned = like(turn, below, lower, like(up, angle, pi))
    nodes.append(rewired(last, [result(left), turned, angle], last.outputs))
    return Replacement(*nodes, shared=[left, above, ratio, atan, up, down, turn])


@pattern(OPTIMIZER, f"{MICROSOFT}.MultiHeadAttention")
def restore_mask(matcher: Matcher) -> Replacement:
    """The first release fused a masking Where as a bias to be added. The names that it gave tell where it did."""
    attention = matcher.target
    bias = operand(attention, 5)
    if expand := matcher.before(bias, "Expand", readers=None):
        bias = operand(expand)
    where = matcher.before(bias, "Where", readers=None)
    names = " ".join(value.name for value in (bias, *where.inputs[1:]) if value) if where else ""
    require(re.fullmatch(r".*/Where(_\d+)? (.* )?Where/input[12](_\d+)?( .*)?", names), "its bias is the model's own")
    return Replacement(rewired(attention, attention.inputs, attention.outputs, bias_is_mask=1))


def _made_by(matcher: Matcher, value: Value, *ops: str) -> Node:
    return matcher.take(matcher.before(value, *ops, readers=None))


def _lesser_and_greater(comparison: Node) -> tuple[Value, Value]:
    first, second = operand(comparison), operand(comparison, 1)
    return (first, second) if comparison.op == "Less" else (second, first)


def _half_turn(node: Node, angle: Value, sign: int) -> Value:
    """The constant by which a node turns an angle, half a turn one way or the other."""
    position = int(node.op == "Add" and operand(node) is not angle)
    constant = operand(node, 1 - position)
    turned = _number(constant) * (1 if node.op == "Add" else -1)
    require(operand(node, position) is angle and abs(turned - sign * math.pi) < PI_TOLERANCE, "it does not turn by pi")
    return constant


def _number(value: Value) -> float:
    """The one element of a constant, before any Casts, which a graph that was not optimized still has."""
    for _ in range(LONGEST_WAY):
        if value.producer is not None and value.producer.is_op("Cast"):
            value = operand(value.producer)
    tensor = value.constant
    if tensor is None or tensor.size != 1 or tensor.dtype.kind not in "fi" or tensor.dtype.bits < 16:
        raise Mismatch(f"{value.name!r} is not a constant number")
    return float(elements(tensor)[0])


def _is_of_spectrum(value: Value) -> bool:
    way = [value.producer]
    for node in way:
        if node is not None and node.is_op("STFT", "DFT"):
            return True
        if node is not None and node.is_op(*ON_THE_WAY) and len(way) < LONGEST_WAY:
            way += [source.producer for source in node.inputs if source is not None and source.producer not in way]
    return False
