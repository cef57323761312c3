cdef enum:
    ATTENTION_ROWS = 24  # whole tiles of every GEMM kernel
    LINE_FLOATS = 16


cdef struct Matrices:
    # A view of shape [heads..., rows, columns]. Strides are in floats.
    StridedLoop heads
    Py_ssize_t rows, columns, row_stride, column_stride


cdef Matrices matrices_of(Tensor x) noexcept:
    cdef Matrices result
    x.loop_over(&result.heads, 0, x.rank - 2)
    result.rows, result.columns = x.extents[x.rank - 2], x.extents[x.rank - 1]
    result.row_stride = x.byte_strides[x.rank - 2] // 4 if result.rows > 1 else 0
    result.column_stride = x.byte_strides[x.rank - 1] // 4 if result.columns > 1 else 1
    return result


cdef inline float *matrix_row(Tensor x, const Matrices *layout, Call *call, Py_ssize_t head,
                              Py_ssize_t row) noexcept nogil:
    return floats(x, call, loop_offset(&layout.heads, head) // 4 + row * layout.row_stride)


cdef void copy_matrix(const Matrices *layout, const float *x, float *y, Py_ssize_t y_stride) noexcept nogil:
    cdef ortlet_plane plane = ortlet_plane(layout.rows, layout.columns, 4, 4 * layout.row_stride,
                                           4 * layout.column_stride, 4 * y_stride, 4)
    ortlet_copy_plane(&plane, x, y)


cdef void multiply_rows(ortlet_gemm gemm, const float *a, Py_ssize_t a_stride, Py_ssize_t depth) noexcept nogil:
    """Up to ATTENTION_ROWS rows, and any number of columns."""
    cdef const float *rows[ATTENTION_ROWS]
    cdef ortlet_run run = ortlet_run(0, depth)
    cdef size_t i, left = gemm.columns
    for i in range(gemm.rows):
        rows[i] = a + <Py_ssize_t>i * a_stride
    gemm.a, gemm.runs, gemm.run_count = rows, &run, 1
    gemm.residual, gemm.low, gemm.high = NULL, -INFINITY, INFINITY
    while left:
        gemm.columns = min(left, kernels.gemm.panel_vectors * kernels.lanes)
        gemm.next_w, gemm.next_bytes = gemm.w, 0
        kernels.gemm.multiply(&gemm)
        gemm.w += gemm.columns
        gemm.c += gemm.columns
        if gemm.initial != NULL:
            gemm.initial += gemm.columns
        left -= gemm.columns


@cython.final
cdef class AttentionStep(Step):
    """y = softmax(q * k + bias) * v for each head, in float32. Only a few rows of scores ever exist at a time.

    All are views of shape [heads..., rows, columns], so `k` has a column for each key. The first query sees `horizon`
    keys, and each of the others one more. A unit is the share of one of the plan's threads, with its own scratch.
    A bias that `is_mask` is not added: it replaces the scores where it is not 0, so that it hides even a NaN.
    """

    cdef Tensor q, k, v, bias
    cdef Matrices q_layout, k_layout, v_layout, bias_layout, y_layout
    cdef Py_ssize_t horizon, blocks, score_stride, value_stride
    cdef bint is_mask

    def __init__(self, Tensor q not None, Tensor k not None, Tensor v not None, Tensor bias, Tensor y not None,
                 Py_ssize_t horizon, Recorder plan not None, bint is_mask=False):
        cdef Tensor operand
        self.connect([q, k, v, bias], [y])
        for operand in (*self.reads, y):
            require(operand.code == FLOAT and operand.size and operand.rank == y.rank >= 2
                    and operand.shape[:y.rank - 2] == y.shape[:y.rank - 2], self, "float32 matrices for the same heads")
        self.q, self.k, self.v, self.bias, self.is_mask = q, k, v, bias, is_mask and bias is not None
        self.q_layout, self.k_layout, self.v_layout = matrices_of(q), matrices_of(k), matrices_of(v)
        self.y_layout = matrices_of(y)
        cdef Py_ssize_t queries = self.q_layout.rows, keys = self.k_layout.columns
        require(self.q_layout.columns == self.k_layout.rows and self.v_layout.rows == keys and horizon > 0
                and self.y_layout.rows == queries and self.y_layout.columns == self.v_layout.columns, self,
                "sizes that match")
        require(self.q_layout.column_stride == self.y_layout.column_stride == 1 and self.y_layout.row_stride >= 0, self,
                "dense rows")
        if bias is not None:
            self.bias_layout = matrices_of(bias)
            require(self.bias_layout.rows == queries and self.bias_layout.columns == keys
                    and self.bias_layout.column_stride == 1 and self.bias_layout.row_stride >= 0, self,
                    "a dense row of biases for each query")

        self.horizon, self.blocks = min(horizon, keys), divide_up(queries, ATTENTION_ROWS)
        # An odd number of cache lines keeps the rows from competing for the same few sets.
        self.score_stride = checked_multiply(divide_up(keys, LINE_FLOATS) | 1, LINE_FLOATS)
        self.value_stride = checked_multiply(divide_up(self.v_layout.columns, LINE_FLOATS), LINE_FLOATS)
        self.units = min(self.y_layout.heads.size * self.blocks, max(plan.policy.threads, 1))
        self.cost = <double>keys * (q.size + y.size + 24.0 * self.y_layout.heads.size * queries)
        self.scratch = dense_tensor(FLOAT, (self.units, checked_add(
            checked_multiply(checked_add(ATTENTION_ROWS, self.k_layout.rows), self.score_stride),
            checked_multiply(keys, self.value_stride))), None)

    cdef void work(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef float *scores = floats(self.scratch, call, start * self.scratch.extents[1])
        cdef float *keys = scores + ATTENTION_ROWS * self.score_stride
        cdef float *values = keys + self.k_layout.rows * self.score_stride
        cdef int64_t total = self.y_layout.heads.size * self.blocks
        cdef Py_ssize_t block, head, first = total * start // self.units
        memset(scores, 0, 4 * self.scratch.extents[1])  # stray subnormal numbers in the padding would be slow
        for block in range(first, total * stop // self.units):
            head = block // self.blocks
            if block == first or block % self.blocks == 0:
                copy_matrix(&self.k_layout, matrix_row(self.k, &self.k_layout, call, head, 0), keys, self.score_stride)
                copy_matrix(&self.v_layout, matrix_row(self.v, &self.v_layout, call, head, 0), values,
                            self.value_stride)
            self.attend(call, head, block % self.blocks * ATTENTION_ROWS, scores, keys, values)

    cdef void attend(self, Call *call, Py_ssize_t head, Py_ssize_t row, float *scores, const float *keys,
                     const float *values) noexcept nogil:
        cdef Py_ssize_t i, seen, rows = min(<Py_ssize_t>ATTENTION_ROWS, self.q_layout.rows - row)
        cdef Py_ssize_t visible = min(self.horizon + row + rows - 1, self.k_layout.columns)
        cdef ortlet_gemm gemm
        gemm.rows, gemm.columns, gemm.w, gemm.w_stride = rows, visible, keys, self.score_stride
        gemm.c, gemm.c_stride, gemm.initial = scores, self.score_stride, NULL
        if self.bias is not None and not self.is_mask:
            gemm.initial = matrix_row(self.bias, &self.bias_layout, call, head, row)
            gemm.initial_stride = self.bias_layout.row_stride
        multiply_rows(gemm, matrix_row(self.q, &self.q_layout, call, head, row), self.q_layout.row_stride,
                      self.q_layout.columns)

        cdef const float *mask = matrix_row(self.bias, &self.bias_layout, call, head, row) if self.is_mask else NULL
        for i in range(rows):
            seen = min(self.horizon + row + i, visible)
            if self.is_mask:
                kernels.masked_softmax(seen, mask + i * self.bias_layout.row_stride, scores + i * self.score_stride)
            else:
                kernels.softmax(seen, scores + i * self.score_stride, scores + i * self.score_stride)
            if seen < visible:
                memset(scores + i * self.score_stride + seen, 0, 4 * (visible - seen))

        gemm.columns, gemm.w, gemm.w_stride, gemm.initial = self.v_layout.columns, values, self.value_stride, NULL
        gemm.c, gemm.c_stride = matrix_row(self.output, &self.y_layout, call, head, row), self.y_layout.row_stride
        multiply_rows(gemm, scores, self.score_stride, visible)
