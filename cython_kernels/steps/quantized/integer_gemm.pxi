cdef struct PanelLayout:
    Py_ssize_t count, width, depth, nbytes


cdef PanelLayout panel_layout(Py_ssize_t runs, Py_ssize_t run, Py_ssize_t columns) except *:
    """As few panels as can be, of even width. Each run is padded with zeros to a whole number of groups."""
    cdef Py_ssize_t vectors = divide_up(max(columns, 1), kernels.lanes)
    cdef PanelLayout layout
    layout.width = kernels.lanes * divide_up(vectors, divide_up(vectors, kernels.integer.panel_vectors))
    layout.count = divide_up(columns, layout.width)
    layout.depth = checked_multiply(runs, round_up(run, kernels.integer.depth_group))
    cdef Py_ssize_t outliers = ortlet_outlier_room(&kernels.integer.short_sums, layout.depth) * sizeof(ortlet_outlier)
    layout.nbytes = checked_add(sizeof(ortlet_panel) + 2 * sizeof(int32_t) * layout.width + round_up(outliers, 64),
                                checked_multiply(layout.depth, layout.width))
    return layout


def integer_panels_shape(runs, run, columns):
    choose_kernels()
    cdef PanelLayout layout = panel_layout(to_extent(runs), to_extent(run), to_extent(columns))
    return layout.count, layout.nbytes


cdef inline bint holds_panels(Tensor w, int batch_rank, PanelLayout layout) noexcept:
    return (w.code == INT8 and w.rank == batch_rank + 2 and w.extents[batch_rank] == layout.count
            and w.extents[batch_rank + 1] == layout.nbytes and w.byte_strides[batch_rank + 1] == 1
            and (layout.count == 1 or w.byte_strides[batch_rank] == layout.nbytes))


@cython.final
cdef class IntegerPackStep(Step):
    """Packs w[batch..., k..., n] into panels[batch..., :, :] for IntegerGemmStep, taking 128 off weights of uint8.

    The rows that will meet them are made of runs of `run` bytes.
    """

    cdef Tensor w
    cdef StridedLoop batches, depth
    cdef PanelLayout layout
    cdef Py_ssize_t run_length

    def __init__(self, Tensor w not None, Tensor panels not None, Py_ssize_t run):
        cdef int batch_rank = panels.rank - 2
        self.connect([w], [panels])
        require(is_bytes(w) and 0 <= batch_rank < w.rank and w.shape[:batch_rank] == panels.shape[:batch_rank], self,
                "bytes in matching batches")
        w.loop_over(&self.batches, 0, batch_rank)
        w.loop_over(&self.depth, batch_rank, w.rank - 1)
        require(w.size > 0 and run > 0 and self.depth.size % run == 0, self, "whole runs")
        self.w, self.run_length, self.layout = w, run, panel_layout(self.depth.size // run, run, w.extents[w.rank - 1])
        require(holds_panels(panels, batch_rank, self.layout) and panels.is_whole(), self, "room for the panels")
        self.units, self.cost = self.batches.size * self.layout.count, 32.0 * w.size

    cdef void work(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t width = self.layout.width, group = kernels.integer.depth_group
        cdef Py_ssize_t stride = self.w.byte_strides[self.w.rank - 1], unit, first, columns, _run, k, i, count
        cdef uint8_t flip = sign_flip(self.w.code) ^ ORTLET_SIGN_BIT
        cdef ortlet_panel *panel
        cdef const char *w
        cdef const uint8_t *rows[ORTLET_MAX_DEPTH_GROUP]
        cdef int8_t *target
        cdef Cursor cursor
        for unit in range(start, stop):
            first = unit % self.layout.count * width
            columns = min(width, self.w.extents[self.w.rank - 1] - first)
            w = address(self.w, call) + loop_offset(&self.batches, unit // self.layout.count) + first * stride
            panel = <ortlet_panel *>(address(self.output, call) + unit * self.layout.nbytes)
            memset(panel, 0, self.layout.nbytes)
            cursor_seek(&cursor, &self.depth, 0)
            target = ortlet_panel_weights(panel, width)
            for _run in range(self.depth.size // self.run_length):
                for k in range(divide_up(self.run_length, group)):
                    count = min(group, self.run_length - k * group)
                    for i in range(count):
                        rows[i] = <uint8_t *>w + cursor.offset
                        cursor_advance(&cursor, &self.depth, 1)
                    ortlet_pack_group(rows, count, stride, columns, flip, group, target)
                    target += group * width
            ortlet_survey_panel(panel, self.layout.depth, width, group, &kernels.integer.short_sums)


@cython.final
cdef class IntegerGemmStep(RequantizingStep):
    """c[batch..., m, n] = bias[n] + sum over k of (a[batch..., m..., k...] - a_zero) * w[batch..., k, n], as int32.

    As in GemmStep, `a` may be a view of patches; its last axis is a dense run, in whole groups. Given scales and a zero
    point, the result is requantized to bytes.
    """

    cdef Tensor a, w, a_zero, bias
    cdef StridedLoop a_batches, w_batches, c_batches, a_rows
    cdef PanelLayout layout
    cdef Py_ssize_t rows, columns, c_stride, block_rows, row_blocks, run_count
    cdef Py_ssize_t groups  # batches that lie side by side in `c` take turns, so that the epilogue meets whole rows
    cdef Storage runs

    def __init__(self, Tensor a not None, Tensor w not None, Tensor c not None, int depth_rank, Tensor a_zero,
                 Tensor bias=None, Tensor scales=None, Tensor c_zero=None):
        cdef int batch_rank = c.rank - 2
        cdef StridedLoop a_depth
        self.connect([a, w, a_zero, bias, scales, c_zero], [c])
        require(batch_rank >= 0 and 0 < depth_rank <= a.rank - batch_rank and a.size > 0 and c.size > 0
                and a.shape[:batch_rank] == w.shape[:batch_rank] == c.shape[:batch_rank], self, "matching batches")
        require(a.code == kernel_input_code() and is_zero_point(a_zero) and a.byte_strides[a.rank - 1] == 1
                and a.extents[a.rank - 1] % kernels.integer.depth_group == 0, self, "runs of whole groups of bytes")
        self.a, self.w, self.a_zero, self.bias, self.scales, self.output_zero = a, w, a_zero, bias, scales, c_zero
        a.loop_over(&self.a_batches, 0, batch_rank)
        w.loop_over(&self.w_batches, 0, batch_rank)
        c.loop_over(&self.c_batches, 0, batch_rank)
        a.loop_over(&self.a_rows, batch_rank, a.rank - depth_rank)
        a.loop_over(&a_depth, a.rank - depth_rank, a.rank)
        self.rows, self.columns = c.extents[batch_rank], c.extents[batch_rank + 1]
        self.c_stride = c.byte_strides[batch_rank] // c.itemsize if self.rows > 1 else self.columns
        self.layout = panel_layout(1, a_depth.size, self.columns)
        require(self.a_rows.size == self.rows and holds_panels(w, batch_rank, self.layout), self, "matching panels")
        require((self.columns == 1 or c.byte_strides[c.rank - 1] == c.itemsize) and self.c_stride >= self.columns, self,
                "dense rows")
        require(c.code == INT32 if scales is None else is_zero_point(c_zero) and c.code == c_zero.code, self,
                "a result of int32, or of its zero point's type")
        self.check_columns(bias, INT32)
        self.check_columns(scales, FLOAT)

        self.list_runs(&a_depth)
        self.block_rows = choose_block_rows(self.rows, kernels.integer.tile_rows, self.layout.depth,
                                            self.columns * c.itemsize, <double>self.layout.count * self.layout.nbytes)
        self.row_blocks = divide_up(self.rows, self.block_rows)
        self.groups = self.c_batches.size if lie_side_by_side(&self.c_batches, self.columns, c.itemsize,
                                                              self.c_stride) else 1
        self.units = self.c_batches.size * self.row_blocks * self.layout.count
        self.cost = <double>c.size * (self.layout.depth / 3.0 + 6) + w.size
        self.allow_epilogue()

    cdef int check_columns(self, Tensor vector, int code) except -1:
        """Each batch has the next columns of the vector, or the same ones if there are no more."""
        return require(vector is None or is_vector(vector, code, self.columns)
                       or is_vector(vector, code, self.columns * self.c_batches.size), self, "a value for each column")

    cdef int list_runs(self, const StridedLoop *loop) except -1:
        cdef Py_ssize_t i, length = loop.extents[loop.rank - 1]
        self.run_count = loop.size // length
        self.runs = allocated_storage(checked_multiply(self.run_count, sizeof(ortlet_run)))
        for i in range(self.run_count):
            (<ortlet_run *>self.runs.data)[i] = ortlet_run(loop_offset(loop, i * length),
                                                           loop_offset(loop, i * length) + length)
        return 0

    cdef void work(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef const uint8_t *row_pointers[MAX_BLOCK_ROWS]
        cdef ortlet_integer_gemm gemm
        cdef const char *a
        cdef Py_ssize_t panels = self.layout.count, across = panels * self.groups, itemsize = self.output.itemsize
        cdef Py_ssize_t i, batch, row, first, last, corner
        gemm.a, gemm.width, gemm.c_stride = row_pointers, self.layout.width, self.c_stride
        gemm.runs, gemm.run_count = <ortlet_run *>self.runs.data, self.run_count
        gemm.a_zero, gemm.output = input_zero_point(self.a_zero, call), self.requantization(call)
        while start < stop:
            first = start % across
            last = min(across, first + stop - start)
            row, batch = start // across % self.row_blocks * self.block_rows, start // across // self.row_blocks
            start += last - first

            gemm.rows = min(self.block_rows, self.rows - row)
            corner = loop_offset(&self.c_batches, batch) // itemsize + row * self.c_stride
            for i in range(first, last):
                if i == first or i % panels == 0:
                    a = address(self.a, call) + loop_offset(&self.a_batches, batch + i // panels)
                    loop_addresses(&self.a_rows, a, row, gemm.rows, <const void **>row_pointers)
                gemm.c = address(self.output, call) + (corner + self.column_of(i)) * itemsize
                self.multiply_panel(call, &gemm, batch + i // panels, i % panels)
            finish_block(self, call, frame, self.output.offset // itemsize + corner + self.column_of(first), gemm.rows,
                         self.column_of(last) - self.column_of(first), self.c_stride)

    cdef Py_ssize_t column_of(self, Py_ssize_t panel) noexcept nogil:
        """Counting on through the groups."""
        return panel // self.layout.count * self.columns + panel % self.layout.count * self.layout.width

    cdef inline void multiply_panel(self, Call *call, ortlet_integer_gemm *gemm, Py_ssize_t batch,
                                    Py_ssize_t panel) noexcept nogil:
        cdef const char *w = address(self.w, call) + loop_offset(&self.w_batches, batch) + panel * self.layout.nbytes
        cdef Py_ssize_t first = panel * self.layout.width, column = batch * self.columns + first
        gemm.columns = min(self.layout.width, self.columns - first)
        gemm.w = <const ortlet_panel *>w
        gemm.next_w = <const ortlet_panel *>(w + self.layout.nbytes) if panel + 1 < self.layout.count else gemm.w
        gemm.bias = NULL if self.bias is None else <int32_t *>address(self.bias, call) + column % self.bias.size
        if self.scales is not None:
            gemm.output.scales = floats(self.scales, call, column % self.scales.size)
        kernels.integer.multiply(gemm)
