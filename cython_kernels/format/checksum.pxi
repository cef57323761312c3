# CRC-32 at the speed of memory.

cdef extern from "ukernels/crc32.h" nogil:
    ctypedef uint32_t (*ortlet_crc32_kernel)(uint32_t crc, const void *data, size_t n) noexcept nogil
    ortlet_crc32_kernel ortlet_choose_crc32()

cdef ortlet_crc32_kernel crc32_kernel = ortlet_choose_crc32()


cdef int64_t continue_crc32(uint32_t crc, const char *data, Py_ssize_t length) except -1:
    if crc32_kernel != NULL:
        return crc32_kernel(crc, data, length)
    from zlib import crc32 as portable_crc32
    return portable_crc32(PyMemoryView_FromMemory(<char *>data, length, PyBUF_READ), crc)


def crc32(source, uint32_t crc=0):
    cdef Storage storage = borrow_storage(source, PyBUF_SIMPLE)
    return continue_crc32(crc, storage.data, storage.nbytes)
