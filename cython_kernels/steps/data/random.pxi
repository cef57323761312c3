# Each random number is a hash of its place in a stream (Steele, Lea and Flood's SplitMix64), so threads can share the
# work without changing the result.

cdef extern from * nogil:
    size_t take_places "__sync_fetch_and_add"(size_t *counter, size_t count)

cdef enum:
    RANDOM_BAND = 1024


cdef inline uint64_t split_mix(uint64_t seed, uint64_t place) noexcept nogil:
    cdef uint64_t z = seed + (place + 1) * 0x9E3779B97F4A7C15ULL
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9ULL
    z = (z ^ z >> 27) * 0x94D049BB133111EBULL
    return z ^ z >> 31


@cython.final
@cython.no_gc
cdef class RandomStream:
    """A source of seeds, one for each run of each step that draws on it."""

    cdef uint64_t seed
    cdef size_t taken

    def __init__(self, uint64_t seed):
        self.seed = seed


@cython.final
cdef class RandomStep(Step):
    """y = fresh numbers, uniform from 0 up to 1."""

    cdef RandomStream stream

    def __init__(self, RandomStream stream not None, Tensor y not None):
        self.connect([], [y])
        require((y.code == FLOAT or y.code == DOUBLE) and y.is_whole(), self, "a whole tensor of float32 or double")
        self.stream, self.impure, self.scratch = stream, True, dense_tensor(UINT64, (), None)
        self.units, self.cost = divide_up(y.size, RANDOM_BAND), 64.0 * y.size
        self.allow_epilogue()

    cdef void run(self, Call *call) noexcept nogil:
        (<uint64_t *>address(self.scratch, call))[0] = split_mix(self.stream.seed, take_places(&self.stream.taken, 1))
        Step.run(self, call)

    cdef void work(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef uint64_t seed = (<uint64_t *>address(self.scratch, call))[0]
        cdef char *y = address(self.output, call)
        cdef Py_ssize_t band, i, first, count
        for band in range(start, stop):
            first = band * RANDOM_BAND
            count = min(RANDOM_BAND, self.output.size - first)
            if self.output.code == FLOAT:
                for i in range(first, first + count):
                    (<float *>y)[i] = <int32_t>(split_mix(seed, i) >> 40) / <float>(1 << 24)
            else:
                for i in range(first, first + count):
                    (<double *>y)[i] = <int64_t>(split_mix(seed, i) >> 11) / <double>(1LL << 53)
            self.finish(call, frame, first, count)
