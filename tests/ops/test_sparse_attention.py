import numpy as np
import onnxruntime
import pytest
from tests.ops.everywhere import MICROSOFT
from tests.ops.harness import Constant, Loaded, assert_same, floats, make_model

from ortlet.errors import InvalidArgument
from ortlet_full import convert_to_bytes

ROWS = np.int32([[0, 1, 3, 5, 8], [0, 1, 2, 4, 6]])
COLUMNS = np.int32([[0, 0, 1, 1, 2, 1, 2, 3], [0, 1, 0, 2, 0, 3, -1, -1]])


def attention(length, lengths, is_packed=False, **attributes):
    q, k, v = (floats(2, length, heads * 16, seed=seed) for seed, heads in enumerate((4, 2, 2)))
    inputs = [np.concatenate([q, k, v], 2), None, None] if is_packed else [q, k, v]
    inputs += [floats(2, 2, 64, 16), floats(2, 2, 64, 16, seed=1), Constant(ROWS), Constant(COLUMNS)]
    inputs += [np.int32([max(lengths)]), np.int32(lengths)]
    inputs += [Constant(floats(64, 8, seed=seed) / 2) for seed in (0, 1) if attributes.get("do_rotary")]
    sizes = {"num_heads": 4, "kv_num_heads": 2, "sparse_block_size": 16}
    return make_model("SparseAttention", inputs, domain=MICROSOFT, outputs=3, **sizes, **attributes)


def in_shared_buffers(data, feeds):
    """onnxruntime insists that the present be bound to the past."""
    session = onnxruntime.InferenceSession(data)
    binding, values = session.io_binding(), {}
    for name, x in feeds.items():
        values[name] = onnxruntime.OrtValue.ortvalue_from_numpy(x.copy())
        binding.bind_ortvalue_input(name, values[name])
    binding.bind_output("y0")
    binding.bind_ortvalue_output("y1", values["x3"])
    binding.bind_ortvalue_output("y2", values["x4"])
    session.run_with_iobinding(binding)
    return binding.copy_outputs_to_cpu()


@pytest.mark.parametrize(("length", "lengths"), [(55, [55, 55]), (1, [50, 50]), (1, [64, 64])])
@pytest.mark.parametrize(
    "attributes", [{"scale": 0.1}, {"do_rotary": 1, "is_packed": True}, {"do_rotary": 1, "rotary_interleaved": 1}]
)
def test_sparse_attention(length, lengths, attributes):
    def in_use(y, *caches):
        return [y, *[cache[row, :, :end] for cache in caches for row, end in enumerate(lengths)]]

    model, feeds = attention(length, lengths, **attributes)
    expected = in_use(*in_shared_buffers(model.SerializeToString(), feeds))
    assert_same(in_use(*Loaded(model).run(feeds)), expected)
    assert_same(in_use(*in_shared_buffers(convert_to_bytes(model), feeds)), expected)


def test_each_sequence_has_its_own_length():
    """onnxruntime is right only where they are equal."""
    model, feeds = attention(1, [33, 64], do_rotary=1)
    y = Loaded(model).run(feeds)[0]
    for row, end in enumerate((33, 64)):
        alike = attention(1, [end, end], do_rotary=1)[1]
        assert_same([y[row]], [in_shared_buffers(model.SerializeToString(), alike)[0][row]])


def test_more_tokens_than_the_layouts_cover():
    model, feeds = attention(1, [65, 65])
    with pytest.raises(InvalidArgument, match="do not fit layouts of 4 blocks"):
        Loaded(model).run(feeds)
