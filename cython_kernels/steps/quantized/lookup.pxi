cdef enum:
    LOOKUP_BLOCK = 4096


@cython.final
cdef class LookupStep(Step):
    """y = table[x], with each byte of x taken as unsigned."""

    cdef Tensor x, table

    def __init__(self, Tensor x not None, Tensor table not None, Tensor y not None):
        self.connect([x, table], [y])
        require(is_bytes(x) and is_bytes(y) and is_vector(x, x.code, y.size) and is_vector(table, y.code, 256)
                and y.is_whole(), self, "dense bytes and an entry for each value")
        self.x, self.table, self.units, self.cost = x, table, divide_up(y.size, LOOKUP_BLOCK), 16.0 * y.size
        self.allow_epilogue()

    cdef void work(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef const uint8_t *x = <const uint8_t *>address(self.x, call)
        cdef const char *table = address(self.table, call)
        cdef char *y = address(self.output, call)
        cdef Py_ssize_t i, unit, first, count
        for unit in range(start, stop):
            first = unit * LOOKUP_BLOCK
            count = min(LOOKUP_BLOCK, self.x.size - first)
            for i in range(first, first + count):
                y[i] = table[x[i]]
            self.finish(call, frame, first, count)
