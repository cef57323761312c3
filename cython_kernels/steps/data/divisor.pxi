@cython.final
cdef class DivisorStep(Step):
    """y = x, which are 64-bit integers. The call fails if any is zero, which an elementwise program cannot report."""

    cdef Tensor x

    def __init__(self, Tensor x not None, Tensor y not None):
        self.connect([x], [y])
        require(x.itemsize == 8 and is_dense(x, y.code, x.rank) and y.is_whole() and y.size == x.size, self,
                "dense 64-bit tensors that match")
        self.x, self.units, self.cost = x, x.size, 8.0 * x.size

    cdef void work(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef const int64_t *x = <const int64_t *>address(self.x, call)
        cdef int64_t *y = <int64_t *>address(self.output, call)
        cdef Py_ssize_t i
        for i in range(start, stop):
            y[i] = x[i]
            if x[i] == 0:
                report_fault(call, "an integer is divided by zero", 0, 0)
