cdef extern from "ukernels/normalize.h" nogil:
    struct ortlet_normalization:
        size_t length
        const float *scale
        const float *bias
        float epsilon
        bint centered
    struct ortlet_normalize_kernels:
        void (*rows)(const ortlet_normalization *, size_t count, const float *x, float *y) noexcept nogil
        void (*log_softmax)(size_t n, const float *x, float *y) noexcept nogil

cdef enum:
    NORMALIZE_BAND_ELEMENTS = 4096  # still in the first-level cache when the epilogue comes to them


@cython.final
cdef class NormalizeStep(Step):
    """y = (x - mean) / sqrt(variance + epsilon) * scale + bias, by rows. The mean counts as 0 unless `centered`."""

    cdef Tensor x, scale, bias
    cdef ortlet_normalization job

    def __init__(self, Tensor x not None, Tensor scale, Tensor bias, Tensor y not None, float epsilon, bint centered):
        cdef Tensor row
        self.connect([x, scale, bias], [y])
        require(is_dense(x, FLOAT, 2) and y.code == FLOAT and y.is_whole() and y.size == x.size, self,
                "dense float32 tensors of one size")
        for row in (scale, bias):
            require(row is None or is_dense(row, FLOAT, row.rank) and row.size == x.extents[1], self,
                    "a dense row of scales, and of biases")
        self.x, self.scale, self.bias = x, scale, bias
        self.job = ortlet_normalization(x.extents[1], NULL, NULL, epsilon, centered)
        self.units, self.cost = x.extents[0], 8.0 * x.size
        self.allow_epilogue()

    cdef void work(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef ortlet_normalization job = self.job
        cdef Py_ssize_t rows, n = job.length
        job.scale, job.bias = floats(self.scale, call), floats(self.bias, call)
        while start < stop:
            rows = min(stop - start, divide_up(NORMALIZE_BAND_ELEMENTS, n))
            kernels.normalize.rows(&job, rows, floats(self.x, call, start * n), floats(self.output, call, start * n))
            self.finish(call, frame, start * n, rows * n)
            start += rows
