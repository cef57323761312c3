cdef extern from "ukernels/generic_gemm.h" nogil:
    enum: ORTLET_GENERIC_ROWS
    ctypedef void (*ortlet_generic_gemm_kernel)(size_t rows, size_t depth, size_t columns, const void **a,
                                                const void *b, void *c) noexcept nogil
    struct ortlet_generic_gemm_kernels:
        ortlet_generic_gemm_kernel doubles, integers_32, integers_64


@cython.final
cdef class GenericGemmStep(Step):
    """c[batch..., m, n] = a[batch..., m, k] times b[batch..., k, n] in double, int32 or a 64-bit integer."""

    cdef Tensor a, b
    cdef StridedLoop a_rows, b_batches
    cdef Py_ssize_t tiles  # in each matrix
    cdef ortlet_generic_gemm_kernel multiply

    def __init__(self, Tensor a not None, Tensor b not None, Tensor c not None):
        cdef StridedLoop row, matrix
        self.connect([a, b], [c])
        require(a.code == b.code == c.code and c.code in (DOUBLE, INT32, INT64, UINT64), self, "one wide type")
        require(c.rank >= 2 and a.rank == b.rank == c.rank and c.contiguous()
                and a.shape[:c.rank - 1] == c.shape[:c.rank - 1]
                and b.shape == (*c.shape[:c.rank - 2], a.extents[a.rank - 1], c.extents[c.rank - 1]), self,
                "shapes that match")
        a.loop_over(&row, a.rank - 1, a.rank)
        b.loop_over(&matrix, b.rank - 2, b.rank)
        require(c.size == 0 or loop_is_dense(&row, c.itemsize) and loop_is_dense(&matrix, c.itemsize), self,
                "dense rows and matrices")
        a.loop_over(&self.a_rows, 0, a.rank - 1)
        b.loop_over(&self.b_batches, 0, b.rank - 2)
        self.multiply = (kernels.generic_gemm.doubles if c.code == DOUBLE else
                         kernels.generic_gemm.integers_32 if c.code == INT32 else kernels.generic_gemm.integers_64)
        self.a, self.b, self.tiles = a, b, divide_up(c.extents[c.rank - 2], ORTLET_GENERIC_ROWS)
        self.units, self.cost = self.b_batches.size * self.tiles, 4.0 * c.size * row.size

    cdef void work(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef const void *a[ORTLET_GENERIC_ROWS]
        cdef int last = self.output.rank - 1
        cdef Py_ssize_t unit, first, row, count
        cdef Py_ssize_t rows = self.output.extents[last - 1], columns = self.output.extents[last]
        for unit in range(start, stop):
            first = unit % self.tiles * ORTLET_GENERIC_ROWS
            row, count = unit // self.tiles * rows + first, min(rows - first, ORTLET_GENERIC_ROWS)
            loop_addresses(&self.a_rows, address(self.a, call), row, count, a)
            self.multiply(count, self.a.extents[last], columns, a,
                          address(self.b, call) + loop_offset(&self.b_batches, unit // self.tiles),
                          address(self.output, call) + row * columns * self.output.itemsize)
