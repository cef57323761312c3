# The memory behind tensors.

cdef extern from "platform/memory.h" nogil:
    enum: ORTLET_ALIGNMENT
    void *ortlet_allocate(size_t size, bint lasting)
    void ortlet_free(void *memory, size_t size, bint lasting)

cdef enum:
    UNWRITTEN = -2  # values of Storage.producer that are not the index of a step
    SEGMENT_INPUT = -1

    HUGE_PAGE_BYTES = 2 << 20

cdef uint64_t storages_made = 0
cdef dict cache_blocks = {}  # by address: see plan/placement.pxi


@cython.final
@cython.no_gc
cdef class Storage:
    """A block of bytes. It is concrete if it exists now; otherwise it stands for memory that each call will supply.

    Concrete storage is shared between plans and threads, so planning changes only the fields of the other kind.
    """

    cdef char *data
    cdef Py_ssize_t nbytes
    cdef bint concrete, writable
    cdef bint is_cache  # it may begin with the very bytes of a shorter one, and lie token after token
    cdef uint64_t serial  # an identity that, unlike an address, is never used again
    cdef FileImage image  # None, or the image that it is a part of, and from which its bytes may be absent

    cdef Py_ssize_t producer  # the index of the last step that writes it
    cdef Py_ssize_t readers, last_user, lifetime  # the last is an index in its memory plan
    cdef bint needed  # by a later step, or after the segment
    cdef Storage continues  # None, or the input that it begins with, and over which a call may place it
    cdef Py_ssize_t slot, position  # in a call, it lies at bases[slot] + position, unless a tiled fusion has it

    cdef bint allocated, lasting, mapped, borrowed  # what running and refitting never read comes last
    cdef Py_buffer loan
    cdef object referents  # keeps alive the objects that STRING and OBJECT cells point at. A list has them in order
    cdef dict prepared  # what has been made from this data once, such as packed weights
    cdef list unpacking  # None, or pairs of views, packed and its own, whose copying brings them back

    def __dealloc__(self):
        if self.allocated:
            ortlet_free(self.data, self.nbytes, self.lasting)
            return_memory(self.nbytes)
        if self.mapped:
            ortlet_unmap_pages(self.data, self.nbytes)
        if self.borrowed:
            PyBuffer_Release(&self.loan)

    cdef int allocate(self, bint lasting=False) except -1:
        take_memory(self.nbytes)
        self.data, self.lasting = <char *>ortlet_allocate(self.nbytes, lasting), lasting
        if self.data == NULL:
            raise Fail(f"could not allocate {self.nbytes} bytes")
        self.allocated = self.concrete = self.writable = True
        return 0


cdef Storage planned_storage(Py_ssize_t nbytes):
    global storages_made
    cdef Storage storage = Storage.__new__(Storage)
    storages_made += 1
    storage.serial = storages_made
    storage.nbytes = nbytes
    storage.producer = UNWRITTEN
    return storage


cdef Storage allocated_storage(Py_ssize_t nbytes, bint lasting=False):
    cdef Storage storage = planned_storage(nbytes)
    storage.allocate(lasting)
    return storage


cdef Storage zeroed_storage(Py_ssize_t nbytes):
    cdef Storage storage = allocated_storage(nbytes)
    memset(storage.data, 0, nbytes)
    return storage


cdef Storage paged_storage(Py_ssize_t nbytes, bint huge=True):
    """Whole pages, which take memory only once they are written."""
    cdef Storage storage = planned_storage(
        checked_multiply(divide_up(nbytes, HUGE_PAGE_BYTES), HUGE_PAGE_BYTES) if huge else nbytes)
    storage.data = <char *>ortlet_map_pages(storage.nbytes, HUGE_PAGE_BYTES if huge else 0)
    if storage.data == NULL:
        raise Fail(f"could not allocate {nbytes} bytes")
    storage.mapped = storage.concrete = storage.writable = True
    return storage


cdef Storage borrow_storage(source, int flags):
    """Another object's buffer, held until the storage goes."""
    cdef Storage storage = planned_storage(0)
    PyObject_GetBuffer(source, &storage.loan, flags)
    storage.borrowed = storage.concrete = True
    storage.data = <char *>storage.loan.buf if storage.loan.len else <char *>&storages_made  # never read
    storage.nbytes = storage.loan.len
    return storage
