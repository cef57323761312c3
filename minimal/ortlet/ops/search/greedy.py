"""GreedySearch and Sampling, which follow one sequence for each prompt."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Annotated, Any

from ortlet._core import Tensor
from ortlet.base.dtype import FLOAT
from ortlet.errors import InvalidArgument, Unsupported
from ortlet.graph.ir import Graph
from ortlet.lowering.cumulative import accumulate
from ortlet.lowering.ranking import rank
from ortlet.lowering.reduction import total
from ortlet.lowering.softmax import softmax
from ortlet.lowering.tokens.choice import best, draw, weigh
from ortlet.lowering.tokens.scores import replace
from ortlet.ops.search.arguments import longest, read_rules, refuse, single
from ortlet.ops.search.models import GPT, DecoderOnly, Running, Subgraphs, matrix
from ortlet.plan.builder import Plan
from ortlet.plan.prepared import Coroutine, Lowering
from ortlet.plan.registry import operator

_MODULUS, _MULTIPLIER = 2**31 - 1, 16807  # Park and Miller's, which onnxruntime draws with on Linux


def _search(
    *,
    decoder: Graph,
    eos_token_id: int,
    pad_token_id: int,
    init_decoder: Graph | None = None,
    encoder: Graph | None = None,
    model_type: int = GPT,
    decoder_start_token_id: int = -1,  # which only an encoder would need
    no_repeat_ngram_size: int = 0,
    vocab_size: int = -1,
) -> Lowering:
    if model_type != GPT:
        raise Unsupported("only model_type 0 is searched this way; BeamSearch with one beam takes the others")
    graphs = Subgraphs(model_type, decoder, encoder, init_decoder)

    def search(
        plan: Plan,
        input_ids: Tensor,
        max_length: Tensor,
        min_length: Tensor | None = None,
        repetition_penalty: Tensor | None = None,
        vocab_mask: Tensor | None = None,
        prefix_vocab_mask: Tensor | None = None,
        attention_mask: Tensor | None = None,
        *,
        choose: Callable[[Plan, Tensor], int] = lambda plan, scores: best(plan, scores)[0],
        temperature: float = 1,
    ) -> Running[list[Tensor]]:
        model = DecoderOnly(plan, graphs, input_ids, attention_mask, pad_token_id)
        sequences, length = [[*prompt] for prompt in model.prompts], longest(plan, max_length, model.prompts)
        given = min_length, repetition_penalty, vocab_mask, prefix_vocab_mask
        rules = read_rules(len(sequences), eos_token_id, vocab_size, no_repeat_ngram_size, *given)
        rules = rules._replace(temperature=temperature)
        ended, logits = set(), (yield from model.start())
        while True:
            for row, sequence in enumerate(sequences):
                is_first = len(sequence) == input_ids.shape[1]
                token = choose(plan, rules.apply(plan, rules.read(plan, logits, row), sequence, row, is_first))
                if token == eos_token_id:
                    ended.add(row)
                sequence.append(pad_token_id if row in ended else token)
            if len(ended) == len(sequences) or len(sequences[0]) == length:
                return [matrix([row + [pad_token_id] * (length - len(row)) for row in sequences])]
            logits = yield from model.advance(sequences, list(range(len(sequences))))

    return search


operator("com.microsoft.GreedySearch")(Coroutine(_search))


@operator("com.microsoft.Sampling")
@Coroutine
def sampling(
    *,
    outputs: Sequence[bool],
    temperature: float = 1.0,
    top_p: float = 0.0,
    filter_value: float = -1e20,
    min_tokens_to_keep: int = 0,
    custom: int = 0,
    presence_penalty: float = 0.0,
    **attributes: Annotated[Any, _search],
) -> Lowering:
    refuse(filtered_logits=any(outputs[1:]))
    search = _search(**attributes)
    keep = partial(_nucleus, top_p=top_p, least=min_tokens_to_keep, from_the_top=bool(custom), rest=filter_value)

    def sample(
        plan: Plan,
        input_ids: Tensor,
        max_length: Tensor,
        min_length: Tensor | None = None,
        repetition_penalty: Tensor | None = None,
        vocab_mask: Tensor | None = None,
        prefix_vocab_mask: Tensor | None = None,
        attention_mask: Tensor | None = None,
        presence_mask: Tensor | None = None,
        seed: Tensor | None = None,
    ) -> Any:
        refuse(presence_penalty=presence_penalty and presence_mask is not None)
        uniforms = _uniforms(single(seed, "seed", 0))

        def choose(plan: Plan, scores: Tensor) -> int:
            return draw(plan, weigh(plan, keep(plan, scores)), next(uniforms))

        given = min_length, repetition_penalty, vocab_mask, prefix_vocab_mask, attention_mask
        return search(plan, input_ids, max_length, *given, choose=choose, temperature=temperature)

    return sample


def _nucleus(plan: Plan, scores: Tensor, *, top_p: float, least: int, from_the_top: bool, rest: float) -> Tensor:
    """Gives the score `rest` to the tokens beyond `top_p`, counting from either end, as onnxruntime does."""
    size = scores.size
    ordered, tokens = rank(plan, scores, 0, size)
    running = accumulate(plan, "sum", softmax(plan, ordered), 0, reverse=not from_the_top)
    is_over = plan.map("less", top_p if from_the_top else 1 - top_p, running)
    over = int(total(plan, plan.cast(is_over, FLOAT), [0]).values()[0])
    kept = min(size - over + 1 if from_the_top else max(over, least), size)
    places = tokens.slice(0, 0, kept).reshape(kept, 1)
    return replace(plan, plan.scalar(FLOAT, rest).broadcast_to((size,)), places, ordered.slice(0, 0, kept))


def _uniforms(seed: int) -> Iterator[float]:
    """Each is made of two of the generator's numbers, as C++ specifies for a double."""
    if seed < 0:
        raise InvalidArgument(f"seed must be 0 or more, not {seed}")
    high, span = seed % _MODULUS or 1, _MODULUS - 1
    while True:
        low = high * _MULTIPLIER % _MODULUS
        high = low * _MULTIPLIER % _MODULUS
        yield (low - 1 + (high - 1) * span) / span**2
