cdef extern from "ukernels/ranking.h" nogil:
    struct ortlet_ranking:
        size_t n, k
        bint largest
        const ortlet_reduction *extreme
    struct ortlet_ranked:
        uint64_t position
    void ortlet_rank(const ortlet_ranking *, const void *x, ortlet_ranked *best)


@cython.final
cdef class RankStep(Step):
    """positions[row, k] and values[row, k] = the k largest or smallest of x[row, n], best first."""

    cdef Tensor x, values
    cdef ortlet_ranking job

    def __init__(self, Tensor x not None, Tensor positions not None, Tensor values not None, bint largest):
        self.connect([x], [positions, values])
        require(is_dense(x, values.code, 2) and is_dense(values, x.code, 2) and is_dense(positions, INT64, 2)
                and positions.shape == values.shape and values.extents[0] == x.extents[0]
                and values.extents[1] <= x.extents[1], self, "dense matrices that match")
        self.x, self.values = x, values
        self.scratch = dense_tensor(UINT8, (values.size, sizeof(ortlet_ranked)), None)
        self.job = ortlet_ranking(x.extents[1], values.extents[1], largest,
                                  find_reduction("max" if largest else "min", x))
        self.units, self.cost = x.extents[0], 8.0 * x.size + 400.0 * values.size

    cdef void work(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t row, i, k = self.job.k, itemsize = self.x.itemsize
        cdef ortlet_ranked *best = <ortlet_ranked *>address(self.scratch, call) + start * k
        cdef int64_t *positions = <int64_t *>address(self.output, call)
        cdef char *values = address(self.values, call)
        cdef const char *x
        for row in range(start, stop):
            x = address(self.x, call) + row * self.x.extents[1] * itemsize
            ortlet_rank(&self.job, x, best)
            for i in range(k):
                positions[row * k + i] = best[i].position
                memcpy(values + (row * k + i) * itemsize, x + best[i].position * itemsize, itemsize)
