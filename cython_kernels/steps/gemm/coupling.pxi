from libc.math cimport fabs

cdef enum:
    MOST_COUPLING_BANDS = 32  # each has scratch of its own


@cython.final
cdef class CouplingStep(Step):
    """y[row, class] = the probability of each class, from odds[row, pair] that the first of each pair of them wins."""

    cdef Tensor odds

    def __init__(self, Tensor odds not None, Tensor y not None):
        self.connect([odds], [y])
        require(is_dense(odds, FLOAT, 2) and is_dense(y, FLOAT, 2)
                and odds.shape == (y.shape[0], y.shape[1] * (y.shape[1] - 1) // 2), self, "odds for each pair")
        self.odds, self.units, self.cost = odds, min(y.extents[0], MOST_COUPLING_BANDS), 400.0 * odds.size
        self.scratch = dense_tensor(UINT8, (self.units, y.extents[1] + 2, y.extents[1], sizeof(double)), None)

    cdef void work(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t i, classes = self.output.extents[1]
        cdef int64_t row, rows = self.output.extents[0]
        cdef double *p = <double *>address(self.scratch, call) + start * (classes + 2) * classes
        for row in range(rows * start // self.units, rows * stop // self.units):
            couple(classes, floats(self.odds, call, row * self.odds.extents[1]), p, p + classes, p + 2 * classes)
            for i in range(classes):
                floats(self.output, call)[row * classes + i] = <float>p[i]


cdef void couple(Py_ssize_t n, const float *odds, double *p, double *gradient, double *q) noexcept nogil:
    """The second method of Wu, Lin and Weng (2004), to libsvm's tolerance: p minimizes p'Qp, and sums to 1."""
    cdef Py_ssize_t i, j, _
    cdef double first, level, change, shrink
    cdef bint is_settled
    for i in range(n):
        p[i], q[i * n + i] = 1.0 / n, 0
    for i in range(n):
        for j in range(i + 1, n):
            first = odds[0]
            odds += 1
            q[i * n + i] += (1 - first) * (1 - first)
            q[j * n + j] += first * first
            q[i * n + j] = q[j * n + i] = -first * (1 - first)
    for _ in range(max(100, n)):
        level, is_settled = 0, True
        for i in range(n):
            gradient[i] = 0
            for j in range(n):
                gradient[i] += q[i * n + j] * p[j]
            level += gradient[i] * p[i]
        for i in range(n):
            is_settled &= not fabs(gradient[i] - level) >= 0.005 / n  # NaN settles it too
        if is_settled:
            return
        for i in range(n):
            change = (level - gradient[i]) / q[i * n + i]
            shrink = 1 / (1 + change)
            level = (level + change * (change * q[i * n + i] + 2 * gradient[i])) * shrink * shrink
            p[i] += change
            for j in range(n):
                p[j] *= shrink
                gradient[j] = (gradient[j] + change * q[i * n + j]) * shrink
