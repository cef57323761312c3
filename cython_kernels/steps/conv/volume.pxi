cdef enum:
    MOST_VOLUME_BANDS = 32  # each has scratch of its own


@cython.final
cdef class VolumeStep(Step):
    """The depthwise convolution of [batch, frames, height, width, channels]: a sum of those of neighbouring frames.

    The axes are as for WindowStep, and so are the weights of each tap along `deep`. Its units are bands of rows.
    """

    cdef Tensor x, w
    cdef WindowStep frames  # never runs, but has checked the window of one frame and chosen its kernel
    cdef ortlet_window_axis deep
    cdef Function add

    def __init__(self, Tensor x not None, Tensor y not None, deep, down, across, Tensor w not None):
        self.connect([x, w], [y])
        require(is_dense(x, FLOAT, 5) and is_dense(y, FLOAT, 5) and y.is_whole() and x.size and y.size
                and x.extents[0] == y.extents[0], self, "dense float32 volumes that match")
        self.deep = checked_window_axis(self, deep, y.extents[1])
        require(is_dense(w, FLOAT, 4) and w.extents[0] == self.deep.size, self, "weights for each frame")
        self.frames = WindowStep("depthwise", dense_tensor(FLOAT, (1, *x.shape[2:]), None),
                                 dense_tensor(FLOAT, (1, *y.shape[2:]), None), down, across, w.select(0, 0))
        self.x, self.w, self.add = x, w, elementwise_functions["add", FLOAT]
        self.units = min(self.pairs(), MOST_VOLUME_BANDS)
        self.scratch = dense_tensor(FLOAT, (self.units, 2 * self.frames.grain), None)
        self.cost = self.frames.cost * y.extents[0] * y.extents[1] * self.deep.size
        self.allow_epilogue(ABSORBS_BIAS, y.extents[4])

    cdef Py_ssize_t pairs(self) noexcept nogil:
        """Of rows, which the kernels make together."""
        return self.output.extents[0] * self.output.extents[1] * ((self.output.extents[2] + 1) // 2)

    cdef void work(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        """Time is the inner loop, since the rows that it uses again fit in cache where whole frames do not."""
        cdef Py_ssize_t times = self.output.extents[1], rows = self.output.extents[2], pairs = (rows + 1) // 2
        cdef int64_t total = self.pairs(), i
        for i in range(total * start // self.units, total * stop // self.units):
            self.make_pair(call, frame, i // times // pairs, i % times, i // times % pairs * 2,
                           floats(self.scratch, call, start * self.scratch.extents[1]))

    cdef void make_pair(self, Call *call, Frame *frame, Py_ssize_t batch, Py_ssize_t time, Py_ssize_t row,
                        float *term) noexcept nogil:
        cdef ortlet_window window = self.frames.window
        cdef Py_ssize_t tap, source, i, grain = self.frames.grain, rows = self.output.extents[2]
        cdef Py_ssize_t corner = ((batch * self.output.extents[1] + time) * rows + row) * grain
        cdef Py_ssize_t count = min(2, rows - row) * grain, frame_size = window.height * window.width * window.channels
        cdef float *y = floats(self.output, call, corner)
        cdef const void *operands[2]
        cdef float[2] no_parameters = [0, 0]
        cdef bint is_first = True
        operands[0], operands[1] = y, term
        window.first_row, window.stop_row, window.low, window.high = row, min(row + 2, rows), -INFINITY, INFINITY
        window.bias = floats(self.epilogue.bias, call)
        for tap in range(self.deep.size):
            source = time * self.deep.stride - self.deep.padding + tap * self.deep.dilation
            if 0 <= source < self.x.extents[1]:
                window.x = floats(self.x, call, (batch * self.x.extents[1] + source) * frame_size)
                window.w = floats(self.w, call, tap * (self.w.size // self.deep.size))
                window.y = (y if is_first else term) - row * grain
                self.frames.kernel(&window)
                if not is_first:
                    self.add.row.run(count, operands, y, no_parameters)
                is_first, window.bias = False, NULL
        if is_first:  # the window lies wholly in the padding
            for i in range(count):
                y[i] = window.bias[i % window.channels] if window.bias else 0
        self.finish(call, frame, corner, count)
