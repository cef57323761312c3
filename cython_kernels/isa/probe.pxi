# What a roofline is drawn from: the processor's limits, and the operands of a step.

cdef extern from "ukernels/probe.h" nogil:
    enum: ORTLET_PROBE_GRAIN
    struct ortlet_probe_kernels:
        size_t (*compute)(size_t rounds) noexcept nogil
        void (*read)(const char *buffer, size_t bytes, size_t passes) noexcept nogil

cdef enum:
    PROBE_ROUNDS = 200000  # about a millisecond
    PROBE_BYTES = 67108864  # the least that a thread reads in a trial


cdef struct Probe:
    char *buffer  # NULL for arithmetic
    size_t part, passes  # each thread reads a part of its own
    size_t work  # of one thread


cdef void probe_tile(void *context, size_t tile) noexcept nogil:
    cdef Probe *probe = <Probe *>context
    cdef size_t work = probe.part * probe.passes
    if probe.buffer == NULL:
        work = kernels.probe.compute(PROBE_ROUNDS)
    else:
        kernels.probe.read(probe.buffer + tile * probe.part, probe.part, probe.passes)
    if tile == 0:
        probe.work = work


def best_rate(wanted_threads, Py_ssize_t buffer_bytes, double seconds):
    cdef Probe probe = Probe(NULL, 0, 0, 0)
    cdef Storage buffer
    cdef double best = 0
    cdef int64_t start, trials = 0, deadline
    cdef Py_ssize_t threads = max(1, min(wanted_threads, ORTLET_MAX_THREADS))
    choose_kernels()
    if buffer_bytes > 0:
        probe.part = max(1, buffer_bytes // threads // ORTLET_PROBE_GRAIN) * ORTLET_PROBE_GRAIN
        probe.passes = divide_up(PROBE_BYTES, probe.part)
        buffer = allocated_storage(probe.part * threads)
        probe.buffer = buffer.data
        memset(probe.buffer, 0x3F, probe.part * threads)  # not zeros, whose pages the system may share
    with nogil:
        deadline = nanoseconds() + <int64_t>(1e9 * seconds)
        while trials < 3 or nanoseconds() < deadline:
            start = nanoseconds()
            ortlet_parallel(probe_tile, &probe, threads, threads)
            best = max(best, 1e9 * probe.work * threads / (nanoseconds() - start))
            trials += 1
    return best


def stages_of(Step step not None):
    if isinstance(step, CompoundStep):
        return [stage for inner in (<CompoundStep>step).steps for stage in stages_of(inner)]
    cdef Py_ssize_t own = len(step.reads) - (len(step.epilogue.reads) if step.epilogue is not None else 0)
    return [(type(step).__name__, step.reads[:own], step.output, step.origin)]
