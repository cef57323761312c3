@cython.final
cdef class ArgMaxStep(Step):
    """y[outer, inner] = where x[outer, n, inner] first has its maximum along n. NaN is larger than any number."""

    cdef Tensor x

    def __init__(self, Tensor x not None, Tensor y not None):
        self.connect([x], [y])
        require(is_dense(x, FLOAT, 3) and is_dense(y, INT64, 2) and y.shape == (x.extents[0], x.extents[2])
                and 1 <= x.extents[1] <= 0x7FFFFFFF, self, "dense tensors that match")
        self.x, self.units, self.cost = x, y.size, 8.0 * x.size

    cdef void work(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t count, n = self.x.extents[1], inner = self.x.extents[2]
        cdef int64_t *y = <int64_t *>address(self.output, call)
        if inner == 1:
            kernels.argmax(stop - start, n, floats(self.x, call, start * n), n, 1, y + start)
            return
        while start < stop:
            count = min(stop - start, inner - start % inner)
            kernels.argmax(count, n, floats(self.x, call, start // inner * n * inner + start % inner), 1, inner,
                           y + start)
            start += count
