"""One decoder's session, and what each of its inputs and outputs is for, by the names that exporters give them."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence

from ortlet._core import Tensor
from ortlet.api.metadata import NodeArg
from ortlet.api.session import InferenceSession
from ortlet.api.value import OrtValue
from ortlet.base.dtype import DType
from ortlet.errors import InvalidArgument, Unsupported
from ortlet.interop.arrays import zeros

_CACHE = re.compile(r"(?:past|present)(?:_key_values?)?([._].+)")
_TYPES = {f"tensor({dtype})": dtype for dtype in DType}
_MERGED = "use_cache_branch"


def _row(dtype: DType, values: Sequence[int]) -> Tensor:
    return Tensor.from_values(dtype, (1, len(values)), values)


def _mask(dtype: DType, tokens: Sequence[int], past: int) -> Tensor:
    length = past + len(tokens)
    return Tensor.from_buffer(dtype, (1, length), _row(dtype, [1]).tobytes() * length)


# The inputs that follow from the new tokens and from the number of those in the cache.
_MAKERS: dict[str, Callable[[DType, Sequence[int], int], Tensor]] = {
    "input_ids": lambda dtype, tokens, past: _row(dtype, tokens),
    "attention_mask": _mask,
    "decoder_attention_mask": _mask,
    "position_ids": lambda dtype, tokens, past: _row(dtype, range(past, past + len(tokens))),
    "cache_position": lambda dtype, tokens, past: _row(dtype, range(past, past + len(tokens))).select(0, 0),
    "num_logits_to_keep": lambda dtype, tokens, past: Tensor.from_values(dtype, (), [1]),
    _MERGED: lambda dtype, tokens, past: Tensor.from_values(dtype, (1,), [past > 0]),
}


def cache_key(name: str) -> str:
    """What an input of the cache and its output have in common, as ".0.key". Other names are their own keys."""
    return match[1] if (match := _CACHE.fullmatch(name)) else name


def is_cross(key: str) -> bool:
    """Whether it depends on the encoder alone."""
    return "encoder" in key or "cross" in key


class Decoder:
    """Values pass from one run to the next in a dict, by `cache_key`."""

    def __init__(self, session: InferenceSession, head_size: int | None) -> None:
        inputs, outputs = session.get_inputs(), [value.name for value in session.get_outputs()]
        self._session, self._head_size = session, head_size
        self._made = {value.name: _TYPES[value.type] for value in inputs if value.name in _MAKERS}
        self._carried = {cache_key(value.name): value for value in inputs if value.name not in _MAKERS}
        self._presents = {cache_key(name): name for name in outputs if _CACHE.fullmatch(name)}
        if "input_ids" not in self._made or "logits" not in outputs:
            raise Unsupported("the model is not a decoder, which has an input 'input_ids' and an output 'logits'")
        for key, value in self._carried.items():
            if key not in self._presents and not is_cross(key):
                raise Unsupported(f"the generator has nothing to give the decoder's input {value.name!r}")
        self.has_cache = not self._presents.keys().isdisjoint(self._carried)
        self.is_merged = _MERGED in self._made
        self.takes_one_token = any(value.name == "input_ids" and value.shape[1:] == [1] for value in inputs)

    def run(self, tokens: Sequence[int], past: int, values: dict[str, OrtValue]) -> OrtValue:
        """Returns the logits, and puts the longer cache into `values`. A failure leaves them as they were."""
        feeds = {name: OrtValue(_MAKERS[name](dtype, tokens, past)) for name, dtype in self._made.items()}
        for key, value in self._carried.items():
            feeds[value.name] = values[key] if key in values else self._empty(key, value)
        # Once it has a past, a merged decoder gives only placeholders for the cross-attention's cache.
        presents = {key: name for key, name in self._presents.items() if not (past and is_cross(key))}
        logits, *cache = self._session.run_with_ort_values(["logits", *presents.values()], feeds)
        values.update(zip(presents, cache))
        return logits

    def token_axes(self) -> Mapping[str, int | None]:
        """The axis along which each value of the cache grows. A recurrent layer's state has none."""
        return {key: _token_axis(value) for key, value in self._carried.items() if not is_cross(key)}

    def _empty(self, key: str, value: NodeArg) -> OrtValue:
        if key not in self._presents:
            raise InvalidArgument(f"the decoder's input {value.name!r} must come from an encoder: see `encode`")
        shape, axis = value.shape, _token_axis(value)
        if axis is not None:
            shape[axis] = 0
            shape[-1] = shape[-1] if _is_fixed(shape[-1]) else self._head_size
        if (batch := next((i for i, size in enumerate(shape[:2]) if not _is_fixed(size)), None)) is not None:
            shape[batch] = 1
        sizes = tuple(size for size in shape if isinstance(size, int) and size >= 0)
        if not shape or len(sizes) < len(shape):
            hint = ": give the generator a `head_size`" if axis is not None and shape[-1] is None else ""
            raise Unsupported(f"the shape {value.shape} of {value.name!r} does not say what an empty cache is{hint}")
        return OrtValue(zeros(_TYPES[value.type], sizes))


def _token_axis(value: NodeArg) -> int | None:
    shape = value.shape
    return len(shape) - 2 if len(shape) > 2 and not _is_fixed(shape[-2]) else None


def _is_fixed(size: object) -> bool:
    return isinstance(size, int) and size >= 0
