cdef enum:
    BLOCK_DEPTH = 512  # a block of a panel is then 32 KB with NEON or AVX2, and 128 KB with AVX-512


cdef struct DepthBlock:
    Py_ssize_t first_run, first_row  # in the table of runs, and in the weights


cdef inline bint is_multiplied(Tensor w) noexcept:
    """Whether the kernels read panels of this type. Narrow ones must be dense."""
    return w.code == FLOAT or (w.code in (FLOAT16, BFLOAT16) and kernels.narrow.multiply != NULL
                               and (w.extents[w.rank - 2] == 1
                                    or w.byte_strides[w.rank - 2] == 2 * w.extents[w.rank - 1]))


cdef inline void multiply_by(ortlet_gemm *gemm, const char *w, int code) noexcept nogil:
    gemm.w = <const float *>w
    if code == FLOAT:
        kernels.gemm.multiply(gemm)
    else:
        kernels.narrow.multiply(gemm, w, code == BFLOAT16)


cdef class GemmStep(Step):
    """c[batch..., m, n] = sum over k of a[batch..., m..., k...] * w[batch..., n // width, k, n % width], in float32.

    `a` may be any view, and its m and k may each be several axes. That is all a convolution needs: its `a` is a view of
    overlapping patches. `w` may be float16 or bfloat16.
    """

    cdef Tensor a, w
    cdef StridedLoop a_batches, w_batches, c_batches, a_rows
    cdef Py_ssize_t rows, columns, depth, width, panels, panel_stride, w_stride, c_stride
    cdef Py_ssize_t block_rows, row_blocks, depth_blocks
    cdef bint are_groups  # the batches lie side by side in each row of `c`, and have one panel each
    cdef Storage tables
    cdef ortlet_run *runs
    cdef DepthBlock *blocks  # one more than there are, to end the last

    def __init__(self, Tensor a not None, Tensor w not None, Tensor c not None, int depth_rank=1):
        cdef int batch_rank = c.rank - 2
        cdef StridedLoop a_depth
        self.connect([a, w], [c])
        require(batch_rank >= 0 and w.rank == batch_rank + 3 and 0 <= depth_rank <= a.rank - batch_rank
                and a.begins_like(c, batch_rank) and w.begins_like(c, batch_rank), self, "matching batches")
        require(a.code == c.code == FLOAT and is_multiplied(w), self, "float32")
        self.a, self.w = a, w
        if c.size == 0:
            return
        a.loop_over(&self.a_batches, 0, batch_rank)
        w.loop_over(&self.w_batches, 0, batch_rank)
        c.loop_over(&self.c_batches, 0, batch_rank)
        a.loop_over(&self.a_rows, batch_rank, a.rank - depth_rank)
        a.loop_over(&a_depth, a.rank - depth_rank, a.rank)
        self.rows, self.columns = c.extents[batch_rank], c.extents[batch_rank + 1]
        self.panels, self.depth, self.width = w.extents[batch_rank], w.extents[batch_rank + 1], w.extents[w.rank - 1]
        self.panel_stride = w.byte_strides[batch_rank]
        self.w_stride = w.byte_strides[batch_rank + 1] // 4 if w.code == FLOAT else self.width
        self.c_stride = c.byte_strides[batch_rank] // 4 if self.rows > 1 else self.columns
        require(self.a_rows.size == self.rows and a_depth.size == self.depth > 0, self, "matching rows and depths")
        require(0 < self.width <= <Py_ssize_t>(kernels.gemm.panel_vectors * kernels.lanes)
                and self.width % kernels.lanes == 0 and self.panels == divide_up(self.columns, self.width)
                and (self.width == 1 or w.byte_strides[w.rank - 1] == w.itemsize),
                self, "weights in panels of whole vectors")
        require((self.columns == 1 or c.byte_strides[c.rank - 1] == 4) and self.c_stride >= self.columns,
                self, "dense rows")

        self.block_rows = choose_block_rows(self.rows, kernels.gemm.tile_rows, 4.0 * self.depth, 4.0 * self.columns,
                                            4.0 * self.depth * self.columns)
        self.row_blocks = divide_up(self.rows, self.block_rows)
        self.are_groups = self.panels == 1 and lie_side_by_side(&self.c_batches, self.columns, 4, self.c_stride)
        self.split_depth(&a_depth)
        self.units = self.c_batches.size * self.row_blocks * self.panels
        self.cost = <double>c.size * self.depth + 4.0 * w.size
        self.allow_epilogue(ABSORBS_BIAS | ABSORBS_RESIDUAL | ABSORBS_CLAMP, self.c_stride)
        if c.is_whole() and self.c_batches.size == 1:
            self.grain, self.weight_bytes = self.columns, w.itemsize * w.size
            self.source = a if a.is_whole() else None

    cdef int split_depth(self, const StridedLoop *loop) except -1:
        """Lists the runs that make up a row of `a`, in blocks whose weights stay in cache."""
        cdef Py_ssize_t length = loop.extents[loop.rank - 1] if loop.strides[loop.rank - 1] == 4 else 1
        cdef Py_ssize_t limit = self.depth if self.rows <= 8 else BLOCK_DEPTH
        cdef Py_ssize_t k = 0, count = 0, n, start
        if self.width == <Py_ssize_t>kernels.lanes:  # its bits may depend on its blocks, so the type must not matter
            limit = ORTLET_WIDENED_DEPTH * kernels.gemm.panel_vectors
        elif self.w.code != FLOAT:
            limit = ORTLET_WIDENED_DEPTH
        limit = round_up(divide_up(self.depth, divide_up(self.depth, limit)), 16)
        self.depth_blocks = divide_up(self.depth, limit)
        self.tables = allocated_storage(checked_multiply(self.depth // length + 2 * self.depth_blocks + 1,
                                                         sizeof(ortlet_run)))
        self.blocks = <DepthBlock *>self.tables.data
        self.runs = <ortlet_run *>(self.blocks + self.depth_blocks + 1)
        while k < self.depth:
            if k % limit == 0:
                self.blocks[k // limit] = DepthBlock(count, k)
            n, start = min(length - k % length, limit - k % limit), loop_offset(loop, k) // 4
            self.runs[count] = ortlet_run(start, start + n)
            count += 1
            k += n
        self.blocks[self.depth_blocks] = DepthBlock(count, k)
        return 0

    cdef void work(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        """A unit is one panel of one block of rows."""
        cdef Py_ssize_t row
        cdef Span panels
        if self.are_groups:
            self.work_on_groups(call, frame, start, stop)
            return
        while start < stop:
            panels = Span(start % self.panels, min(self.panels, start % self.panels + stop - start))
            row = start // self.panels % self.row_blocks * self.block_rows
            self.multiply_block(call, frame, start // self.panels // self.row_blocks, row,
                                min(self.block_rows, self.rows - row), panels)
            start += panels.stop - panels.start

    cdef void work_on_groups(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        """They take turns on one block of rows, so that the epilogue meets whole rows instead of a few columns."""
        cdef Py_ssize_t group, first, count, row, rows, groups = self.c_batches.size
        while start < stop:
            first, row = start % groups, start // groups * self.block_rows
            count, rows = min(groups - first, stop - start), min(self.block_rows, self.rows - row)
            for group in range(first, first + count):
                self.multiply_panels(call, group, row, rows, Span(0, 1))
            finish_block(self, call, frame, self.output.offset // 4 + row * self.c_stride + first * self.columns, rows,
                         count * self.columns, self.c_stride)
            start += count

    cdef void produce(self, Call *call, Frame *frame, Span span) noexcept nogil:
        cdef Py_ssize_t row = span.start // self.columns, stop = span.stop // self.columns
        while row < stop:
            self.multiply_block(call, frame, 0, row, min(self.block_rows, stop - row), Span(0, self.panels))
            row += self.block_rows

    cdef Span source_span(self, Span span) noexcept nogil:
        return Span(span.start // self.columns * self.depth, span.stop // self.columns * self.depth)

    cdef void multiply_block(self, Call *call, Frame *frame, Py_ssize_t batch, Py_ssize_t row, Py_ssize_t rows,
                             Span panels) noexcept nogil:
        cdef Py_ssize_t corner = self.multiply_panels(call, batch, row, rows, panels) + panels.start * self.width
        cdef Py_ssize_t columns = min(panels.stop * self.width, self.columns) - panels.start * self.width
        finish_block(self, call, frame, self.output.offset // 4 + corner, rows, columns, self.c_stride)

    cdef Py_ssize_t multiply_panels(self, Call *call, Py_ssize_t batch, Py_ssize_t row, Py_ssize_t rows,
                                    Span panels) noexcept nogil:
        """Returns where the first row begins in `c`."""
        cdef const float *row_pointers[MAX_BLOCK_ROWS]
        cdef const char *a = address(self.a, call) + loop_offset(&self.a_batches, batch)
        cdef const char *w = address(self.w, call) + loop_offset(&self.w_batches, batch)
        cdef Py_ssize_t i, corner = loop_offset(&self.c_batches, batch) // 4 + row * self.c_stride
        cdef ortlet_gemm gemm
        loop_addresses(&self.a_rows, a, row, rows, <const void **>row_pointers)
        gemm.a, gemm.rows, gemm.w_stride, gemm.c_stride = row_pointers, rows, self.w_stride, self.c_stride
        for i in range(panels.start, panels.stop):
            gemm.columns = min(self.width, self.columns - i * self.width)
            self.multiply_panel(call, &gemm, w + i * self.panel_stride, corner + i * self.width)
        return corner

    cdef inline void multiply_panel(self, Call *call, ortlet_gemm *gemm, const char *w,
                                    Py_ssize_t corner) noexcept nogil:
        cdef Py_ssize_t i, position = self.output.offset // 4 + corner, row_bytes = self.w_stride * self.w.itemsize
        cdef const char *next_w
        gemm.c = floats(self.output, call, corner)
        gemm.initial, gemm.initial_stride = NULL, 0
        gemm.residual, gemm.low, gemm.high = NULL, -INFINITY, INFINITY
        if self.epilogue is not None and self.epilogue.bias is not None:
            gemm.initial = floats(self.epilogue.bias, call, position % self.c_stride)
        for i in range(self.depth_blocks):
            gemm.runs = self.runs + self.blocks[i].first_run
            gemm.run_count = self.blocks[i + 1].first_run - self.blocks[i].first_run
            next_w = w + (self.blocks[i + 1].first_row - self.blocks[i].first_row) * row_bytes
            gemm.next_w, gemm.next_bytes = <const float *>next_w, next_w - w if self.w.storage.concrete else 0
            if i == self.depth_blocks - 1 and self.epilogue is not None:
                gemm.residual = floats(self.epilogue.residual, call, position)
                gemm.low, gemm.high = self.epilogue.low, self.epilogue.high
            multiply_by(gemm, w, self.w.code)
            w, gemm.initial, gemm.initial_stride = next_w, gemm.c, self.c_stride
