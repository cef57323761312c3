"""Operators between DequantizeLinear and QuantizeLinear nodes, and products with quantized weights."""

from collections.abc import Iterator

from ortlet.graph.ir import Node, Selection
from ortlet.optimize.actions.nbits import BIAS_OPTIMIZER
from ortlet.optimize.actions.qdq_drop import MOVING, PICKING
from ortlet.optimize.quantization import OPTIMIZER
from ortlet_full.selectors.registry import follower, producer, selector, sole_reader


@selector(OPTIMIZER, "1DQ", "AveragePool", "GlobalAveragePool", "Sigmoid")
@selector(OPTIMIZER, "1DQ_CPU", "LeakyRelu")
@selector(OPTIMIZER, "1DQ_CPU_Softmax", "Softmax")
@selector(OPTIMIZER, "2DQ", "Add", "Mul")
@selector(OPTIMIZER, "*DQ", "Concat")
def every_input_and_the_output(target: Node) -> Iterator[Selection]:
    yield _up_to_q(target, tuple(map(producer, target.inputs)))


@selector(OPTIMIZER, "Where", "Where")
def both_choices_and_the_output(target: Node) -> Iterator[Selection]:
    yield _up_to_q(target, tuple(map(producer, target.inputs[1:])))


@selector(OPTIMIZER, "Conv", "Conv")
@selector(OPTIMIZER, "Gemm", "Gemm")
@selector(OPTIMIZER, "MatMul", "MatMul")
def product(target: Node) -> Iterator[Selection]:
    inputs = tuple(producer(target.input(position)) for position in range(2 if target.op == "MatMul" else 3))
    yield _up_to_q(target, inputs)
    yield Selection(target, inputs)  # with a float result


@selector(OPTIMIZER, "DQMatMulToMatMulNBits", "MatMul", "Gemm")
def weights_alone(target: Node) -> Iterator[Selection]:
    yield Selection(target, (producer(target.input(1)),))


@selector(OPTIMIZER, "drop", *MOVING)
@selector(OPTIMIZER, "drop_no_int16_support", "Resize")
@selector(OPTIMIZER, "drop_no_int16_support_and_positive_scale", *PICKING)
@selector(OPTIMIZER, "dropSplitQDQ", "Split")
def first_input_and_every_output(target: Node) -> Iterator[Selection]:
    yield Selection(target, (producer(target.input(0)),), tuple(map(sole_reader, target.outputs)))


@selector(OPTIMIZER, "dropDQ", "ArgMax")
def first_input(target: Node) -> Iterator[Selection]:
    yield Selection(target, (producer(target.input(0)),))


@selector(BIAS_OPTIMIZER, "FuseBias", "MatMulNBits")
def product_and_bias(target: Node) -> Iterator[Selection]:
    yield Selection(target, outputs=(follower(target),))


def _up_to_q(target: Node, inputs: tuple[Node | None, ...]) -> Selection:
    after = follower(target)
    if after is not None and after.is_op("Relu", "Clip"):
        return Selection(target, inputs, (follower(after),), redundant=after)
    return Selection(target, inputs, (after,))
