@cython.final
cdef class SoftmaxStep(Step):
    """y = the softmax of x along its last axis."""

    cdef Tensor x
    cdef Py_ssize_t length
    cdef bint logarithm

    def __init__(self, Tensor x not None, Tensor y not None):
        self.connect([x], [y])
        require(x.rank > 0 and x.shape == y.shape and is_dense(x, FLOAT, x.rank) and is_dense(y, FLOAT, x.rank), self,
                "dense float32 tensors of one shape")
        self.x, self.length = x, x.extents[x.rank - 1]
        if x.size:
            self.units, self.cost = x.size // self.length, 24.0 * x.size

    cdef void work(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t row
        kernel = kernels.normalize.log_softmax if self.logarithm else kernels.softmax
        for row in range(start, stop):
            kernel(self.length, floats(self.x, call, row * self.length), floats(self.output, call, row * self.length))


def log_softmax_step(Tensor x not None, Tensor y not None):
    cdef SoftmaxStep step = SoftmaxStep(x, y)
    step.logarithm = True
    return step
