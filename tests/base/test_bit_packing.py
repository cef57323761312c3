import random

import pytest

from ortlet.base.bit_packing import pack, unpack


@pytest.mark.parametrize("bits", [2, 4, 6])
@pytest.mark.parametrize("count", [*range(10), 1001])
def test_elements_form_a_stream_of_bits_lowest_first(bits, count):
    elements = bytes(random.Random(count).choices(range(1 << bits), k=count))
    stream = sum(element << bits * place for place, element in enumerate(elements))
    packed = stream.to_bytes((count * bits + 7) // 8, "little")
    assert pack(elements, bits) == packed
    assert unpack(packed, bits, count) == elements
