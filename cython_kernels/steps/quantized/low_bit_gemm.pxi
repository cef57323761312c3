cdef enum:
    LOW_BIT_BLOCK_ROWS = 192
    ROUNDED_ROWS = 32  # whose results fit the first-level cache
    EXPANDED_FLOATS = 8192  # a first-level cache's worth
    FEW_ROWS = 2  # up to here, decoding the weights for each row is quicker than storing them as floats


@cython.final
cdef class LowBitGemmStep(Step):
    """c = a * w, for float32 matrices and weights of 2, 4 or 8 bits that are expanded a cache's worth at a time.

    The words, the scales and the zero points are in GemmStep's panels; see `ortlet_low_bit_weights`. Given the
    scales and sums of its blocks, `a` is int8 instead; see `ortlet_rounded_rows`.
    """

    cdef Tensor a, words, scales, zeros, a_scales, a_sums
    cdef Py_ssize_t bits, block_size

    def __init__(self, Tensor a not None, Tensor words not None, Tensor scales not None, Tensor zeros,
                 Tensor c not None, Py_ssize_t bits, Py_ssize_t block_size, Tensor a_scales=None, Tensor a_sums=None):
        self.connect([a, words, scales, zeros, a_scales, a_sums], [c])
        require(is_dense(a, FLOAT if a_scales is None else INT8, 2) and is_dense(c, FLOAT, 2) and c.is_whole()
                and a.extents[0] == c.extents[0] and is_dense(words, FLOAT, 3) and is_dense(scales, FLOAT, 3), self,
                "dense matrices and panels")
        cdef Py_ssize_t depth = a.extents[1], panels = words.extents[0], width = words.extents[2]
        require(bits in (2, 4, 8) and block_size > 0 and depth > 0 and block_size % 16 == depth % 16 == 0, self,
                "depths and blocks in sixteens")
        require(0 < width <= min(<Py_ssize_t>(kernels.gemm.panel_vectors * kernels.lanes), ORTLET_MAX_PANEL_WIDTH)
                and width % kernels.lanes == 0 and panels == divide_up(c.extents[1], width)
                and words.extents[1] >= depth // (32 // bits), self, "weights in panels of whole vectors")
        require(scales.shape == (panels, divide_up(depth, block_size), width)
                and (zeros is None or is_vector(zeros, FLOAT, scales.size)), self, "a scale for each block")
        require(a_scales is None or (bits >= 4 and depth % block_size == 0 and is_vector(a_sums, FLOAT, a_scales.size)
                                     and is_vector(a_scales, FLOAT, a.size // block_size)), self, "whole blocks")
        self.a, self.words, self.scales, self.zeros = a, words, scales, zeros
        self.a_scales, self.a_sums, self.bits, self.block_size = a_scales, a_sums, bits, block_size
        self.units = divide_up(a.extents[0], LOW_BIT_BLOCK_ROWS) * panels
        self.cost = (a.extents[0] + 4.0) * depth * c.extents[1]
        self.allow_epilogue()

    cdef void work(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef ortlet_low_bit_weights w
        cdef float *c
        cdef Py_ssize_t panels = self.words.extents[0], width = self.words.extents[2], stride = self.output.extents[1]
        cdef Py_ssize_t unit, panel, row, rows, columns
        w.width, w.bits, w.block_size = width, self.bits, self.block_size
        for unit in range(start, stop):
            row, panel = unit // panels * LOW_BIT_BLOCK_ROWS, unit % panels
            rows, columns = min(LOW_BIT_BLOCK_ROWS, self.a.extents[0] - row), min(width, stride - panel * width)
            w.words = <uint32_t *>floats(self.words, call, panel * self.words.extents[1] * width)
            w.scales = floats(self.scales, call, panel * self.scales.extents[1] * width)
            w.zeros = floats(self.zeros, call, panel * self.scales.extents[1] * width)
            c = floats(self.output, call, row * stride + panel * width)
            if self.a_scales is not None:
                self.multiply_rounded(call, &w, c, columns, row, rows)
            elif self.a.extents[0] <= FEW_ROWS:
                self.multiply_rows(call, &w, c, columns)
            else:
                self.multiply_block(call, &w, c, columns, row, rows)
            finish_block(self, call, frame, row * stride + panel * width, rows, columns, stride)

    cdef void multiply_rounded(self, Call *call, const ortlet_low_bit_weights *w, float *c, Py_ssize_t columns,
                               Py_ssize_t first_row, Py_ssize_t rows) noexcept nogil:
        cdef float sums[ROUNDED_ROWS * ORTLET_MAX_PANEL_WIDTH]
        cdef Py_ssize_t i, row = first_row, depth = self.a.extents[1], blocks = depth // self.block_size
        cdef ortlet_rounded_rows a
        while row < first_row + rows:
            a.values = <const int8_t *>address(self.a, call) + row * depth
            a.scales, a.sums = floats(self.a_scales, call, row * blocks), floats(self.a_sums, call, row * blocks)
            a.rows, a.blocks = min(ROUNDED_ROWS, first_row + rows - row), blocks
            kernels.integer.multiply_low_bit(w, &a, sums)
            for i in range(<Py_ssize_t>a.rows):
                memcpy(c + (row - first_row + i) * self.output.extents[1], sums + i * w.width, columns * sizeof(float))
            row += a.rows

    cdef void multiply_rows(self, Call *call, const ortlet_low_bit_weights *w, float *c,
                            Py_ssize_t columns) noexcept nogil:
        cdef float sums[ORTLET_MAX_PANEL_WIDTH]
        cdef Py_ssize_t row, depth = self.a.extents[1]
        for row in range(self.a.extents[0]):
            kernels.quantized.multiply_row(w, depth, floats(self.a, call, row * depth), sums)
            memcpy(c + row * self.output.extents[1], sums, columns * sizeof(float))

    cdef void multiply_block(self, Call *call, const ortlet_low_bit_weights *w, float *c, Py_ssize_t columns,
                             Py_ssize_t first_row, Py_ssize_t rows) noexcept nogil:
        cdef char memory[EXPANDED_FLOATS * 4 + ORTLET_ALIGNMENT]
        cdef float *expanded = <float *>(memory + (-<uintptr_t>memory) % ORTLET_ALIGNMENT)
        cdef const float *row_pointers[LOW_BIT_BLOCK_ROWS]
        cdef Py_ssize_t row, depth = self.a.extents[1], most = EXPANDED_FLOATS // w.width // 16 * 16
        cdef ortlet_run run = ortlet_run(0, 0)
        cdef ortlet_gemm gemm
        for row in range(rows):
            row_pointers[row] = floats(self.a, call, (first_row + row) * depth)
        memset(&gemm, 0, sizeof(gemm))
        gemm.rows, gemm.columns, gemm.a, gemm.runs, gemm.run_count = rows, columns, row_pointers, &run, 1
        gemm.w, gemm.next_w, gemm.next_bytes, gemm.w_stride = expanded, expanded, 0, w.width
        gemm.c, gemm.c_stride, gemm.low, gemm.high = c, self.output.extents[1], -INFINITY, INFINITY
        while run.stop < depth:
            run = ortlet_run(run.stop, min(run.stop + most, depth))
            kernels.quantized.expand(w, run.start, run.stop - run.start, expanded)
            kernels.gemm.multiply(&gemm)
            gemm.initial, gemm.initial_stride = c, gemm.c_stride
