# What the float and the integer matrix products share: they go through their rows a block at a time.

cdef enum:
    MAX_BLOCK_ROWS = 240
    # On Zen 5, half or twice any of these moved no network by more than noise.
    FEW_WEIGHT_BYTES = 128 << 10
    STREAMED_BLOCK_BYTES = 28 << 10
    HELD_BLOCK_BYTES = 256 << 10


cdef Py_ssize_t choose_block_rows(Py_ssize_t rows, Py_ssize_t tile, double input_bytes, double output_bytes,
                                  double weight_bytes) noexcept:
    """With few weights, rows stream through the first-level cache. With many, the weights are what streams, past as
    many rows as the second-level cache holds. The first two sizes are those of one row."""
    cdef Py_ssize_t most = max(<Py_ssize_t>(HELD_BLOCK_BYTES / input_bytes), 96)
    if weight_bytes <= FEW_WEIGHT_BYTES:
        most = <Py_ssize_t>(STREAMED_BLOCK_BYTES / (input_bytes + output_bytes))
    most = min(round_up(most + 1, tile), MAX_BLOCK_ROWS // tile * tile)
    return round_up(divide_up(rows, divide_up(rows, most)), tile)


cdef inline bint lie_side_by_side(const StridedLoop *batches, Py_ssize_t columns, Py_ssize_t itemsize,
                                  Py_ssize_t stride) noexcept:
    """Whether matrices of so many columns together fill rows of that stride, as the groups of a convolution do."""
    return batches.rank == 1 and batches.strides[0] == columns * itemsize and batches.size * columns == stride


cdef void finish_block(Step step, Call *call, Frame *frame, Py_ssize_t corner, Py_ssize_t rows, Py_ssize_t columns,
                       Py_ssize_t stride) noexcept nogil:
    """Runs a step's epilogue on a rectangle of its output."""
    cdef Py_ssize_t row
    if columns == stride:
        step.finish(call, frame, corner, rows * columns)
    else:
        for row in range(rows):
            step.finish(call, frame, corner + row * stride, columns)
