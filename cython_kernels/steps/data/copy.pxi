cdef enum:
    SMALLEST_COPY_PLANE = 32  # that repays a call. Otherwise the longest loop gives the rows
    FEWEST_COPY_ROWS = 4  # of a larger plane that is no transposition. Otherwise the next loop out gives them
    COPY_BAND_ELEMENTS = 32768  # long enough for the prefetcher to follow each row that a transposition reads


@cython.final
cdef class CopyStep(Step):
    """y = x, for any two views of one shape: the driver of every transposition, fill, join and packing."""

    cdef Tensor x
    cdef ortlet_plane plane
    cdef StridedLoop x_planes, y_planes
    cdef Py_ssize_t band_rows, bands

    def __init__(self, Tensor x not None, Tensor y not None):
        require(x.code == y.code and x.rank == y.rank and x.begins_like(y, y.rank), self, "one type and shape")
        self.connect([x], [y])
        self.x = x
        if y.size:
            self.find_planes(x, y)
            self.band_rows = round_up(divide_up(COPY_BAND_ELEMENTS, self.plane.columns), 16)
            if <Py_ssize_t>self.plane.rows < 2 * self.band_rows:  # a second band would read the same lines again
                self.band_rows = self.plane.rows
            self.bands = divide_up(self.plane.rows, self.band_rows)
            self.units, self.cost = self.y_planes.size * self.bands, 4.0 * y.size

    cdef void find_planes(self, Tensor x, Tensor y) noexcept:
        """Orders the loops as y lies in memory, merges those that both sides allow, and picks the inner two."""
        cdef StridedLoop source, target
        cdef int order[MAX_RANK]
        cdef int i, axis, rows, columns
        cdef bint merges
        y.memory_order(order)
        loop_begin(&source)
        loop_begin(&target)
        for axis in order[:y.rank]:
            merges = (source.strides[source.rank - 1] == x.extents[axis] * x.byte_strides[axis] and
                      target.strides[target.rank - 1] == y.extents[axis] * y.byte_strides[axis])
            loop_nest(&source, x.extents[axis], x.byte_strides[axis], merges)
            loop_nest(&target, y.extents[axis], y.byte_strides[axis], merges)

        columns, rows = target.rank - 1, target.rank - 2
        if source.strides[columns] != x.itemsize:  # a transposition: take the loop in which x is dense
            for i in range(columns):
                if source.strides[i] == x.itemsize:
                    rows = i
        if rows > 0 and target.extents[rows] * target.extents[columns] < SMALLEST_COPY_PLANE:
            for i in range(columns):
                if target.extents[i] >= target.extents[rows]:
                    rows = i
        elif rows > 0 and target.extents[rows] < FEWEST_COPY_ROWS and source.strides[columns] == x.itemsize:
            rows -= target.extents[rows - 1] > target.extents[rows] and target.extents[columns] * x.itemsize <= 128
        self.plane = ortlet_plane(1, target.extents[columns], x.itemsize, 0, source.strides[columns],
                                  0, target.strides[columns])
        if rows >= 0:
            self.plane.rows = target.extents[rows]
            self.plane.x_row_stride, self.plane.y_row_stride = source.strides[rows], target.strides[rows]
        loop_begin(&self.x_planes)
        loop_begin(&self.y_planes)
        for i in range(columns):
            if i != rows:
                loop_nest(&self.x_planes, source.extents[i], source.strides[i])
                loop_nest(&self.y_planes, target.extents[i], target.strides[i])

    cdef void work(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef ortlet_plane band = self.plane
        cdef Py_ssize_t unit, index, row
        for unit in range(start, stop):
            index, row = unit // self.bands, unit % self.bands * self.band_rows
            band.rows = min(self.band_rows, <Py_ssize_t>self.plane.rows - row)
            ortlet_copy_plane(
                &band,
                address(self.x, call) + loop_offset(&self.x_planes, index) + row * band.x_row_stride,
                address(self.output, call) + loop_offset(&self.y_planes, index) + row * band.y_row_stride)
