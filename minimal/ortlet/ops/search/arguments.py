"""The inputs that the searches share."""

from __future__ import annotations

from typing import Any

from ortlet._core import Tensor
from ortlet.errors import InvalidArgument, Unsupported
from ortlet.interop.arrays import elements
from ortlet.ops.search.models import Rows
from ortlet.ops.search.rules import Rules
from ortlet.plan.builder import Plan


def single(x: Tensor | None, name: str, default: float | None = None) -> Any:
    """An input without a default is a whole number."""
    if x is None and default is not None:
        return default
    kind = "f" if isinstance(default, float) else "i"
    if x is None or x.size != 1 or x.dtype.kind != kind:
        raise InvalidArgument(f"{name} must be one {'float' if kind == 'f' else 'integer'}, not {x}")
    return elements(x)[0]


def refuse(**given: object) -> None:
    for name, value in given.items():
        if value:
            raise Unsupported(f"ortlet does not have this operator's {name}")


def longest(plan: Plan, max_length: Tensor, prompts: Rows, beams: int = 1) -> int:
    length: int = single(max_length, "max_length")
    if length <= len(prompts[0]):
        raise InvalidArgument(f"max_length is {length}, but must be more than the prompt's {len(prompts[0])} tokens")
    plan.require_memory("the sequences", 16 * len(prompts) * beams * length)  # two lists of pointers
    return length


def read_rules(
    batch: int,
    eos: int,
    vocab_size: int,
    ngram_size: int,
    min_length: Tensor | None,
    repetition_penalty: Tensor | None,
    vocab_mask: Tensor | None,
    prefix_mask: Tensor | None,
) -> Rules:
    penalty = single(repetition_penalty, "repetition_penalty", 1.0)
    if not penalty > 0:
        raise InvalidArgument(f"repetition_penalty must be above 0, not {penalty}")
    if prefix_mask is not None and prefix_mask.shape[:-1] != (batch,):
        raise InvalidArgument(f"prefix_vocab_mask must have {batch} rows, not shape {list(prefix_mask.shape)}")
    return Rules(eos, vocab_size, ngram_size, single(min_length, "min_length", 0), penalty, vocab_mask, prefix_mask)
