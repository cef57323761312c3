cdef struct Box:
    float low[2]
    float high[2]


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
        self.scratch = dense_tensor(INT32, scores.shape, None)
        self.units, self.cost = scores.extents[0] * scores.extents[1], 16.0 * scores.size

    cdef void work(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t unit, i, left, kept, n = self.scores.extents[2], most = self.output.extents[2]
        cdef const float *limits = floats(self.limits, call)
        cdef const float *scores
        cdef const float *boxes
        cdef int32_t *heap
        cdef int64_t *y
        cdef Box box
        cdef float overlap = limits[0], least = limits[self.limits.size - 1]
        cdef bint takes_all = self.limits.size == 1
        if not 0 <= overlap <= 1:
            report_fault(call, "the IoU threshold must be from {} to {}", 0, 1)
            return
        for unit in range(start, stop):
            scores = floats(self.scores, call, unit * n)
            boxes = floats(self.boxes, call, unit // self.scores.extents[1] * n * 4)
            heap = <int32_t *>address(self.scratch, call) + unit * n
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
                for i in range(kept):
                    if overlap_of(box, read_box(boxes, y[i], self.centred)) > overlap:
                        break
                else:
                    kept += 1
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


cdef inline Box read_box(const float *boxes, Py_ssize_t index, bint centred) noexcept nogil:
    """From two opposite corners, or from a centre and a size."""
    cdef Box box
    cdef float a, b, half = 0.5
    cdef int axis
    for axis in range(2):
        a, b = boxes[4 * index + axis], boxes[4 * index + 2 + axis]
        box.low[axis] = a - b * half if centred else min(a, b)
        box.high[axis] = a + b * half if centred else max(a, b)
    return box


cdef inline float overlap_of(Box a, Box b) noexcept nogil:
    """The intersection over the union."""
    cdef float width = min(a.high[0], b.high[0]) - max(a.low[0], b.low[0])
    cdef float height = min(a.high[1], b.high[1]) - max(a.low[1], b.low[1])
    if width <= 0 or height <= 0:
        return 0
    return width * height / (area_of(a) + area_of(b) - width * height)


cdef inline float area_of(Box box) noexcept nogil:
    return (box.high[0] - box.low[0]) * (box.high[1] - box.low[1])
