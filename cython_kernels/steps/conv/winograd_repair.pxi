# Winograd's transforms mix all the pixels of a tile, so an outlier, an infinity or a NaN would spoil outputs that never
# meet it. The kernels name those outputs, and they are made again by the definition of a convolution.

cdef enum Patch:
    ORDINARY_PATCH
    ZERO_PATCH  # this and the next need no product, which keeps blank areas and missing data cheap
    NAN_PATCH


@cython.final
cdef class Repair:
    """For images x[batch, height, width, inputs] and weights w[outputs, inputs, taps]. A sequence is one column."""

    cdef Tensor x, w
    cdef Storage zeros  # stands for every pixel of padding
    cdef Py_ssize_t height, width, inputs, taps, taps_across
    cdef Py_ssize_t dilation  # downwards, between taps and between the rows of a tile
    cdef Py_ssize_t room  # the floats that it needs in the place of a tile's products

    def __init__(self, Step step, Tensor x, Tensor w, Py_ssize_t taps_across, Py_ssize_t dilation):
        cdef Py_ssize_t outputs = step.output.extents[step.output.rank - 1]
        self.height, self.width, self.inputs = x.extents[1], x.extents[2] if x.rank == 4 else 1, x.extents[x.rank - 1]
        require(is_dense(w, FLOAT, 3) and w.extents[0] == outputs and w.extents[1] == self.inputs and w.size > 0, step,
                "plain weights too")
        self.x, self.w, self.zeros = x, w, zeroed_storage(4 * self.inputs)
        self.taps, self.taps_across, self.dilation = w.extents[2], taps_across, dilation
        self.room = checked_add(outputs, self.inputs * self.taps)

    cdef void redo(self, Call *call, const ortlet_winograd_output *out, unsigned pixels, Py_ssize_t image,
                   Py_ssize_t top, Py_ssize_t left) noexcept nogil:
        """Some pixels of a tile, whose first window starts at `top` and `left`."""
        cdef const float *x = floats(self.x, call, image * self.height * self.width * self.inputs)
        cdef float *sums = <float *>out.products
        cdef float *patch = sums + out.channels
        cdef Py_ssize_t row, column, i
        cdef Patch kind
        for row in range(<Py_ssize_t>out.rows):
            for column in range(<Py_ssize_t>out.columns):
                if not pixels >> (row * ORTLET_TILE_PITCH + column) & 1:
                    continue
                kind = self.gather(x, top + row * self.dilation, left + column, patch)
                if kind == ORDINARY_PATCH:
                    kernels.gemv(out.channels, self.inputs * self.taps, patch, floats(self.w, call), sums)
                elif kind == ZERO_PATCH:
                    memset(sums, 0, 4 * out.channels)
                else:
                    for i in range(<Py_ssize_t>out.channels):
                        sums[i] = NAN
                kernels.winograd[0].replace(out, row * out.row_stride + column * out.channels, sums)

    cdef Patch gather(self, const float *x, Py_ssize_t top, Py_ssize_t left, float *patch) noexcept nogil:
        """Copies an ordinary patch, in the order of the weights."""
        cdef Py_ssize_t tap, channel
        cdef const float *pixel
        for tap in range(self.taps):
            if memcmp(self.pixel_at(x, top, left, tap), self.zeros.data, 4 * self.inputs):
                break
        else:
            return ZERO_PATCH
        for tap in range(self.taps):
            pixel = self.pixel_at(x, top, left, tap)
            for channel in range(self.inputs):
                if pixel[channel] != pixel[channel]:
                    return NAN_PATCH
                patch[channel * self.taps + tap] = pixel[channel]
        return ORDINARY_PATCH

    cdef const float *pixel_at(self, const float *x, Py_ssize_t top, Py_ssize_t left, Py_ssize_t tap) noexcept nogil:
        cdef Py_ssize_t row = top + tap // self.taps_across * self.dilation, column = left + tap % self.taps_across
        if 0 <= row < self.height and 0 <= column < self.width:
            return x + (row * self.width + column) * self.inputs
        return <const float *>self.zeros.data
