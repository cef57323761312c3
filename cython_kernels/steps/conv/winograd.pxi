# Winograd's 3x3 convolution. A block of tiles at a time is transformed, multiplied and transformed back, so that what
# lies between stays in cache.

cdef enum:
    TILE_GAP = 16  # floats between two tiles' data, which would otherwise compete for the same cache sets
    FEW_WINOGRAD_WEIGHTS = 200_000  # for a second-level cache of 1 MB. On Ice Lake, two threads gain 5 to 60% by it


cdef struct Tiling:
    Py_ssize_t side, down, across  # the side of a tile of outputs, and how many tiles an image has
    Py_ssize_t block


cdef inline double for_a_piece_each(Call *call, double cost) noexcept nogil:
    """A cost that is shared in no more pieces than there are threads, since every piece reads all the weights."""
    return min(cost, call.threads * TILE_COST * kernels.lanes)


cdef void multiply_tiles(GemmStep products, Call *call, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    """At every point."""
    cdef Py_ssize_t point, rows
    while count:
        rows = min(count, products.block_rows)
        for point in range(products.c_batches.size):
            products.multiply_panels(call, point, first, rows, Span(0, products.panels))
        first, count = first + rows, count - rows


@cython.final
cdef class WinogradInputStep(Step):
    """The first phase of a WinogradStep. Its units are tiles."""

    cdef Tensor x
    cdef Storage zeros  # stands for every pixel of padding
    cdef Tiling tiling
    cdef Py_ssize_t top, left

    cdef void work(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef const float *pixels[36]
        cdef Py_ssize_t side = self.tiling.side, channels = self.x.extents[3], tile_floats, i, count
        tile_floats = self.output.byte_strides[1] // 4
        cdef float *transformed = floats(self.output, call, start % self.tiling.block * tile_floats)
        while start < stop:
            count = min(self.find_pixels(call, start, pixels), stop - start)
            for i in range(count):
                kernels.winograd[side // 4].input(channels, pixels, i * side * channels, transformed)
                transformed += tile_floats
            start += count

    cdef Py_ssize_t find_pixels(self, Call *call, Py_ssize_t tile, const float **pixels) noexcept nogil:
        """Returns for how many tiles they serve: those that follow in the row, while none meets the padding."""
        cdef Py_ssize_t height = self.x.extents[1], width = self.x.extents[2], channels = self.x.extents[3]
        cdef Py_ssize_t side = self.tiling.side, across = self.tiling.across, row, column
        cdef Py_ssize_t left = tile % across * side - self.left
        cdef Py_ssize_t top = tile // across % self.tiling.down * side - self.top
        cdef const float *image = floats(self.x, call, tile // across // self.tiling.down * height * width * channels)
        cdef bint is_inside = True
        for row in range(top, top + side + 2):
            for column in range(left, left + side + 2):
                if <size_t>row < <size_t>height and <size_t>column < <size_t>width:
                    pixels[0] = image + (row * width + column) * channels
                else:
                    pixels[0], is_inside = <const float *>self.zeros.data, False
                pixels += 1
        return min((width - left - 2) // side, across - tile % across) if is_inside else 1


cdef class WinogradStep(Step):
    """y = x convolved with 3x3 weights, in NHWC.

    `w` is transformed: [(side + 2)^2, panels, channels, width]. `planes` and `tap_planes` are a Repair's.
    """

    cdef WinogradInputStep input_phase
    cdef GemmStep product_phase
    cdef Tensor products
    cdef Tiling tiling
    cdef Repair repair
    cdef bint keeps_tiles  # one thread takes a tile through all phases, instead of each taking a share of the weights

    def __init__(self, Tensor x not None, Tensor w not None, Tensor planes not None, tap_planes, Tensor y not None,
                 Py_ssize_t side, uint16_t top, uint16_t left, Py_ssize_t block):
        self.connect([x, w, planes], [y])
        require(is_dense(x, FLOAT, 4) and is_dense(y, FLOAT, 4) and y.is_whole() and x.extents[0] == y.extents[0]
                and y.size > 0, self, "dense float32 images")
        require(side in (2, 4) and block > 0 and min(x.extents[3], y.extents[3]) >= <Py_ssize_t>kernels.lanes, self,
                "tiles of 2 or 4, and a vector of channels")
        cdef Py_ssize_t points = (side + 2) * (side + 2), inputs = x.extents[3], outputs = y.extents[3]
        cdef Py_ssize_t input_floats = checked_add(checked_multiply(points, inputs), TILE_GAP)
        self.repair = Repair(self, x, planes, tap_planes, 3, 1)
        require(self.repair.taps == 9, self, "3x3 weights")
        cdef Py_ssize_t product_floats = checked_add(checked_multiply(points, outputs), TILE_GAP)
        self.tiling = Tiling(side, divide_up(y.extents[1], side), divide_up(y.extents[2], side), block)
        self.units = y.extents[0] * self.tiling.down * self.tiling.across
        require(block <= self.units, self, "no more tiles in a block than in all")

        self.scratch = dense_tensor(FLOAT, (block, checked_add(input_floats, product_floats)), None)
        transformed = self.scratch.strided((points, block, inputs), (inputs, input_floats, 1))
        self.products = self.scratch.strided((points, block, outputs), (outputs, product_floats, 1),
                                             block * input_floats)
        self.input_phase = WinogradInputStep.__new__(WinogradInputStep)
        self.input_phase.x, self.input_phase.output, self.input_phase.tiling = x, transformed, self.tiling
        self.input_phase.top, self.input_phase.left = top, left
        self.input_phase.zeros = self.repair.zeros
        self.product_phase = self.plan_products(transformed, w)
        self.cost = self.product_phase.cost * self.units / block
        self.keeps_tiles = planes.code == FLOAT and w.size <= FEW_WINOGRAD_WEIGHTS
        self.allow_epilogue(ABSORBS_BIAS | ABSORBS_RESIDUAL | ABSORBS_CLAMP, outputs)

    cdef GemmStep plan_products(self, Tensor transformed, Tensor w):
        return GemmStep(transformed, w, self.products)

    cdef void run(self, Call *call) noexcept nogil:
        cdef Py_ssize_t start = 0, stop
        cdef double transform_cost = 10.0 * self.products.extents[0] * self.tiling.block
        while start < self.units:
            stop = min(start + self.tiling.block, self.units)
            if self.keeps_tiles:
                self.share(call, start, stop, for_a_piece_each(call, self.product_phase.cost))
            else:
                self.input_phase.share(call, start, stop, transform_cost * self.input_phase.x.extents[3])
                self.product_phase.run(call)  # a short last block multiplies a few stale tiles too
                self.share(call, start, stop, transform_cost * self.output.extents[3])
            start = stop

    cdef void work(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        if self.keeps_tiles:
            self.input_phase.work(call, frame, start, stop)
            multiply_tiles(self.product_phase, call, start % self.tiling.block, stop - start)
        self.make_pixels(call, frame, start, stop)

    cdef void make_pixels(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        """The last phase."""
        cdef ortlet_winograd_output out
        cdef Py_ssize_t height = self.output.extents[1], width = self.output.extents[2]
        cdef Py_ssize_t channels = self.output.extents[3], side = self.tiling.side
        cdef Py_ssize_t tile, image, top, left, corner, row, unfinished = -1
        cdef unsigned swamped
        out.channels, out.row_stride = channels, width * channels
        out.bias, out.low, out.high = floats(self.epilogue.bias, call), self.epilogue.low, self.epilogue.high
        for tile in range(start, stop):
            left = tile % self.tiling.across * side
            top = tile // self.tiling.across % self.tiling.down * side
            image = tile // self.tiling.across // self.tiling.down
            corner = ((image * height + top) * width + left) * channels
            out.rows, out.columns = min(side, height - top), min(side, width - left)
            out.products = floats(self.products, call, tile % self.tiling.block * self.products.byte_strides[1] // 4)
            out.y, out.residual = floats(self.output, call, corner), floats(self.epilogue.residual, call, corner)
            swamped = kernels.winograd[side // 4].output(&out)
            if swamped:
                self.repair.redo(call, &out, swamped, image, top - self.input_phase.top, left - self.input_phase.left)

            if unfinished < 0:
                unfinished = corner
            if left + side >= width or tile == stop - 1:
                for row in range(<Py_ssize_t>out.rows):
                    self.finish(call, frame, unfinished + row * out.row_stride,
                                corner + out.columns * channels - unfinished)
                unfinished = -1
