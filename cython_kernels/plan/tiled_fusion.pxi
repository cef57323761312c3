# Tiled fusion: neighbouring steps that pass a large tensor on in bands, so that it exists only a few rows at a time and
# never leaves the cache. An expansion, a depthwise convolution and a projection are the usual case.
#
# The steps do not notice. Each thread has a buffer for each such tensor, and moves the tensor's address so that the
# rows in use fall inside the buffer.

cdef enum:
    MAX_STAGES = 6
    # For a second-level cache of 512 KB to 1 MB. On Zen 5, half or twice these moved the MobileNets by under 3%.
    SMALLEST_TILED_BYTES = 400_000  # below this, a whole tensor stays in cache anyway
    TILED_FUSION_BYTES = 400_000  # of buffers and weights


cdef struct Stage:
    PyObject *step
    Py_ssize_t itemsize, buffer_offset, capacity  # its output's buffer: where, in bytes, and how many elements


cdef struct Buffer:
    char *memory
    Span held


@cython.final
cdef class TiledFusionStep(CompoundStep):
    cdef Stage stages[MAX_STAGES]
    cdef Py_ssize_t count, band, thread_bytes, bands

    cdef bint fit(self) noexcept:
        """Picks the widest band whose buffers fit the cache. It is whole rows of the coarsest stage, if it can be."""
        cdef Py_ssize_t i, rows = self.output.size, room = TILED_FUSION_BYTES
        cdef Py_ssize_t grain = (<Step>self.stages[self.count - 1].step).grain
        for i in range(self.count):
            rows = min(rows, (<Step>self.stages[i].step).output.size // (<Step>self.stages[i].step).grain)
            room -= (<Step>self.stages[i].step).weight_bytes
        cdef Py_ssize_t row = divide_up(self.output.size // grain, rows) * grain, band_rows = 2
        while band_rows * 4 <= rows and self.size_buffers(2 * band_rows * row) <= room:
            band_rows *= 2
        return rows >= 4 and self.size_buffers(band_rows * row) <= 2 * room

    cdef Py_ssize_t size_buffers(self, Py_ssize_t band) noexcept:
        """Makes room for any band to be the first, when nothing is left over from the one before."""
        cdef Py_ssize_t i, j
        cdef Span span
        self.band, self.bands, self.thread_bytes = band, divide_up(self.output.size, band), 0
        for i in range(self.count):
            self.stages[i].capacity = 0
        for j in range(self.bands):
            span = self.band_span(j)
            for i in range(self.count - 2, -1, -1):
                span = self.wanted_of(i, span)
                self.stages[i].capacity = max(self.stages[i].capacity, span.stop - span.start)
        for i in range(self.count - 1):
            self.stages[i].buffer_offset = self.thread_bytes
            self.thread_bytes += round_up(self.stages[i].capacity * self.stages[i].itemsize, ORTLET_ALIGNMENT)
        return self.thread_bytes

    cdef inline Span band_span(self, Py_ssize_t index) noexcept nogil:
        return Span(index * self.band, min((index + 1) * self.band, self.output.size))

    cdef Span wanted_of(self, Py_ssize_t index, Span span) noexcept nogil:
        """What a stage must have made, in whole grains, for the next one to make `span`."""
        cdef Py_ssize_t grain = (<Step>self.stages[index].step).grain
        if span.start >= span.stop:
            return Span(0, 0)
        span = (<Step>self.stages[index + 1].step).source_span(span)
        return Span(span.start // grain * grain, round_up(span.stop, grain))

    cdef void work(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        """A unit is one thread's share of the bands."""
        cdef Call own = call[0]
        cdef char *windows[MAX_STAGES]
        cdef Buffer buffers[MAX_STAGES]
        cdef Py_ssize_t i
        own.windows = windows
        for i in range(self.count - 1):
            windows[i] = address(self.scratch, call) + start * self.thread_bytes + self.stages[i].buffer_offset
            buffers[i] = Buffer(windows[i], Span(0, 0))
        for i in range(start * self.bands // self.units, stop * self.bands // self.units):
            self.make(&own, frame, buffers, self.count - 1, self.band_span(i))

    cdef void make(self, Call *call, Frame *frame, Buffer *buffers, Py_ssize_t index, Span span) noexcept nogil:
        if span.start >= span.stop:
            return
        if index > 0:
            self.make(call, frame, buffers, index - 1,
                      self.slide(call, &buffers[index - 1], index - 1, self.wanted_of(index - 1, span)))
        frame.in_use = False
        (<Step>self.stages[index].step).produce(call, frame, span)

    cdef Span slide(self, Call *call, Buffer *buffer, Py_ssize_t index, Span wanted) noexcept nogil:
        """Moves a buffer on to cover `wanted`, keeping what it has of it. Returns the part that is missing."""
        cdef Py_ssize_t itemsize = self.stages[index].itemsize
        if not buffer.held.start <= wanted.start < buffer.held.stop:
            buffer.held = Span(wanted.start, wanted.start)
        elif wanted.stop - buffer.held.start > self.stages[index].capacity:
            memmove(buffer.memory, buffer.memory + (wanted.start - buffer.held.start) * itemsize,
                    (buffer.held.stop - wanted.start) * itemsize)
            buffer.held.start = wanted.start
        call.windows[index] = <char *>(<uintptr_t>buffer.memory - buffer.held.start * itemsize)
        cdef Span missing = Span(buffer.held.stop, wanted.stop)
        buffer.held.stop = max(buffer.held.stop, wanted.stop)
        return missing

    cdef int take_over(self, int threads) except -1:
        """Makes the stages' outer reads and writes its own, and the tensors between them its buffers."""
        cdef Step step, last = self.steps[self.count - 1]
        cdef Py_ssize_t i
        self.units = min(threads, self.bands)
        self.scratch = dense_tensor(UINT8, (self.units, self.thread_bytes), None)
        self.reads, self.writes, self.origin = [], [*last.writes, self.scratch], (<Step>self.steps[0]).origin
        for i, step in enumerate(self.steps):
            self.reads += [tensor for tensor in step.reads if i == 0 or tensor is not step.source]
            self.cost += step.cost
            if step is not last:
                step.output.storage.slot = ~i
        return 0


cdef bint can_fuse_tiles(Step producer, Step consumer) except -1:
    if not (producer.grain and consumer.grain and consumer.source is not None and len(producer.writes) == 1):
        return False
    cdef Storage storage = producer.output.storage
    return (storage is consumer.source.storage and storage.readers == 1 and in_arena(storage)
            and storage.nbytes >= SMALLEST_TILED_BYTES and consumer.source.is_whole())


cdef TiledFusionStep try_tiled_fusion(list steps):
    cdef TiledFusionStep fusion = TiledFusionStep.__new__(TiledFusionStep)
    cdef Step step
    for step in steps:
        fusion.stages[fusion.count] = Stage(<PyObject *>step, step.output.itemsize, 0, 0)
        fusion.count += 1
        fusion.output = step.output
    fusion.steps = steps
    return fusion if fusion.fit() else None


cdef list fuse_tiles(list steps, int threads):
    """The same sealed steps, with each longest run of them that makes a tiled fusion replaced by one."""
    cdef list result = []
    cdef Py_ssize_t start = 0, stop
    cdef TiledFusionStep fusion, longer
    while start < len(steps):
        fusion, stop = None, start + 1
        while stop < min(len(steps), start + MAX_STAGES) and can_fuse_tiles(steps[stop - 1], steps[stop]):
            longer = try_tiled_fusion(steps[start:stop + 1])
            if longer is None:
                break
            fusion = longer
            stop += 1
        if fusion is not None:
            fusion.take_over(threads)
        result.append(steps[start] if fusion is None else fusion)
        start = stop
    return result
