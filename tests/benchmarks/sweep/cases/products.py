"""Convolutions, products of matrices and recurrent layers, in floats and quantized."""

from tests.benchmarks.sweep.case import Case, constant, integers, stored, typed, uniform, weights

MAP, PHOTO = (1, 64, 56, 56), (1, 3, 224, 224)
BYTES = {"tolerance": 2e-2}  # a step of rounding
UNSIGNED, SIGNED = (0.02, constant(128, "uint8")), (0.002, constant(0, "int8"))  # scales and zero points
# The input, the weights, the groups, the stride and the dilation.
CONVOLUTIONS = [
    (PHOTO, (32, 3, 3, 3), 1, 2, 1),
    (PHOTO, (96, 3, 16, 16), 1, 16, 1),
    (PHOTO, (3, 1, 5, 5), 3, 1, 1),
    (MAP, (64, 64, 1, 1), 1, 1, 1),
    (MAP, (3, 64, 3, 3), 1, 1, 1),
    ((1, 128, 14, 14), (128, 128, 3, 3), 1, 1, 1),
    ((1, 128, 14, 14), (128, 128, 3, 3), 1, 1, 12),
    (MAP, (64, 1, 3, 3), 64, 1, 1),
    (MAP, (64, 1, 3, 3), 64, 1, 2),
    (MAP, (64, 1, 7, 7), 64, 1, 1),
    (MAP, (128, 1, 3, 3), 64, 2, 1),
    (MAP, (64, 2, 3, 3), 32, 1, 1),
    (MAP, (64, 4, 3, 3), 16, 1, 1),
    ((1, 1, 48000), (1, 1, 255), 1, 1, 1),
    ((1, 1, 16000), (258, 1, 256), 1, 128, 1),
    ((1, 1, 16000), (64, 1, 10), 1, 5, 1),
    ((1, 128, 500), (128, 128, 3), 1, 1, 3),
    ((1, 256, 500), (256, 1, 31), 256, 1, 1),
    ((1, 24, 8, 28, 28), (24, 1, 3, 3, 3), 24, 1, 1),
    ((1, 16, 8, 16, 16), (16, 16, 3, 3, 3), 1, 1, 1),
]
# The input, the weights, the groups, the stride and the padding.
TRANSPOSED = [
    ((1, 64, 28, 28), (64, 32, 2, 2), 1, 2, 0),
    ((1, 64, 28, 28), (64, 32, 4, 4), 1, 2, 1),
    ((1, 64, 28, 28), (64, 32, 3, 3), 1, 2, 1),
    (MAP, (64, 3, 4, 4), 1, 2, 1),
    (MAP, (64, 3, 3, 3), 1, 2, 1),
    ((1, 24, 160, 160), (24, 1, 2, 2), 1, 2, 0),
    ((1, 56, 64, 64), (56, 1, 9, 9), 1, 3, 4),
    ((1, 64, 28, 28), (64, 1, 4, 4), 64, 2, 1),
    ((1, 128, 200), (128, 64, 16), 1, 8, 4),
    ((1, 256, 2000), (256, 1, 16), 1, 8, 0),
    ((1, 514, 100), (514, 1, 512), 1, 128, 0),
]


def cases():
    yield from _convolutions()
    yield from _matrices()
    yield from _recurrent()
    yield from _quantized()


def _convolutions():
    for shape, filters, group, stride, dilation in CONVOLUTIONS:
        rank = len(shape) - 2
        pads = [filters[-1] % 2 * (filters[-1] // 2) * dilation] * 2 * rank
        options = {"group": group, "strides": [stride] * rank, "dilations": [dilation] * rank, "pads": lambda p=pads: p}
        yield Case("Conv", uniform(*shape), weights(*filters), channels_last=shape[1] > 3, **options)
    yield Case("ms.FusedConv", uniform(*MAP), weights(64, 64, 1, 1), activation="Relu")
    for shape, filters, group, stride, padding in TRANSPOSED:
        rank = len(shape) - 2
        options = {"group": group, "strides": [stride] * rank, "pads": [padding] * 2 * rank}
        yield from (
            Case("ConvTranspose", uniform(*shape), weights(*filters), channels_last=on, **options)
            for on in (False, True)
        )


def _matrices():
    for rows, depth, columns in [(1, 1024, 1000), (128, 384, 384), (10000, 3, 3), (2000, 256, 1), (8, 768, 768)]:
        yield Case("MatMul", uniform(rows, depth), weights(depth, columns))
    for left, right in [((12, 128, 64), (12, 64, 128)), ((12, 1, 64), (12, 64, 512)), ((5000, 4, 4), (5000, 4, 4))]:
        yield Case("MatMul", uniform(*left), uniform(*right))
    yield from (Case("MatMul", typed(t, 64, 256), typed(t, 256, 256)) for t in ("float16", "float64", "int32"))
    x, w = uniform(64, 512), weights(512, 512)
    yield Case("Gemm", x, w, weights(512), transB=1)
    yield Case("ms.FusedGemm", x, w, weights(512), activation="Relu")
    yield Case("ms.FusedMatMul", x, x, transB=1, alpha=0.125)
    yield Case("ms.MatMulInteger16", typed("int16", 64, 256), stored(typed("int16", 256, 64)))
    yield Case("Einsum", uniform(8, 128, 64), uniform(8, 128, 64), equation="hid,hjd->hij")
    yield Case("Einsum", uniform(1, 100, 64), uniform(*MAP), equation="bqc,bchw->bqhw")
    yield Case("Einsum", uniform(512), uniform(64), equation="i,j->ij")
    yield Case("Einsum", uniform(2000, 64), uniform(2000, 64), equation="nd,nd->n")


def _recurrent():
    for op, gates in [("RNN", 1), ("GRU", 3), ("LSTM", 4)]:
        for length, batch in [(1, 1), (50, 1), (20, 8)]:
            w = weights(1, gates * 128, 128)
            yield Case(op, uniform(length, batch, 128), w, w, hidden_size=128)
    w, step = _signed(1, 128, 512), (constant([0.002]), constant([0], "int8"))
    yield Case("ms.DynamicQuantizeLSTM", uniform(50, 1, 128), w, w, *[None] * 5, *step, *step, hidden_size=128, **BYTES)


def _signed(*shape):
    """Of seven bits, which onnxruntime sums without saturating on any processor."""
    return stored(integers(*shape, low=-63, below=64, dtype="int8"))


def _quantized():
    x, image, rows = uniform(*MAP), typed("uint8", *MAP), typed("uint8", 128, 384)
    yield Case("QuantizeLinear", x, *UNSIGNED, **BYTES)
    yield Case("DequantizeLinear", image, *UNSIGNED)
    yield Case("DequantizeLinear", typed("int8", *MAP), weights(64), axis=1)
    yield Case("DynamicQuantizeLinear", x, outputs=3, **BYTES)
    for filters, group in [((64, 64, 1, 1), 1), ((64, 64, 3, 3), 1), ((64, 1, 3, 3), 64)]:
        operands = image, *UNSIGNED, _signed(*filters), *SIGNED, *UNSIGNED
        yield Case("QLinearConv", *operands, group=group, channels_last=True, **BYTES)
    for shape, filters, options in [
        ((1, 54, 4, 40, 40), (54, 1, 3, 3, 3), {"group": 54, "pads": [1] * 6}),
        (MAP, (128, 1, 3, 3), {"group": 64}),
        (MAP, (64, 2, 3, 3), {"group": 32}),
        (MAP, (64, 8, 3, 3), {"group": 8}),
        ((1, 512, 20, 20), (128, 512, 3, 3), {"dilations": [12, 12], "pads": [12] * 4}),
    ]:
        operands = typed("uint8", *shape), *UNSIGNED, _signed(*filters), *SIGNED, *UNSIGNED
        yield Case("QLinearConv", *operands, channels_last=True, **options, **BYTES)
    operands = typed("uint8", 1, 28, 28, 64), *UNSIGNED, _signed(64, 64, 1, 1), *SIGNED, *UNSIGNED
    yield Case("ms.QLinearConv", *operands, attributes={"channels_last": 1}, **BYTES)
    yield Case("ConvInteger", image, stored(integers(64, 64, 1, 1, below=128, dtype="uint8")))
    zeros = constant(128, "uint8"), constant(117, "uint8")  # with weights of the whole range, which cannot be centered
    yield Case("ConvInteger", image, stored(typed("uint8", 64, 64, 1, 1)), *zeros)
    yield Case("MatMulInteger", rows, stored(typed("uint8", 384, 384)), *zeros)
    w = _signed(384, 384)
    yield Case("MatMulInteger", rows, w)
    yield Case("QLinearMatMul", rows, *UNSIGNED, w, *SIGNED, *UNSIGNED, **BYTES)
    yield Case("ms.MatMulIntegerToFloat", rows, w, 0.02, 0.002)
    yield Case("ms.DynamicQuantizeMatMul", uniform(128, 384), w, 0.002, tolerance=1e-3)
    yield Case("ms.QGemm", rows, *UNSIGNED, w, *SIGNED)
    yield from (Case(f"ms.QLinear{op}", *(image, *UNSIGNED) * 2, *UNSIGNED, **BYTES) for op in ("Add", "Mul"))
    unary = image, *UNSIGNED, *UNSIGNED
    yield from (Case(f"ms.QLinear{op}", *unary, **BYTES) for op in ("Sigmoid", "LeakyRelu", "GlobalAveragePool"))
    yield Case("ms.QLinearAveragePool", *unary, kernel_shape=[2, 2], strides=[2, 2], **BYTES)
    yield Case("ms.QLinearSoftmax", rows, *UNSIGNED, 1 / 256, constant(0, "uint8"), attributes={"opset": 13}, **BYTES)
    yield Case("ms.QLinearConcat", 0.03, UNSIGNED[1], *(image, *UNSIGNED) * 2, axis=1, **BYTES)
    yield Case("ms.QLinearWhere", typed("bool", *MAP), *(image, *UNSIGNED) * 2, *UNSIGNED, **BYTES)
    yield Case("ms.NhwcMaxPool", typed("uint8", 1, 112, 112, 64), kernel_shape=[3, 3], strides=[2, 2])
    sizes = {"K": 1024, "N": 1024, "block_size": 32}
    for count in (1, 32):
        operands = uniform(count, 1024), stored(typed("uint8", 1024, 32, 16)), weights(1024, 32)
        yield from (Case("ms.MatMulNBits", *operands, accuracy_level=level, **sizes, **BYTES) for level in (0, 4))
    yield Case(
        "ms.MatMulBnb4", uniform(1, 1024), stored(typed("uint8", 1 << 19)), weights(1 << 15), quant_type=1, **sizes
    )
    table = stored(typed("uint8", 4000, 256))
    yield Case("ms.GatherBlockQuantized", table, integers(128, below=4000), weights(4000, 16), block_size=32)
