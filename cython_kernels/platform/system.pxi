# What the rest of the module asks of the operating system.

cdef extern from "platform/system.h" nogil:
    void *ortlet_map_pages(size_t size, size_t alignment)
    void ortlet_unmap_pages(void *memory, size_t size)
    void ortlet_discard_pages(void *start, size_t size)
    void ortlet_stop_huge_pages(void *memory, size_t size)
    int64_t nanoseconds "ortlet_nanoseconds"()
    int ortlet_performance_cores()


def performance_cores():
    return ortlet_performance_cores()


def now():
    """In nanoseconds, on the clock that steps are timed with."""
    return nanoseconds()
