from __future__ import annotations

from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from ortlet._core import Tensor
from ortlet.base.dtype import FLOAT, STRING
from ortlet.errors import InvalidArgument, InvalidGraph
from ortlet.plan.builder import Plan
from ortlet.plan.prepared import Lowering, Prepared
from ortlet.plan.registry import operator


@operator("TfIdfVectorizer", since=9)
@Prepared
def tf_idf_vectorizer(
    *,
    mode: str,
    min_gram_length: int,
    max_gram_length: int,
    max_skip_count: int,
    ngram_counts: Sequence[int],
    ngram_indexes: Sequence[int],
    pool_int64s: Sequence[int] = (),
    pool_strings: Sequence[str] = (),
    weights: Sequence[float] = (),
) -> Lowering:
    if mode not in ("TF", "IDF", "TFIDF"):
        raise InvalidGraph(f"{mode!r} is not a mode")
    if not 1 <= min_gram_length <= max_gram_length <= len(ngram_counts) or max_skip_count < 0:
        raise InvalidGraph(f"it has no n-grams of {min_gram_length} to {max_gram_length} with {max_skip_count} skips")
    grams = list(_pooled(pool_strings or pool_int64s, ngram_counts))
    if len(grams) != len(ngram_indexes) or len(weights) not in (0, len(grams)) or min(ngram_indexes) < 0:
        raise InvalidGraph(f"each of its {len(grams)} n-grams needs an index, and a weight if any has one")
    columns, width = dict(zip(grams, ngram_indexes)), max(ngram_indexes) + 1
    scales = dict(zip(ngram_indexes, weights if mode != "TF" else ()))

    def grams_in(row: list[Any]) -> Iterator[tuple[Any, ...]]:
        for length in range(min_gram_length, max_gram_length + 1):
            for step in range(1, 2 if length == 1 else min(max_skip_count + 2, len(row))):
                yield from zip(*[row[i * step :] for i in range(length)])

    def callback(x: Tensor) -> list[Tensor]:
        rows = [x] if x.rank == 1 else [x.select(0, i) for i in range(x.shape[0])]
        y = array("f", bytes(4 * len(rows) * width))
        for i, row in enumerate(rows):
            for column, count in Counter(map(columns.get, grams_in(row.values()))).items():
                if column is not None:
                    y[i * width + column] = (1 if mode == "IDF" else count) * scales.get(column, 1.0)
        return [Tensor.from_buffer(FLOAT, (*x.shape[:-1], width), y)]

    def lower(plan: Plan, x: Tensor) -> list[Tensor]:
        if x.rank > 2 or not (x.dtype is STRING if pool_strings else x.dtype.kind == "i"):
            raise InvalidArgument(f"it takes rows of {'strings' if pool_strings else 'integers'}, not {x}")
        plan.empty(FLOAT, (*x.shape[:-1], width))  # refuses a size past the limit
        return plan.call(callback, x if x.rank else x.reshape(1))

    return lower


def _pooled(pool: Sequence[Any], starts: Sequence[int]) -> Iterator[tuple[Any, ...]]:
    for length, (start, stop) in enumerate(zip(starts, [*starts[1:], len(pool)]), 1):
        if not 0 <= start <= stop <= len(pool) or (stop - start) % length:
            raise InvalidGraph(f"items {start} to {stop} of its pool are not a whole number of {length}-grams")
        for first in range(start, stop, length):
            yield tuple(pool[first : first + length])
