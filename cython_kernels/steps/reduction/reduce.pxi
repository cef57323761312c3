cdef enum:
    REDUCE_BAND_COLUMNS = 256
    SHORT_ROW = 4  # up to this length, transposing rows costs less than combining the lanes of each
    WIDE_ROW = 64  # a whole number of vectors on every processor


cdef const ortlet_reduction *find_reduction(str name, Tensor x) except NULL:
    cdef const ortlet_reduction *row
    cdef bytes wanted = name.encode()
    cdef int table
    for table in range(2):
        row = ortlet_portable_reductions if table else kernels.reductions
        while row.name != NULL:
            if row.type == x.code and strcmp(row.name, wanted) == 0:
                return row
            row += 1
    raise Unsupported(f"there is no {name} of {x.dtype}")


@cython.final
cdef class ReduceStep(Step):
    """y[outer, inner] = the "sum", "product", "max" or "min" over n of x[outer, n, inner]."""

    cdef Tensor x
    cdef const ortlet_reduction *reduction
    cdef Py_ssize_t bands

    def __init__(self, str name, Tensor x not None, Tensor y not None):
        self.connect([x], [y])
        self.reduction = find_reduction(name, x)
        require(is_dense(x, y.code, 3) and y.is_whole() and y.size == checked_multiply(x.extents[0], x.extents[2]),
                self, "dense tensors that match")
        self.x, self.bands = x, divide_up(x.extents[2], REDUCE_BAND_COLUMNS)
        self.units, self.cost = x.extents[0] * self.bands, 2.0 * x.size
        self.allow_epilogue()

    cdef void work(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t n = self.x.extents[1], inner = self.x.extents[2], itemsize = self.x.itemsize
        cdef Py_ssize_t unit, outer, column, columns
        cdef const char *x = address(self.x, call)
        cdef char *y = address(self.output, call)
        if inner == 1:
            self.reduce_rows(stop - start, x + start * n * itemsize, y + start * itemsize)
            self.finish(call, frame, start, stop - start)
            return
        for unit in range(start, stop):
            outer, column = unit // self.bands, unit % self.bands * REDUCE_BAND_COLUMNS
            columns = min(REDUCE_BAND_COLUMNS, inner - column)
            self.reduce_columns(columns, x + (outer * n * inner + column) * itemsize,
                                y + (outer * inner + column) * itemsize)
            self.finish(call, frame, outer * inner + column, columns)

    cdef void reduce_rows(self, Py_ssize_t count, const char *x, char *y) noexcept nogil:
        cdef float transposed[SHORT_ROW * REDUCE_BAND_COLUMNS]
        cdef Py_ssize_t i, j, rows, n = self.x.extents[1]
        if n > SHORT_ROW or self.x.code != FLOAT:
            self.reduction.rows(count, n, x, y)
            return
        while count:
            rows = min(count, REDUCE_BAND_COLUMNS)
            for j in range(n):
                for i in range(rows):
                    transposed[j * rows + i] = (<const float *>x)[i * n + j]
            self.reduction.columns(rows, n, transposed, rows, y)
            x, y, count = x + rows * n * sizeof(float), y + rows * sizeof(float), count - rows

    cdef void reduce_columns(self, Py_ssize_t count, const char *x, char *y) noexcept nogil:
        """Rows too narrow to fill the vectors are first taken several at a time, as one wide row."""
        cdef float partial[2 * WIDE_ROW]
        cdef Py_ssize_t n = self.x.extents[1], inner = self.x.extents[2], joined = WIDE_ROW // inner
        if joined < 2 or n < 4 * joined or self.x.code != FLOAT:
            self.reduction.columns(count, n, x, inner, y)
            return
        self.reduction.columns(joined * inner, n // joined, x, joined * inner, partial)
        cdef Py_ssize_t left = n % joined
        memcpy(&partial[joined * inner], <const float *>x + (n - left) * inner, left * inner * sizeof(float))
        self.reduction.columns(inner, joined + left, partial, inner, y)
