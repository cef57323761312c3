cdef extern from "ukernels/overlap.h" nogil:
    enum: ORTLET_BLOCK_BOXES
    struct ortlet_box:
        float low[2]
        float high[2]
    struct ortlet_box_block:
        pass
    bint ortlet_keep_box(ortlet_box_block *blocks, size_t count, ortlet_box box, float limit)


@cython.final
cdef class SuppressStep(Step):
    """y[image, class] = the best boxes that overlap no better one, in order of score and then filled up with -1.

    `limits` holds the highest intersection over union that is allowed, then perhaps a score that a box must beat.
    """

    cdef Tensor boxes, scores, limits
    cdef bint centred

    def __init__(self, Tensor boxes not None, Tensor scores not None, Tensor limits not None, Tensor y not None,
                 bint centred):
        self.connect([boxes, scores, limits], [y])
        require(is_dense(boxes, FLOAT, 3) and is_dense(scores, FLOAT, 3) and is_dense(y, INT64, 3) and
                boxes.shape == (scores.extents[0], scores.extents[2], 4) and y.shape[:2] == scores.shape[:2] and
                is_dense(limits, FLOAT, 1) and limits.size and scores.extents[2] <= 0x7FFFFFFF,
                self, "dense tensors that match")
        self.boxes, self.scores, self.limits, self.centred = boxes, scores, limits, centred
        # Each class has room for a heap of candidates, and then for the boxes that it keeps.
        room = scores.extents[2] + divide_up(y.extents[2], ORTLET_BLOCK_BOXES) * (sizeof(ortlet_box_block) // 4)
        self.scratch = dense_tensor(INT32, (*scores.shape[:2], room), None)
        self.units, self.cost = scores.extents[0] * scores.extents[1], 16.0 * scores.size

    cdef void work(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t unit, i, left, kept, n = self.scores.extents[2], most = self.output.extents[2]
        cdef const float *limits = floats(self.limits, call)
        cdef const float *scores
        cdef const float *boxes
        cdef int32_t *heap = <int32_t *>address(self.scratch, call) + start * self.scratch.extents[2]
        cdef int64_t *y
        cdef ortlet_box box
        cdef float overlap = limits[0], least = limits[self.limits.size - 1]
        cdef bint takes_all = self.limits.size == 1
        if not 0 <= overlap <= 1:
            report_fault(call, "the IoU threshold must be from {} to {}", 0, 1)
            return
        for unit in range(start, stop):
            scores = floats(self.scores, call, unit * n)
            boxes = floats(self.boxes, call, unit // self.scores.extents[1] * n * 4)
            y = <int64_t *>address(self.output, call) + unit * most
            left = kept = 0
            for i in range(n):
                if takes_all or scores[i] > least:
                    heap[left] = i
                    left += 1
            for i in range(left // 2 - 1, -1, -1):
                sink_candidate(heap, left, i, scores)
            while left and kept < most:
                y[kept], box = heap[0], read_box(boxes, heap[0], self.centred)
                left -= 1
                heap[0] = heap[left]
                sink_candidate(heap, left, 0, scores)
                kept += ortlet_keep_box(<ortlet_box_block *>(heap + n), kept, box, overlap)
            for i in range(kept, most):
                y[i] = -1


cdef void sink_candidate(int32_t *heap, Py_ssize_t size, Py_ssize_t parent, const float *scores) noexcept nogil:
    cdef Py_ssize_t child = 2 * parent + 1
    while child < size:
        child += child + 1 < size and outranks(heap[child + 1], heap[child], scores)
        if not outranks(heap[child], heap[parent], scores):
            return
        heap[child], heap[parent] = heap[parent], heap[child]
        parent, child = child, 2 * child + 1


cdef inline bint outranks(int32_t a, int32_t b, const float *scores) noexcept nogil:
    return scores[a] > scores[b] or (scores[a] == scores[b] and a < b)


cdef inline ortlet_box read_box(const float *boxes, Py_ssize_t index, bint centred) noexcept nogil:
    """From two opposite corners, or from a centre and a size."""
    cdef ortlet_box box
    cdef float a, b, half = 0.5
    cdef int axis
    for axis in range(2):
        a, b = boxes[4 * index + axis], boxes[4 * index + 2 + axis]
        box.low[axis] = a - b * half if centred else min(a, b)
        box.high[axis] = a + b * half if centred else max(a, b)
    return box
