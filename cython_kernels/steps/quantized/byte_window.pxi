@cython.final
cdef class ByteWindowStep(RequantizingStep):
    """WindowStep for 8-bit images: the maximum of each window or, given weights, a requantized depthwise convolution.

    ukernels/integer.h has the layout of the weights, the offsets and the scales. The padding is worth `x_zero`.
    """

    cdef Tensor x, w, offsets, x_zero
    cdef ortlet_byte_window window

    def __init__(self, Tensor x not None, Tensor y not None, down, across, Tensor w=None, Tensor offsets=None,
                 Tensor scales=None, Tensor x_zero=None, Tensor y_zero=None):
        self.connect([x, w, offsets, scales, x_zero, y_zero], [y])
        require(is_bytes(x) and is_dense(x, x.code, 4) and y.rank == 4 and y.is_whole() and x.extents[0] == y.extents[0]
                and x.extents[3] == y.extents[3], self, "dense 8-bit images with the same channels")
        self.x, self.w, self.offsets, self.x_zero = x, w, offsets, x_zero
        self.scales, self.output_zero = scales, y_zero
        self.window.height, self.window.width, self.window.channels = x.extents[1], x.extents[2], x.extents[3]
        self.window.output_width = y.extents[2]
        self.window.down = checked_window_axis(self, down, y.extents[1])
        self.window.across = checked_window_axis(self, across, y.extents[2])
        if w is None:
            require(y.code == x.code and scales is None, self, "a result of the same type")
        else:
            self.check_depthwise()
        self.units = y.extents[0] * y.extents[1]
        self.cost = y.size * (4.0 + 0.5 * self.window.down.size * self.window.across.size)
        self.allow_epilogue()

    cdef int check_depthwise(self) except -1:
        cdef Py_ssize_t groups = divide_up(self.window.down.size, 4), columns = self.window.across.size
        cdef Py_ssize_t channels = round_up(self.window.channels, 4 * kernels.lanes)
        require((columns - 1) * self.window.across.dilation < ORTLET_DEPTHWISE_COLUMNS // groups, self,
                "a small window")
        require(self.x.code == kernel_input_code() and is_zero_point(self.x_zero) and is_zero_point(self.output_zero)
                and self.output.code == self.output_zero.code, self, "zero points of 8 bits")
        return require(is_vector(self.w, INT8, checked_multiply(channels, 4 * groups * columns))
                       and is_vector(self.offsets, INT32, channels) and is_vector(self.scales, FLOAT, channels), self,
                       "weights, offsets and scales for whole blocks of channels")

    cdef void work(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef ortlet_byte_window window = self.window
        cdef ortlet_byte_window_kernel kernel = kernels.quantized.maximum
        cdef Py_ssize_t unit, output_height = self.output.extents[1], row_bytes = window.output_width * window.channels
        window.outside = sign_flip(self.x.code)
        if self.w is not None:
            kernel = kernels.integer.depthwise
            window.w, window.offsets = <int8_t *>address(self.w, call), <int32_t *>address(self.offsets, call)
            window.outside = <uint8_t>input_zero_point(self.x_zero, call)
            window.output = self.requantization(call)
        for unit in range(start, stop):
            window.x = <uint8_t *>address(self.x, call) + unit // output_height * self.x.byte_strides[0]
            kernel(&window, unit % output_height, <uint8_t *>address(self.output, call) + unit * row_bytes)
            self.finish(call, frame, unit * row_bytes, row_bytes)
