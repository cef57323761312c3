"""BeamSearch and WhisperBeamSearch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Any

from ortlet._core import Tensor
from ortlet.errors import InvalidArgument, Unsupported
from ortlet.graph.ir import Graph
from ortlet.ops.search.arguments import longest, read_rules, refuse, single
from ortlet.ops.search.beams import Search, beam_search
from ortlet.ops.search.models import GPT, WHISPER, DecoderOnly, EncoderDecoder, Model, Rows, Running, Subgraphs, rows_of
from ortlet.ops.search.rules import Timestamps
from ortlet.plan.builder import Plan
from ortlet.plan.prepared import Coroutine, Lowering
from ortlet.plan.registry import operator

MOST_BEAMS = 128  # as in onnxruntime
STEEPEST_PENALTY = 30  # a length to a higher power may not fit a double


def _prepare(
    timestamps: Timestamps | None = None,
    *,
    outputs: Sequence[bool],
    decoder: Graph,
    eos_token_id: int,
    pad_token_id: int,
    init_decoder: Graph | None = None,
    encoder: Graph | None = None,
    model_type: int = GPT,
    decoder_start_token_id: int = -1,
    no_repeat_ngram_size: int = 0,
    early_stopping: int = 0,
    vocab_size: int = -1,
) -> Lowering:
    graphs = Subgraphs(model_type, decoder, encoder, init_decoder)

    def search(
        plan: Plan,
        x: Tensor,
        max_length: Tensor,
        min_length: Tensor | None,
        num_beams: Tensor,
        num_return_sequences: Tensor,
        length_penalty: Tensor | None = None,
        repetition_penalty: Tensor | None = None,
        vocab_mask: Tensor | None = None,
        prefix_vocab_mask: Tensor | None = None,
        attention_mask: Tensor | None = None,
        decoder_input_ids: Tensor | None = None,
        logits_processor: Tensor | None = None,
        cross_qk_layer_head: Tensor | None = None,
        extra_decoding_ids: Tensor | None = None,
        temperature: Tensor | None = None,
    ) -> Running[list[Tensor]]:
        refuse(cross_qk_layer_head=cross_qk_layer_head, extra_decoding_ids=extra_decoding_ids)
        if decoder_input_ids is not None and model_type != WHISPER:
            raise Unsupported("only a model like Whisper takes decoder_input_ids")
        model: Model
        if model_type == GPT:
            model = DecoderOnly(plan, graphs, x, attention_mask, pad_token_id)
        else:
            prompts = _prompts(x, decoder_input_ids, decoder_start_token_id)
            model = EncoderDecoder(plan, graphs, x, attention_mask, pad_token_id, prompts)

        given = min_length, repetition_penalty, vocab_mask, prefix_vocab_mask
        rules = read_rules(len(model.prompts), eos_token_id, vocab_size, no_repeat_ngram_size, *given)
        processor = single(logits_processor, "logits_processor", 0)
        if processor not in (0, timestamps is not None):
            raise Unsupported("logits_processor must be 0, or 1 for a WhisperBeamSearch that names its timestamps")
        rules = rules._replace(
            temperature=single(temperature, "temperature", 1.0), timestamps=timestamps if processor else None
        )
        width, returned = single(num_beams, "num_beams"), single(num_return_sequences, "num_return_sequences")
        if not 1 <= returned <= width <= MOST_BEAMS:
            raise InvalidArgument(f"{returned} sequences cannot be returned from {width} beams, of 1 to {MOST_BEAMS}")
        penalty = single(length_penalty, "length_penalty", 1.0)
        if not abs(penalty) <= STEEPEST_PENALTY:
            raise InvalidArgument(f"length_penalty must be within {STEEPEST_PENALTY} of 0, not {penalty}")
        length = longest(plan, max_length, model.prompts, width)
        settings = Search(width, returned, length, penalty, bool(early_stopping), pad_token_id, rules)
        sequences, *scores = yield from beam_search(plan, model, settings, any(outputs[2:]))
        typed = next((y.dtype for y in (length_penalty, repetition_penalty, temperature) if y), scores[0].dtype)
        return [sequences, *(plan.cast(y, typed) for y in scores)]

    return search


def _prompts(x: Tensor, given: Tensor | None, start: int) -> Rows:
    if not x.rank or not x.size:
        raise InvalidArgument(f"the encoder's input must have a batch, and not be empty, but is {x}")
    if given is None and start < 0:
        raise InvalidArgument("a model with an encoder needs decoder_start_token_id")
    prompts = [[start]] * x.shape[0] if given is None else rows_of(given, "decoder_input_ids")
    if len(prompts) != x.shape[0]:
        raise InvalidArgument(f"decoder_input_ids has {len(prompts)} rows, for a batch of {x.shape[0]}")
    return prompts


@operator("com.microsoft.BeamSearch")
@Coroutine
def plain_beam_search(*, outputs: Sequence[bool], **attributes: Annotated[Any, _prepare]) -> Lowering:
    return _prepare(outputs=outputs, **attributes)


@operator("com.microsoft.WhisperBeamSearch")
@Coroutine
def whisper_beam_search(
    *,
    outputs: Sequence[bool],
    eos_token_id: int,
    model_type: int = WHISPER,
    decoder_start_token_id: int = -1,
    translate_token_id: int = -1,
    transcribe_token_id: int = -1,
    start_of_lm_token_id: int = -1,
    no_timestamps_token_id: int = -1,
    beginning_timestamp_token_id: int = -1,
    no_speech_token_id: int = -1,  # which only non_speech_probs would need
    decoder_output_cross_qk: int = 0,
    **attributes: Annotated[Any, _prepare],
) -> Lowering:
    refuse(
        decoder_output_cross_qk=decoder_output_cross_qk, cross_qk=any(outputs[3:4]), non_speech_probs=any(outputs[4:])
    )
    never = [token for token in (no_timestamps_token_id, start_of_lm_token_id) if token >= 0]
    opening = [token for token in (decoder_start_token_id, translate_token_id, transcribe_token_id) if token >= 0]
    first = beginning_timestamp_token_id
    return _prepare(
        Timestamps(eos_token_id, first, never, opening) if first >= 0 else None,
        outputs=outputs,
        eos_token_id=eos_token_id,
        model_type=model_type,
        decoder_start_token_id=decoder_start_token_id,
        **attributes,
    )
