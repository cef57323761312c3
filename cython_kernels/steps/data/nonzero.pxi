# Selecting by value. Finding what is true takes two steps, since the count decides the shape of the positions.

@cython.final
cdef class CountStep(Step):
    """y = how many elements of a mask are true."""

    cdef Tensor mask

    def __init__(self, Tensor mask not None, Tensor y not None):
        self.connect([mask], [y])
        require(is_dense(mask, BOOL, mask.rank) and is_dense(y, INT64, 0), self, "a dense mask and an int64")
        self.mask, self.units, self.cost = mask, 1, mask.size

    cdef void work(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef const char *mask = address(self.mask, call)
        cdef Py_ssize_t i, count = 0
        for i in range(self.mask.size):
            count += mask[i] != 0
        (<int64_t *>address(self.output, call))[0] = count


@cython.final
cdef class NonZeroStep(Step):
    """y[axis, i] = the coordinates of the true elements of a mask, in row-major order."""

    cdef Tensor mask

    def __init__(self, Tensor mask not None, Tensor y not None):
        self.connect([mask], [y])
        require(is_dense(mask, BOOL, mask.rank) and is_dense(y, INT64, 2) and y.extents[0] == mask.rank,
                self, "a dense mask, and a row for each of its axes")
        self.mask, self.units, self.cost = mask, y.size != 0, 4.0 * mask.size + 4.0 * y.size

    cdef void work(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef const char *mask = address(self.mask, call)
        cdef int64_t *y = <int64_t *>address(self.output, call)
        cdef Py_ssize_t count = self.output.extents[1], found = 0, i = 0, extent
        cdef int axis
        while i < self.mask.size and found < count:  # without a branch on the mask, which could not be predicted
            y[found] = i
            found += mask[i] != 0
            i += 1
        if found < count:
            report_fault(call, "a mask that had {} true elements now has {}", count, found)
            return
        for axis in range(self.mask.rank - 1, 0, -1):
            extent = self.mask.extents[axis]
            for i in range(count):
                y[axis * count + i], y[i] = y[i] % extent, y[i] // extent
