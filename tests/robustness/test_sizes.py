"""Sizes that wrap to a small number in 32 or in 64 bits. `make test-armv7` runs these too, so they need no onnx."""

import pytest

from ortlet._core import Tensor
from ortlet.base.dtype import FLOAT
from ortlet.errors import InvalidArgument


@pytest.mark.parametrize("bits", [32, 64])
@pytest.mark.parametrize("wrapped", ["extent", "count", "bytes"])
def test_a_shape_that_wraps_to_the_size_of_its_data(wrapped, bits):
    shape = {
        "extent": (2**bits + 1,),
        "count": {32: (641, 6700417), 64: (274177, 67280421310721)}[bits],  # the factors of 2**bits + 1
        "bytes": (2 ** (bits - 2) + 1,),
    }[wrapped]
    with pytest.raises(InvalidArgument, match=r"too large to address|but its data has 4"):
        Tensor.from_buffer(FLOAT, shape, bytes(4))
