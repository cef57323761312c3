cdef enum:
    GEMV_UNIT = 16  # outputs that fill a cache line


@cython.final
cdef class GemvStep(Step):
    """y[n] = sum over k of x[k] * w[n, k], in float32, from weights as they lie in the model."""

    cdef Tensor x, w

    def __init__(self, Tensor x not None, Tensor w not None, Tensor y not None):
        self.connect([x, w], [y])
        require(is_dense(x, FLOAT, 1) and is_dense(w, FLOAT, 2) and y.code == FLOAT and y.is_whole()
                and w.extents[0] == y.size and w.extents[1] == x.size > 0, self, "a dense float32 matrix and vectors")
        self.x, self.w = x, w
        self.units, self.cost = divide_up(y.size, GEMV_UNIT), 5.0 * w.size
        self.allow_epilogue()

    cdef void work(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t first = start * GEMV_UNIT, count = min(stop * GEMV_UNIT, self.output.size) - first
        kernels.gemv(count, self.x.size, floats(self.x, call), floats(self.w, call, first * self.x.size),
                     floats(self.output, call, first))
        self.finish(call, frame, first, count)
