cdef extern from "ukernels/planes.h" nogil:
    enum: ORTLET_PLANE_ROWS
    struct ortlet_plane_window:
        Py_ssize_t height, width, row, rows, output_width
        ortlet_window_axis down, across
        const float *x
        const float *w
        float *y
        float *scratch
    ctypedef void (*ortlet_plane_kernel)(const ortlet_plane_window *) noexcept nogil
    struct ortlet_plane_kernels:
        ortlet_plane_kernel maximum, sum, weighted
    Py_ssize_t ortlet_plane_scratch(const ortlet_plane_window *)

cdef enum:
    MOST_PLANE_BANDS = 32  # each has scratch of its own
    PLANE_LINE_ELEMENTS = 1024  # of the rows that a kernel makes at once
    PLANE_BLOCK_ELEMENTS = 4096  # between runs of the epilogue


@cython.final
cdef class PlaneWindowStep(Step):
    """The "maximum", the "sum" or the "weighted" sum of a window that slides over [planes, height, width].

    `down` and `across` are as for WindowStep. Each plane may give several, and they take turns with the filters in `w`,
    which is [filters, down, across]. Its units are bands of rows.
    """

    cdef Tensor x, w
    cdef ortlet_plane_window window
    cdef ortlet_plane_kernel kernel

    def __init__(self, str job, Tensor x not None, Tensor y not None, down, across, Tensor w=None):
        self.connect([x, w], [y])
        require(is_dense(x, FLOAT, 3) and is_dense(y, FLOAT, 3) and y.is_whole() and x.size and y.size
                and y.extents[0] % x.extents[0] == 0, self, "dense float32 planes that match")
        cdef ortlet_plane_window *window = &self.window
        window.height, window.width, window.output_width = x.extents[1], x.extents[2], y.extents[2]
        window.down = checked_window_axis(self, down, y.extents[1])
        window.across = checked_window_axis(self, across, y.extents[2])
        # Nor may the size of the scratch overflow.
        checked_multiply(y.extents[2] * window.across.stride + window.across.size * window.across.dilation, 4)
        if job == "weighted":
            require(w is not None and is_dense(w, FLOAT, 3) and w.size
                    and w.shape[1:] == (window.down.size, window.across.size), self, "filters of the window's size")
            self.kernel, self.cost = kernels.planes.weighted, y.size * (6.0 + 2.0 * w.extents[1] * w.extents[2])
        else:
            require(w is None and job in ("maximum", "sum"), self, "a job that it knows")
            self.kernel = kernels.planes.sum if job == "sum" else kernels.planes.maximum
            self.cost = y.size * (6.0 + 3.0 * window.down.size * window.across.stride + 3.0 * window.across.size)
        window.rows = max(1, min(PLANE_LINE_ELEMENTS // window.width, y.extents[1], ORTLET_PLANE_ROWS))
        self.x, self.w, self.units = x, w, min(y.extents[0] * y.extents[1], MOST_PLANE_BANDS)
        self.scratch = dense_tensor(FLOAT, (self.units, ortlet_plane_scratch(window)), None)
        self.allow_epilogue()

    cdef void work(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef ortlet_plane_window window = self.window
        cdef Py_ssize_t planes = self.output.extents[0], rows = self.output.extents[1], width = window.output_width
        cdef Py_ssize_t row = <int64_t>planes * rows * start // self.units
        cdef Py_ssize_t end = <int64_t>planes * rows * stop // self.units
        cdef Py_ssize_t plane, finished = row
        window.scratch = floats(self.scratch, call, start * self.scratch.extents[1])
        window.w, window.row = NULL, rows
        while row < end:
            if window.row == rows:
                plane, window.row = row // rows, row % rows
                window.x = floats(self.x, call, plane // (planes // self.x.extents[0]) * window.height * window.width)
                if self.w is not None:
                    window.w = floats(self.w, call, plane % self.w.extents[0] * window.down.size * window.across.size)
            window.y = floats(self.output, call, row * width)
            window.rows = min(self.window.rows, rows - window.row, end - row)
            self.kernel(&window)
            window.row += window.rows
            row += window.rows
            if (row - finished) * width >= PLANE_BLOCK_ELEMENTS or row == end:
                self.finish(call, frame, finished * width, (row - finished) * width)
                finished = row
