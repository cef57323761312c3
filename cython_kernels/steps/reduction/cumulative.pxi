cdef extern from "ukernels/cumulative.h" nogil:
    struct ortlet_accumulation:
        const char *name
        uint8_t type
        void (*run)(size_t count, size_t n, const void *x, ptrdiff_t stride, void *y, int exclusive) noexcept nogil
    const ortlet_accumulation *ortlet_accumulations


@cython.final
cdef class CumulativeStep(Step):
    """y[outer, n, inner] = the running "sum", "product" or "log_sum_exp" along n of x[outer, n, inner]."""

    cdef Tensor x
    cdef const ortlet_accumulation *accumulation
    cdef Py_ssize_t bands
    cdef bint exclusive, reverse

    def __init__(self, str name, Tensor x not None, Tensor y not None, bint exclusive, bint reverse):
        cdef const ortlet_accumulation *row = ortlet_accumulations
        self.connect([x], [y])
        while row.name != NULL and (row.type != x.code or strcmp(row.name, name.encode())):
            row += 1
        if row.name == NULL:
            raise Unsupported(f"there is no running {name} of {x.dtype}")
        require(is_dense(x, y.code, 3) and y.is_whole() and y.size == x.size, self, "dense tensors that match")
        self.x, self.accumulation, self.exclusive, self.reverse = x, row, exclusive, reverse
        self.bands = divide_up(x.extents[2], REDUCE_BAND_COLUMNS)
        self.units, self.cost = x.extents[0] * self.bands, 16.0 * x.size

    cdef void work(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t n = self.x.extents[1], inner = self.x.extents[2], unit, column, first
        for unit in range(start, stop):
            column = unit % self.bands * REDUCE_BAND_COLUMNS
            first = ((unit // self.bands * n + (n - 1 if self.reverse else 0)) * inner + column) * self.x.itemsize
            self.accumulation.run(min(REDUCE_BAND_COLUMNS, inner - column), n, address(self.x, call) + first,
                                  -inner if self.reverse else inner, address(self.output, call) + first, self.exclusive)
