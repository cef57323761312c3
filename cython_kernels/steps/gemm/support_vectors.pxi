# The two products of a support vector machine. Through a GEMM, rounding would turn a tie between classes into a win.

cdef extern from "ukernels/support_vectors.h" nogil:
    enum: ORTLET_DISTANCE_VECTORS
    struct ortlet_support_vector_kernels:
        void (*squared_distances)(size_t rows, size_t depth, const float *x, const float *panel, float *y,
                                  size_t y_stride) noexcept nogil
        float (*precise_dot)(size_t n, const float *a, const float *b) noexcept nogil

cdef enum:
    DISTANCE_BLOCK_ROWS = 48  # that share one pass over the support vectors


@cython.final
cdef class DistanceStep(Step):
    """y[m, n] = the squared distance from row m of x to column n of w, which is [panels, depth, two vectors]."""

    cdef Tensor x, w

    def __init__(self, Tensor x not None, Tensor w not None, Tensor y not None):
        self.connect([x, w], [y])
        require(is_dense(x, FLOAT, 2) and is_dense(w, FLOAT, 3) and is_dense(y, FLOAT, 2), self, "dense float32")
        require(w.extents[1] == x.extents[1] and w.extents[2] == <Py_ssize_t>kernels.lanes * ORTLET_DISTANCE_VECTORS
                and y.shape == (x.extents[0], w.extents[0] * w.extents[2]), self, "shapes that match whole panels")
        self.x, self.w = x, w
        self.units = divide_up(x.extents[0], DISTANCE_BLOCK_ROWS) * w.extents[0]
        self.cost = 2.0 * y.size * x.extents[1]

    cdef void work(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t unit, row, column, depth = self.x.extents[1], columns = self.output.extents[1]
        for unit in range(start, stop):
            row, column = unit // self.w.extents[0] * DISTANCE_BLOCK_ROWS, unit % self.w.extents[0] * self.w.extents[2]
            kernels.support_vectors.squared_distances(
                min(self.x.extents[0] - row, DISTANCE_BLOCK_ROWS), depth, floats(self.x, call, row * depth),
                floats(self.w, call, column * depth), floats(self.output, call, row * columns + column), columns)


@cython.final
cdef class PreciseDotStep(Step):
    """y[m, n] = the sum over k of a[m, k] * b[n, k], taken in double."""

    cdef Tensor a, b

    def __init__(self, Tensor a not None, Tensor b not None, Tensor y not None):
        self.connect([a, b], [y])
        require(a.code == b.code == FLOAT and a.rank == b.rank == 2 and a.extents[1] == b.extents[1]
                and is_dense(y, FLOAT, 2) and y.shape == (a.extents[0], b.extents[0]), self, "float32 that matches")
        require(y.size == 0 or a.extents[1] <= 1 or a.byte_strides[1] == b.byte_strides[1] == 4, self, "dense rows")
        self.a, self.b, self.units, self.cost = a, b, a.extents[0], 4.0 * y.size * a.extents[1]

    cdef void work(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t row, column, columns = self.b.extents[0]
        for row in range(start, stop):
            for column in range(columns):
                floats(self.output, call)[row * columns + column] = kernels.support_vectors.precise_dot(
                    self.a.extents[1], floats(self.a, call, row * self.a.byte_strides[0] // 4),
                    floats(self.b, call, column * self.b.byte_strides[0] // 4))
