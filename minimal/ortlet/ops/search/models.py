"""How a search feeds its subgraphs. There are conventions for models like GPT-2, like T5 and like Whisper."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Sequence
from itertools import accumulate, chain, takewhile
from typing import TypeAlias, TypeVar

from ortlet._core import Tensor
from ortlet.base.dtype import INT32, INT64
from ortlet.errors import InvalidArgument, InvalidGraph, Unsupported
from ortlet.graph.ir import Graph, Value
from ortlet.graph.types import TensorType
from ortlet.lowering.gathering import pick
from ortlet.plan.builder import Plan

GPT, T5, WHISPER = range(3)  # the values of `model_type`

Result = TypeVar("Result")
Running: TypeAlias = Generator[tuple[Graph, Sequence[Tensor]], Sequence[Tensor], Result]  # see runtime.coroutines
Rows: TypeAlias = list[list[int]]


class Subgraphs:
    """A node's subgraphs, checked against the convention that it names."""

    def __init__(self, model_type: int, decoder: Graph, encoder: Graph | None, init_decoder: Graph | None) -> None:
        if model_type not in (GPT, T5, WHISPER):
            raise Unsupported(f"there is no model_type {model_type}")
        if (encoder is None) != (model_type == GPT) or (init_decoder and encoder):
            raise InvalidGraph("model_type 0 has no encoder; the others need one, and have no init_decoder")
        self.model_type, self.decoder, self.first = model_type, decoder, encoder or init_decoder or decoder
        if any(value.name == "past_sequence_length" for value in (*decoder.inputs, *self.first.inputs)):
            raise Unsupported("ortlet does not have past_present_share_buffer: export the model without it")
        self.layers = len(decoder.outputs) - 1  # how many values of the cache grow
        if model_type == GPT:
            fits = all(len(g.inputs) == len(g.outputs) + 2 == self.layers + 3 for g in (decoder, self.first))
        else:
            # T5's newer exports have an encoder that makes the cross-attention's cache and nothing else.
            self.encoder_decodes = len(self.first.inputs) == (3 if model_type == T5 else 2)
            made = 2 * self.layers + 2 if self.encoder_decodes else self.layers
            self.leading = len(decoder.inputs) - 2 * self.layers  # the inputs before the cache
            fits = self.leading > 0 and len(self.first.inputs) in (2, 3) and len(self.first.outputs) == made
        if not fits or self.layers < 1:
            raise InvalidGraph(f"the subgraphs' inputs and outputs do not fit model_type {model_type}")


class DecoderOnly:
    """The cache's values are [2, batch, heads, tokens, size], and a prompt may be padded."""

    def __init__(self, plan: Plan, graphs: Subgraphs, ids: Tensor, mask: Tensor | None, pad: int) -> None:
        self._plan, self._graphs, self.prompts = plan, graphs, rows_of(ids, "input_ids")
        real = [[int(token != pad) for token in row] for row in self.prompts]
        self._masks = real if mask is None else _mask_rows(mask, ids)
        self._positions = [[(seen - 1) * flag for flag, seen in zip(row, accumulate(row))] for row in real]
        self._lengths = [*map(sum, real)]

    def start(self) -> Running[Tensor]:
        """The logits after each prompt."""
        first = self._graphs.first
        empty = [_empty_cache(value, 5, len(self.prompts)) for value in first.inputs[3:]]
        logits, *self._cache = yield first, [*map(matrix, (self.prompts, self._positions, self._masks)), *empty]
        return logits

    def advance(self, sequences: Rows, parents: list[int]) -> Running[Tensor]:
        """The logits after each sequence, which is one token longer than its parent of the last run."""
        positions = [[self._lengths[parent]] for parent in parents]
        self._lengths = [position + 1 for (position,) in positions]
        self._masks = [[*self._masks[parent], 1] for parent in parents]
        cache = [_reorder(self._plan, x, parents, 1) for x in self._cache]
        feeds = map(matrix, ([row[-1:] for row in sequences], positions, self._masks))
        logits, *self._cache = yield self._graphs.decoder, [*feeds, *cache]
        return logits


class EncoderDecoder:
    """The cache's values are [batch, heads, tokens, size]: first those that grow, then the cross-attention's."""

    def __init__(self, plan: Plan, graphs: Subgraphs, x: Tensor, mask: Tensor | None, pad: int, prompts: Rows) -> None:
        self._plan, self._graphs, self.prompts = plan, graphs, prompts
        self._known = {"encoder_input_ids": x}
        if graphs.model_type == T5:
            masks = [_unpadded(row, pad) for row in rows_of(x, "input_ids")] if mask is None else _mask_rows(mask, x)
            self._known["encoder_attention_mask"] = matrix(masks)
        elif mask is not None:
            raise Unsupported("a model like Whisper takes no attention_mask")
        self._sources = list(range(len(prompts)))  # for each sequence, its place in the batch

    def start(self) -> Running[Tensor]:
        graphs, layers = self._graphs, self._graphs.layers
        if graphs.encoder_decodes:
            logits, states, *cache = yield graphs.first, [*self._known.values(), matrix(self.prompts)]
            self._known["encoder_hidden_states"] = states
        else:
            growing = graphs.decoder.inputs[graphs.leading : graphs.leading + layers]
            cache = [_empty_cache(value, 4, len(self.prompts)) for value in growing]
            cache += yield graphs.first, [*self._known.values()]
        names = [value.name for value in graphs.decoder.inputs[1 : graphs.leading]]
        if unknown := [name for name in names if name not in self._known]:
            raise Unsupported(f"the search has nothing to give the decoder's input {unknown[0]!r}")
        self._context, self._cache, self._cross = [self._known[name] for name in names], cache[:layers], cache[layers:]
        return logits if graphs.encoder_decodes else (yield from self._decode(self.prompts))

    def advance(self, sequences: Rows, parents: list[int]) -> Running[Tensor]:
        plan, sources = self._plan, [self._sources[parent] for parent in parents]
        if sources != self._sources:  # the beams of one input share what the encoder made of it
            self._context, self._cross = (
                [_reorder(plan, x, parents) for x in xs] for xs in (self._context, self._cross)
            )
        self._sources, self._cache = sources, [_reorder(plan, x, parents) for x in self._cache]
        takes_one = _declared(self._graphs.decoder.inputs[0], 2)[1][1] == 1
        return self._decode([row[-1:] for row in sequences] if takes_one else sequences)

    def _decode(self, tokens: Rows) -> Running[Tensor]:
        logits, *self._cache = yield self._graphs.decoder, [matrix(tokens), *self._context, *self._cache, *self._cross]
        return logits


Model: TypeAlias = DecoderOnly | EncoderDecoder


def matrix(rows: Sequence[Iterable[int]]) -> Tensor:
    values = list(chain.from_iterable(rows))
    return Tensor.from_values(INT32, (len(rows), len(values) // len(rows)), values)


def rows_of(x: Tensor, name: str) -> Rows:
    if x.rank != 2 or not x.size or x.dtype is not INT32:
        raise InvalidArgument(f"{name} must be int32 of shape [batch, tokens], and not empty, but is {x}")
    return [x.select(0, row).values() for row in range(x.shape[0])]


def _mask_rows(mask: Tensor, ids: Tensor) -> Rows:
    if mask.shape != ids.shape:
        raise InvalidArgument(f"attention_mask has shape {list(mask.shape)}, but input_ids has {list(ids.shape)}")
    return rows_of(mask, "attention_mask")


def _unpadded(row: list[int], pad: int) -> list[int]:
    """Only padding on the left is hidden, since a text may end with the same token."""
    padding = len([*takewhile(pad.__eq__, row)])
    return [0] * padding + [1] * (len(row) - padding)


def _reorder(plan: Plan, x: Tensor, parents: list[int], axis: int = 0) -> Tensor:
    if x.rank <= axis:
        raise InvalidGraph(f"a subgraph gives {x}, which has no axis for the batch")
    if parents == list(range(x.shape[axis])):
        return x
    places = Tensor.from_values(INT64, (len(parents), 1), parents)
    return pick(plan, x, places.broadcast_to((*x.shape[:axis], *places.shape)), range(axis))


def _declared(value: Value, rank: int) -> tuple[TensorType, Sequence[object]]:
    if not isinstance(value.type, TensorType) or value.type.shape is None or len(value.type.shape) != rank:
        raise InvalidGraph(f"the subgraph's input {value.name!r} must be declared with {rank} axes")
    return value.type, value.type.shape


def _empty_cache(value: Value, rank: int, batch: int) -> Tensor:
    declared, (*_, heads, _, size) = _declared(value, rank)
    if not isinstance(heads, int) or not isinstance(size, int):
        raise InvalidGraph(f"the subgraph's input {value.name!r} must declare its number of heads and their size")
    return Tensor.from_buffer(declared.dtype, (2, batch, heads, 0, size)[-rank:], b"")
