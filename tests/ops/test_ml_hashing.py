import numpy as np
import pytest
from tests.full.models import converted, model
from tests.ops.harness import check, run

from ortlet.errors import InvalidArgument

NUMBERS = np.array([[0, 1, 3], [255, 65536, 2**31 - 1]])
KEYS = [
    np.array(["", "a", "ab", "abc", "abcd", "abcde", "naïve 日本語 🙂", "a\0b"], object),
    np.array([], object),
    -NUMBERS.astype(np.int32),
    *(NUMBERS.astype(dtype) for dtype in (np.uint32, np.int64, np.uint64, np.float32, np.float64)),
]


@pytest.mark.parametrize("keys", KEYS, ids=lambda keys: str(keys.dtype))
@pytest.mark.parametrize("attributes", [{}, {"positive": 0}, {"seed": 42}, {"seed": -1}])
def test_hashes(keys, attributes):
    check("MurmurHash3", [keys], domain="com.microsoft", **attributes)


@pytest.mark.parametrize("attributes", ["", "<positive=0>"])
def test_conversion_knows_the_type_of_a_hash(attributes):
    converted(model(f"(int32[4] x) => (y) {{ y = com.microsoft.MurmurHash3{attributes}(x) }}"), tolerance=0)


def test_narrow_numbers_are_refused():
    with pytest.raises(InvalidArgument, match="numbers of 32 or 64 bits"):
        run("MurmurHash3", [np.int8([1])], domain="com.microsoft")
