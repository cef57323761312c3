# Resizing goes one axis at a time, from tables with an entry for each position along that axis.

from libc.math cimport ceil, fabs, floor

cdef extern from "ukernels/resize.h" nogil:
    struct ortlet_resample:
        size_t count, columns, taps, table_stride
        const int32_t *sources
        const void *weights
        const void *x
        void *y
    struct ortlet_resize_kernels:
        void (*resample)(const ortlet_resample *) noexcept nogil
    void ortlet_resample_doubles(const ortlet_resample *)

cdef enum:
    RESAMPLE_BLOCK_ELEMENTS = 4096  # between runs of the epilogue


@cython.final
cdef class ResampleStep(Step):
    """y[outer, i, inner] = the sum over t of weights[t, i] * x[outer, sources[t, i], inner]"""

    cdef Tensor x, sources, weights

    def __init__(self, Tensor x not None, Tensor sources not None, Tensor weights not None, Tensor y not None):
        cdef const int32_t *source = <const int32_t *>sources.data()
        cdef Py_ssize_t i
        self.connect([x, sources, weights], [y])
        require((x.code == FLOAT or x.code == DOUBLE) and is_dense(x, y.code, 3) and is_dense(y, x.code, 3) and
                is_dense(sources, INT32, 2) and is_dense(weights, x.code, 2) and sources.shape == weights.shape and
                y.shape == (x.extents[0], sources.extents[1], x.extents[2]), self, "dense tensors that match")
        for i in range(sources.size):
            require(0 <= source[i] < x.extents[1], self, "sources inside the axis")
        self.x, self.sources, self.weights = x, sources, weights
        self.units = y.extents[0] * y.extents[1]
        self.cost = (16.0 if x.extents[2] == 1 else 4.0) * y.size * sources.extents[0]
        self.allow_epilogue()

    cdef void work(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t i, count, length = self.sources.extents[1], inner = self.x.extents[2]
        cdef Py_ssize_t itemsize = self.x.itemsize, finished = start, block = divide_up(RESAMPLE_BLOCK_ELEMENTS, inner)
        cdef ortlet_resample rows
        rows.columns, rows.taps, rows.table_stride = inner, self.sources.extents[0], length
        while start < stop:
            i = start % length
            rows.count = count = min(stop - start, length - i, block)
            rows.sources = <const int32_t *>address(self.sources, call) + i
            rows.weights = address(self.weights, call) + i * itemsize
            rows.x = address(self.x, call) + start // length * self.x.extents[1] * inner * itemsize
            rows.y = address(self.output, call) + start * inner * itemsize
            if self.x.code == FLOAT:
                kernels.resize.resample(&rows)
            else:
                ortlet_resample_doubles(&rows)
            start += count
            if start - finished >= block or start == stop:
                self.finish(call, frame, finished * inner, (start - finished) * inner)
                finished = start


def nearest_sources(Tensor coordinates not None, Py_ssize_t extent, double shift, bint upward):
    """Each coordinate plus `shift`, rounded down or `upward` to a position on an axis."""
    cdef Tensor sources = known_tensor(INT64, (coordinates.size,))
    cdef const double *coordinate = read_coordinates(coordinates)
    cdef Py_ssize_t i
    for i in range(coordinates.size):
        (<int64_t *>sources.storage.data)[i] = clamp_position(
            ceil(coordinate[i] + shift) if upward else floor(coordinate[i] + shift), extent)
    return sources


def filter_taps(Tensor coordinates not None, Py_ssize_t extent, bint cubic, double a, double scale,
                bint exclude_outside):
    """The sources and weights, as doubles, of a linear or cubic filter that is widened by 1 / `scale`."""
    cdef Py_ssize_t i, tap, count = coordinates.size, reach = ceil_to_int((2 if cubic else 1) / scale)
    cdef Tensor sources = known_tensor(INT32, (checked_multiply(2, reach), count))
    cdef Tensor weights = known_tensor(DOUBLE, sources.shape)
    cdef const double *coordinate = read_coordinates(coordinates)
    cdef double *weight = <double *>weights.storage.data
    cdef double position, total
    for i in range(count):
        total = 0
        for tap in range(2 * reach):
            position = floor(coordinate[i]) + 1 - reach + tap
            (<int32_t *>sources.storage.data)[tap * count + i] = clamp_position(position, extent)
            weight[tap * count + i] = (0 if exclude_outside and not 0 <= position < extent else
                                       filter_weight(fabs(position - coordinate[i]) * scale, cubic, a))
            total += weight[tap * count + i]
        for tap in range(2 * reach if total else 0):
            weight[tap * count + i] /= total
    return sources, weights


cdef inline double filter_weight(double distance, bint cubic, double a) noexcept:
    if not cubic:
        return max(1 - distance, 0)
    if distance <= 1:  # Keys, "Cubic convolution interpolation for digital image processing" (1981)
        return ((a + 2) * distance - (a + 3)) * distance * distance + 1
    return a * (distance - 1) * (distance - 2) * (distance - 2) if distance < 2 else 0


cdef inline int64_t clamp_position(double position, Py_ssize_t extent) noexcept:
    return extent - 1 if position >= extent else <int64_t>position if position > 0 else 0


cdef Py_ssize_t ceil_to_int(double x) except -1:
    return to_extent(int(ceil(x)))


cdef const double *read_coordinates(Tensor coordinates) except NULL:
    if not is_dense(coordinates, DOUBLE, 1):
        raise InternalError("coordinates must be a dense vector of doubles")
    return <const double *>coordinates.data()


cdef Tensor known_tensor(int code, shape):
    cdef Tensor tensor = dense_tensor(code, shape, None)
    tensor.storage.allocate()
    return tensor
