# Winograd's transforms mix all the pixels of a tile, so one infinity or NaN would spoil outputs that never meet it.
# Such a tile is made again, by the definition of a convolution.

cdef struct Repair:
    Py_ssize_t height, width, channels  # of an input image; a sequence is one column
    Py_ssize_t taps_down, taps_across
    Py_ssize_t dilation  # downwards, between taps and between the rows of a tile


cdef void repair_tile(const Repair *shape, const ortlet_winograd_output *out, const float *image, Py_ssize_t top,
                      Py_ssize_t left, const float *w, float *patch) noexcept nogil:
    """`w` is as in ONNX, and `patch` has room for what one output channel has of it."""
    cdef Py_ssize_t row, column, at, i, depth = shape.channels * shape.taps_down * shape.taps_across
    cdef bint has_nan
    cdef float value
    for row in range(<Py_ssize_t>out.rows):
        for column in range(<Py_ssize_t>out.columns):
            at = row * out.row_stride + column * out.channels
            has_nan = gather_patch(shape, image, top + row * shape.dilation, left + column, patch)
            if not has_nan:  # which keeps wide areas of missing data cheap
                kernels.gemv(out.channels, depth, patch, w, out.y + at)
            for i in range(<Py_ssize_t>out.channels):
                value = NAN if has_nan else out.y[at + i]
                if out.bias != NULL:
                    value += out.bias[i]
                if out.residual != NULL:
                    value += out.residual[at + i]
                value = out.low if value < out.low else value
                out.y[at + i] = out.high if value > out.high else value


cdef bint gather_patch(const Repair *shape, const float *image, Py_ssize_t top, Py_ssize_t left,
                       float *patch) noexcept nogil:
    """Copies it in the order of the weights, and says whether it holds a NaN."""
    cdef Py_ssize_t tap, row, column, channel, taps = shape.taps_down * shape.taps_across
    cdef bint inside, has_nan = False
    cdef float value
    for tap in range(taps):
        row, column = top + tap // shape.taps_across * shape.dilation, left + tap % shape.taps_across
        inside = 0 <= row < shape.height and 0 <= column < shape.width
        for channel in range(shape.channels):
            value = image[(row * shape.width + column) * shape.channels + channel] if inside else 0
            patch[channel * taps + tap] = value
            has_nan |= value != value
    return has_nan


cdef inline bint are_plain_weights(Tensor w, Py_ssize_t outputs, Py_ssize_t inputs) noexcept:
    return is_dense(w, FLOAT, 3) and w.extents[0] == outputs and w.extents[1] == inputs and w.size > 0
