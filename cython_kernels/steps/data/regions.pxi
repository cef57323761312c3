cdef extern from "ukernels/regions.h" nogil:
    enum: ORTLET_MOST_SAMPLES, ORTLET_REGION_TOO_FAR, ORTLET_REGION_TOO_FINE
    struct ortlet_alignment:
        Py_ssize_t extents[2]
        Py_ssize_t bins[2]
        Py_ssize_t channels, samples
        double scale
        bint half_pixel, maximum
    int ortlet_align_floats(const ortlet_alignment *, const float *image, const float *region, float *y)
    int ortlet_align_doubles(const ortlet_alignment *, const double *image, const double *region, double *y)


@cython.final
cdef class AlignStep(Step):
    """y[r] = region r of the NHWC image x[images[r]], pooled into bins. ukernels/regions.h explains the options."""

    cdef Tensor x, regions, images
    cdef ortlet_alignment job

    def __init__(self, Tensor x not None, Tensor regions not None, Tensor images not None, Tensor y not None,
                 samples, double scale, bint half_pixel, bint maximum):
        self.connect([x, regions, images], [y])
        require((x.code == FLOAT or x.code == DOUBLE) and is_dense(x, y.code, 4) and is_dense(y, x.code, 4)
                and is_dense(regions, x.code, 2) and is_dense(images, INT64, 1) and regions.shape == (images.size, 4)
                and y.extents[0] == images.size and y.extents[3] == x.extents[3] and x.extents[1] and x.extents[2]
                and samples >= 0, self, "dense tensors that match")
        self.x, self.regions, self.images = x, regions, images
        for axis in range(2):
            self.job.extents[axis], self.job.bins[axis] = x.extents[1 + axis], y.extents[1 + axis]
        self.job.channels, self.job.samples = x.extents[3], min(samples, ORTLET_MOST_SAMPLES + 1)
        self.job.scale, self.job.half_pixel, self.job.maximum = scale, half_pixel, maximum
        self.units, self.cost = images.size, 64.0 * y.size

    cdef void work(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef const int64_t *images = <const int64_t *>address(self.images, call)
        cdef Py_ssize_t r, batch = self.x.extents[0], itemsize = self.x.itemsize
        cdef const char *image
        cdef const char *region
        cdef char *y
        cdef int fault
        for r in range(start, stop):
            if not 0 <= images[r] < batch:
                report_fault(call, "it cannot pool a region of image {} in a batch of {}", images[r], batch)
                return
            image = address(self.x, call) + images[r] * (self.x.size // batch) * itemsize
            region = address(self.regions, call) + 4 * r * itemsize
            y = address(self.output, call) + r * (self.output.size // self.units) * itemsize
            if self.x.code == FLOAT:
                fault = ortlet_align_floats(&self.job, <const float *>image, <const float *>region, <float *>y)
            else:
                fault = ortlet_align_doubles(&self.job, <const double *>image, <const double *>region, <double *>y)
            if fault == ORTLET_REGION_TOO_FAR:
                report_fault(call, "it cannot pool region {}, whose corners are not all numbers below 2^31", r, 0)
            elif fault == ORTLET_REGION_TOO_FINE:
                report_fault(call, "it takes at most {} samples of a region, and region {} needs more",
                             ORTLET_MOST_SAMPLES, r)
