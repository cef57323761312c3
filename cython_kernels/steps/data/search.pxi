@cython.final
cdef class SearchStep(Step):
    """y = the position of each x among the ascending `keys`, or their number if it is none of them. All are int64."""

    cdef Tensor x, keys

    def __init__(self, Tensor x not None, Tensor keys not None, Tensor y not None):
        self.connect([x, keys], [y])
        require(is_dense(x, INT64, 1) and is_dense(keys, INT64, 1) and is_dense(y, INT64, 1) and keys.size
                and x.size == y.size, self, "dense vectors of int64 that match")
        self.x, self.keys, self.units, self.cost = x, keys, x.size, 100.0 * x.size

    cdef void work(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        """All the searches halve their ranges together: none branches, and none waits for its own last load."""
        cdef const int64_t *x = <const int64_t *>address(self.x, call)
        cdef const int64_t *keys = <const int64_t *>address(self.keys, call)
        cdef int64_t *y = <int64_t *>address(self.output, call)
        cdef Py_ssize_t i, half, count = self.keys.size, left = count
        memset(y + start, 0, (stop - start) * sizeof(int64_t))
        while left > 1:
            half = left // 2
            left -= half
            for i in range(start, stop):
                y[i] += half * (keys[y[i] + half] <= x[i])
        for i in range(start, stop):
            y[i] = y[i] if keys[y[i]] == x[i] else count
