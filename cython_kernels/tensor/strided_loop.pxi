# Strided loops: the one way that steps visit strided memory.

cpdef enum:
    MAX_RANK = 16


cdef struct StridedLoop:
    # Nested loops, outermost first, with neighbours merged where they can be. There is always at least one.
    int rank
    Py_ssize_t size
    Py_ssize_t extents[MAX_RANK]
    Py_ssize_t strides[MAX_RANK]  # in bytes


cdef struct Cursor:
    Py_ssize_t offset  # in bytes
    Py_ssize_t index[MAX_RANK]


cdef inline void loop_begin(StridedLoop *loop) noexcept nogil:
    loop.rank = 1
    loop.size = loop.extents[0] = 1
    loop.strides[0] = 0


cdef inline void loop_nest(StridedLoop *loop, Py_ssize_t extent, Py_ssize_t stride, bint may_merge=True) noexcept nogil:
    """Adds a loop inside the others."""
    cdef int last = loop.rank - 1
    if extent == 1:
        return
    if loop.size == 1 or (may_merge and loop.strides[last] == extent * stride):
        loop.extents[last] *= extent
        loop.strides[last] = stride
    else:
        loop.extents[last + 1] = extent
        loop.strides[last + 1] = stride
        loop.rank += 1
    loop.size *= extent


cdef inline bint loop_is_dense(const StridedLoop *loop, Py_ssize_t itemsize) noexcept nogil:
    return loop.size <= 1 or (loop.rank == 1 and loop.strides[0] == itemsize)


cdef inline Py_ssize_t loop_offset(const StridedLoop *loop, Py_ssize_t position) noexcept nogil:
    cdef Py_ssize_t offset = 0
    cdef int axis
    for axis in range(loop.rank - 1, 0, -1):
        offset += position % loop.extents[axis] * loop.strides[axis]
        position //= loop.extents[axis]
    return offset + position * loop.strides[0]


cdef inline void cursor_seek(Cursor *cursor, const StridedLoop *loop, Py_ssize_t position) noexcept nogil:
    cdef int axis
    cursor.offset = 0
    for axis in range(loop.rank - 1, 0, -1):
        cursor.index[axis] = position % loop.extents[axis]
        cursor.offset += cursor.index[axis] * loop.strides[axis]
        position //= loop.extents[axis]
    cursor.index[0] = position
    cursor.offset += position * loop.strides[0]


cdef inline Py_ssize_t cursor_run(const Cursor *cursor, const StridedLoop *loop) noexcept nogil:
    """How many positions are left in the innermost loop."""
    return loop.extents[loop.rank - 1] - cursor.index[loop.rank - 1]


cdef inline void cursor_advance(Cursor *cursor, const StridedLoop *loop, Py_ssize_t count) noexcept nogil:
    """Moves on by no more than the current run."""
    cdef int axis = loop.rank - 1
    cursor.index[axis] += count
    cursor.offset += count * loop.strides[axis]
    while axis > 0 and cursor.index[axis] == loop.extents[axis]:
        cursor.offset += loop.strides[axis - 1] - loop.extents[axis] * loop.strides[axis]
        cursor.index[axis] = 0
        axis -= 1
        cursor.index[axis] += 1


cdef inline void loop_addresses(const StridedLoop *loop, const char *base, Py_ssize_t start, Py_ssize_t count,
                                const void **addresses) noexcept nogil:
    """Lists where `count` positions of a loop lie. There must be at least one."""
    cdef Cursor cursor
    cdef Py_ssize_t i, run, stride = loop.strides[loop.rank - 1]
    cursor_seek(&cursor, loop, start)
    while count:
        run = min(count, cursor_run(&cursor, loop))
        for i in range(run):
            addresses[i] = base + cursor.offset + i * stride
        cursor_advance(&cursor, loop, run)
        addresses += run
        count -= run


cdef extern from "ukernels/copy.h" nogil:
    struct ortlet_plane:
        size_t rows, columns, itemsize
        ptrdiff_t x_row_stride, x_column_stride, y_row_stride, y_column_stride
    void ortlet_copy_plane(const ortlet_plane *plane, const void *x, void *y)
    void ortlet_copy_run(size_t n, size_t itemsize, const void *x, ptrdiff_t x_stride, void *y, ptrdiff_t y_stride)


cdef void loop_gather(const StridedLoop *loop, const char *source, Py_ssize_t start, Py_ssize_t count,
                      Py_ssize_t itemsize, char *dense) noexcept nogil:
    """Copies the elements at `count` positions of a loop to consecutive memory."""
    cdef Cursor cursor
    cdef ortlet_plane plane
    cdef Py_ssize_t run, rows, last = loop.rank - 1, length = loop.extents[last]
    if count:
        cursor_seek(&cursor, loop, start)
    while count:
        run = min(count, cursor_run(&cursor, loop))
        if last and run == length and count >= 2 * run:  # whole runs go together, since they may be short
            rows = min(count // run, loop.extents[last - 1] - cursor.index[last - 1])
            plane = ortlet_plane(rows, run, itemsize, loop.strides[last - 1], loop.strides[last], run * itemsize,
                                 itemsize)
            ortlet_copy_plane(&plane, source + cursor.offset, dense)
            cursor.index[last - 1] += rows - 1
            cursor.offset += (rows - 1) * loop.strides[last - 1]
            dense += (rows - 1) * run * itemsize
            count -= (rows - 1) * run
        else:
            ortlet_copy_run(run, itemsize, source + cursor.offset, loop.strides[last], dense, itemsize)
        cursor_advance(&cursor, loop, run)
        dense += run * itemsize
        count -= run
