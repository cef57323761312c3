# What the rest of the module asks of the operating system.

cdef extern from "platform/system.h" nogil:
    void ortlet_release_pages(const void *start, size_t size)
    int64_t nanoseconds "ortlet_nanoseconds"()
    int ortlet_performance_cores()


def performance_cores():
    return ortlet_performance_cores()
