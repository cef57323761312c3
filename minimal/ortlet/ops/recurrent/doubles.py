"""Recurrent layers in double, which the native loop does not have. The plan gets steps for each time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ortlet._core import Tensor
from ortlet.base.dtype import DOUBLE, INT64
from ortlet.errors import InvalidArgument
from ortlet.lowering.activations import softsign, thresholded_relu
from ortlet.lowering.joins import concat
from ortlet.lowering.products.matrices import gemm
from ortlet.ops.recurrent.activations import Activation
from ortlet.plan.builder import Plan


class Cell(NamedTuple):
    """One direction of a layer. Its tensors are as in ONNX, without the axis of directions."""

    plan: Plan
    kind: str
    activations: Sequence[Activation]
    w: Tensor
    r: Tensor
    bias: Tensor | None
    peepholes: Tensor | None

    def unroll(self, x: Tensor, first: Sequence[Tensor | None], lengths: Tensor | None, reverse: bool) -> list[Tensor]:
        """For x of [time, batch, features]: the output at each time, and the last states."""
        plan, (times, batch, _) = self.plan, x.shape
        blank = plan.scalar(DOUBLE, 0).broadcast_to((batch, self.r.shape[1]))
        counts = [times] * batch if lengths is None else plan.read(lengths)
        for count in counts:
            if not 0 <= count <= times:
                raise InvalidArgument(f"a sequence length of {count} is not between 0 and {times}")
        ends = plan.constant(INT64, (batch, 1), counts)
        # As in onnxruntime, an empty sequence ends with zeros.
        states = [plan.map("where", plan.map("less", 0, ends), state or blank, 0) for state in first]
        outputs = [blank] * times
        for time in range(times)[:: -1 if reverse else 1]:
            live, following = plan.map("less", time, ends), self._advance(x.select(0, time), *states)
            states = [plan.map("where", live, new, old) for new, old in zip(following, states)]
            outputs[time] = plan.map("where", live, states[0], 0)
        y = concat(plan, *outputs, axis=0) if outputs else blank.slice(0, 0, 0)
        return [plan.reshape(y, (times, *blank.shape)), *states]

    def _advance(self, x: Tensor, h: Tensor, c: Tensor | None = None) -> list[Tensor]:
        plan = self.plan
        if self.kind == "RNN":
            return [self._activate(0, self._sum(0, x, h))]
        if c is None:
            keep, reset = (self._activate(0, self._sum(gate, x, h)) for gate in (0, 1))
            if self.kind == "GRU":
                total = self._sum(2, x, plan.map("mul", reset, h))
            else:
                total = plan.map("add", self._product(0, 2, x), plan.map("mul", reset, self._product(1, 2, h)))
            candidate = self._activate(1, total)
            return [plan.map("add", candidate, plan.map("mul", keep, plan.map("sub", h, candidate)))]
        take = self._peeping_gate(0, x, h, c)
        keep = self._peeping_gate(2, x, h, c) if self.kind == "LSTM" else plan.map("sub", 1, take)
        c = plan.map("add", plan.map("mul", keep, c), plan.map("mul", take, self._activate(1, self._sum(3, x, h))))
        return [plan.map("mul", self._peeping_gate(1, x, h, c), self._activate(2, c)), c]

    def _product(self, side: int, gate: int, rows: Tensor) -> Tensor:
        """With its bias. Side 0 is the input's, and side 1 the state's."""
        height, hidden = self.r.shape
        weights = self.plan.prepack(_transposed, ((self.w, self.r)[side].slice(0, gate * hidden, hidden),))
        bias = self.bias and self.bias.slice(0, side * height + gate * hidden, hidden)
        return gemm(self.plan, rows, weights, bias)

    def _sum(self, gate: int, x: Tensor, h: Tensor) -> Tensor:
        return self.plan.map("add", self._product(0, gate, x), self._product(1, gate, h))

    def _peeping_gate(self, gate: int, x: Tensor, h: Tensor, c: Tensor) -> Tensor:
        total, hidden = self._sum(gate, x, h), c.shape[1]
        if self.peepholes is not None:
            total = self.plan.map("add", total, self.plan.map("mul", self.peepholes.slice(0, gate * hidden, hidden), c))
        return self._activate(0, total)

    def _activate(self, which: int, x: Tensor) -> Tensor:
        for function, p, q in self.activations[which]:
            if function == "softsign":  # these two have kernels for float32 only
                x = softsign(self.plan, x)
            elif function == "thresholded_relu":
                x = thresholded_relu(self.plan, x, alpha=p)
            else:
                x = self.plan.map(function, x, p=p, q=q)
        return x


def _transposed(plan: Plan, weights: Tensor) -> Tensor:
    return plan.contiguous(weights.permute(1, 0))


def unroll_layer(
    plan: Plan,
    kind: str,
    activations: Sequence[Sequence[Activation]],
    reverses: Sequence[bool],
    layout: int,
    x: Tensor,
    weights: Sequence[Tensor | None],
    first: Sequence[Tensor | None],
    lengths: Tensor | None,
) -> list[Tensor]:
    """The operator's outputs. The weights are W, R, B and P."""
    x, results = x.permute(1, 0, 2) if layout else x, []
    for i, reverse in enumerate(reverses):
        w, r, bias, peepholes = (each and each.select(0, i) for each in weights)
        assert w is not None and r is not None
        cell = Cell(plan, kind, activations[i], w, r, bias, peepholes)
        outputs = cell.unroll(x, [state and state.select(1 if layout else 0, i) for state in first], lengths, reverse)
        results.append([y.reshape(1, *y.shape) for y in outputs])
    y, *last = (concat(plan, *directions, axis=0) for directions in zip(*results))
    if layout:
        return [y.permute(2, 1, 0, 3), *[state.permute(1, 0, 2) for state in last]]
    return [y.permute(1, 0, 2, 3), *last]
