# Winograd's convolution along one axis. A tile is four outputs, a dilation apart, so a band of `dilation` tiles covers
# consecutive pixels. A kernel of more than five taps is cut into pieces of four; each piece then meets the transformed
# inputs of the next band, and the pieces are summed inside one matrix product.

cdef enum:
    LINE_OUTPUTS = 4


cdef struct Banding:
    Py_ssize_t points, dilation
    Py_ssize_t block, blocks  # the bands in a block, and the blocks in a sequence


@cython.final
cdef class LineInputStep(Step):
    """The first phase of a WinogradLineStep. Its units are bands, and each block has `reach` of them."""

    cdef Tensor x
    cdef Storage zeros
    cdef Banding banding
    cdef Py_ssize_t padding, reach

    cdef void work(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef const float *pixels[8]
        cdef Banding banding = self.banding
        cdef Py_ssize_t length = self.x.extents[1], channels = self.x.extents[2]
        cdef Py_ssize_t tile_floats = self.output.byte_strides[1] // 4
        cdef Py_ssize_t block = start // self.reach, band, phase, pixel, i
        cdef Py_ssize_t first = block % banding.blocks * banding.block * LINE_OUTPUTS * banding.dilation - self.padding
        cdef const float *sequence = floats(self.x, call, block // banding.blocks * length * channels)
        for band in range(start - block * self.reach, stop - block * self.reach):
            for phase in range(banding.dilation):
                for i in range(banding.points):
                    pixel = first + (band * LINE_OUTPUTS + i) * banding.dilation + phase
                    pixels[i] = sequence + pixel * channels if 0 <= pixel < length else <const float *>self.zeros.data
                kernels.winograd[banding.points // 8].line_input(
                    channels, pixels, floats(self.output, call, (band * banding.dilation + phase) * tile_floats))


@cython.final
cdef class WinogradLineStep(Step):
    """y = x convolved along the middle axis of [sequences, length, channels]. Its units are bands.

    `w` is transformed: [6 or 8 points, panels, pieces * channels, width].
    `planes` and `tap_planes` are a Repair's. `block` is counted in bands.
    """

    cdef LineInputStep input_phase
    cdef GemmStep product_phase
    cdef Tensor products
    cdef Banding banding
    cdef Repair repair
    cdef bint keeps_tiles  # as in a WinogradStep, but from the products on, which need the next bands' inputs

    def __init__(self, Tensor x not None, Tensor w not None, Tensor planes not None, tap_planes, Tensor y not None,
                 Py_ssize_t dilation, padding, Py_ssize_t block):
        self.connect([x, w, planes], [y])
        require(is_dense(x, FLOAT, 3) and is_dense(y, FLOAT, 3) and y.is_whole() and x.extents[0] == y.extents[0]
                and y.size > 0, self, "dense float32 sequences")
        cdef Py_ssize_t inputs = x.extents[2], outputs = y.extents[2]
        require(w.rank == 4 and w.extents[0] in (6, 8) and min(inputs, outputs) >= <Py_ssize_t>kernels.lanes
                and w.extents[2] >= inputs and min(dilation, block) > 0, self, "6 or 8 points and a vector of channels")
        self.repair = Repair(self, x, planes, tap_planes, 1, dilation)
        cdef Py_ssize_t points = w.extents[0], pieces = w.extents[2] // inputs, reach = checked_add(block, pieces - 1)
        cdef Py_ssize_t tiles = checked_multiply(block, dilation), input_tiles = checked_multiply(reach, dilation)
        cdef Py_ssize_t input_floats = checked_add(checked_multiply(points, inputs), TILE_GAP)
        cdef Py_ssize_t product_floats = checked_add(checked_multiply(points, outputs), TILE_GAP)
        self.banding = Banding(points, dilation, block, divide_up(y.extents[1], checked_multiply(tiles, LINE_OUTPUTS)))

        self.scratch = dense_tensor(FLOAT, (input_tiles, checked_add(input_floats, product_floats)), None)
        transformed = self.scratch.strided((points, tiles, pieces, inputs),
                                           (inputs, input_floats, dilation * input_floats, 1))
        self.products = self.scratch.strided((points, tiles, outputs), (outputs, product_floats, 1),
                                             input_tiles * input_floats)
        self.input_phase = LineInputStep.__new__(LineInputStep)
        self.input_phase.x, self.input_phase.zeros = x, self.repair.zeros
        self.input_phase.output = self.scratch.strided((points, input_tiles, inputs), (inputs, input_floats, 1))
        self.input_phase.banding, self.input_phase.reach = self.banding, reach
        self.input_phase.padding = to_extent(padding)
        self.product_phase = GemmStep(transformed, w, self.products, 2)
        self.cost = self.product_phase.cost * y.extents[0] * self.banding.blocks
        self.keeps_tiles = w.size <= FEW_WINOGRAD_WEIGHTS
        self.allow_epilogue(ABSORBS_BIAS | ABSORBS_RESIDUAL | ABSORBS_CLAMP, outputs)

    cdef void run(self, Call *call) noexcept nogil:
        cdef Py_ssize_t i, reach = self.input_phase.reach, block = self.banding.block
        for i in range(self.output.extents[0] * self.banding.blocks):
            self.input_phase.share(call, i * reach, (i + 1) * reach, 10.0 * self.input_phase.output.size)
            if self.keeps_tiles:
                self.share(call, i * block, (i + 1) * block, for_a_piece_each(call, self.product_phase.cost))
            else:
                self.product_phase.run(call)
                self.share(call, i * block, (i + 1) * block, 10.0 * self.products.size)

    cdef void work(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        if self.keeps_tiles:
            multiply_tiles(self.product_phase, call, start % self.banding.block * self.banding.dilation,
                           (stop - start) * self.banding.dilation)
        self.make_pixels(call, frame, start, stop)

    cdef void make_pixels(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        """The last phase."""
        cdef ortlet_winograd_output out
        cdef Banding banding = self.banding
        cdef Py_ssize_t length = self.output.extents[1], channels = self.output.extents[2]
        cdef Py_ssize_t block = start // banding.block, band_pixels = LINE_OUTPUTS * banding.dilation
        cdef Py_ssize_t sequence = block // banding.blocks * length * channels
        cdef Py_ssize_t first = block % banding.blocks * banding.block * band_pixels, band, phase, pixel
        cdef unsigned swamped
        out.channels, out.columns, out.row_stride = channels, 1, banding.dilation * channels
        out.bias, out.low, out.high = floats(self.epilogue.bias, call), self.epilogue.low, self.epilogue.high
        start, stop = start - block * banding.block, stop - block * banding.block
        for band in range(start, stop):
            for phase in range(min(banding.dilation, length - first - band * band_pixels)):
                pixel = first + band * band_pixels + phase
                out.rows = LINE_OUTPUTS
                if pixel + band_pixels > length:
                    out.rows = divide_up(length - pixel, banding.dilation)
                out.products = floats(self.products, call,
                                      (band * banding.dilation + phase) * (self.products.byte_strides[1] // 4))
                out.y = floats(self.output, call, sequence + pixel * channels)
                out.residual = floats(self.epilogue.residual, call, sequence + pixel * channels)
                swamped = kernels.winograd[banding.points // 8].line_output(&out)
                if swamped:
                    self.repair.redo(call, &out, swamped, block // banding.blocks, pixel - self.input_phase.padding, 0)
        start, stop = min(first + start * band_pixels, length), min(first + stop * band_pixels, length)
        self.finish(call, frame, sequence + start * channels, (stop - start) * channels)
