# The memory behind tensors.

cdef extern from "platform/memory.h" nogil:
    enum: ORTLET_ALIGNMENT
    void *ortlet_allocate(size_t size, bint lasting)
    void ortlet_free(void *memory, size_t size, bint lasting)

cdef enum:
    UNWRITTEN = -2  # values of Storage.producer that are not the index of a step
    SEGMENT_INPUT = -1

    SMALLEST_PAGE = 4096
    RELEASED_TOGETHER = 1 << 20

cdef uint64_t storages_made = 0


@cython.final
@cython.no_gc
cdef class Storage:
    """A block of bytes. It is concrete if it exists now; otherwise it stands for memory that each call will supply.

    Concrete storage is shared between plans and threads, so planning changes only the fields of the other kind.
    """

    cdef char *data
    cdef Py_ssize_t nbytes
    cdef bint concrete, writable, file_backed
    cdef uint64_t serial  # an identity that, unlike an address, is never used again

    cdef bint allocated, lasting, borrowed
    cdef Py_buffer loan
    cdef object referents  # keeps alive the objects that STRING and OBJECT cells point at
    cdef dict prepared  # what has been made from this data once, such as packed weights

    cdef Py_ssize_t producer  # the index of the last step that writes it
    cdef Py_ssize_t readers, last_user
    cdef bint needed  # by a later step, or after the segment
    cdef bint claimed  # as an output of the call
    cdef Py_ssize_t slot, position  # in a call, it lies at bases[slot] + position, unless a tiled fusion has it

    def __dealloc__(self):
        if self.allocated:
            ortlet_free(self.data, self.nbytes, self.lasting)
        if self.borrowed:
            PyBuffer_Release(&self.loan)

    cdef int allocate(self, bint lasting=False) except -1:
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


cdef Storage borrow_storage(source, int flags):
    """Another object's buffer, held until the storage goes."""
    cdef Storage storage = planned_storage(0)
    PyObject_GetBuffer(source, &storage.loan, flags)
    storage.borrowed = storage.concrete = True
    storage.data = <char *>storage.loan.buf if storage.loan.len else <char *>&storages_made  # never read
    storage.nbytes = storage.loan.len
    return storage


@cython.final
cdef class PageReleaser:
    """Gives back the file's pages behind weights that have been packed. Small neighbours go in one system call."""

    cdef list storages  # which keep the range mapped
    cdef char *start
    cdef char *stop

    cdef int add(self, Storage storage) except -1:
        if not storage.file_backed:
            return 0
        # A gap that is shorter than a page cannot hide a page of other memory, which must never be released.
        if self.storages is None or not 0 <= storage.data - self.stop < SMALLEST_PAGE:
            self.flush()
            self.storages, self.start = [], storage.data
        self.storages.append(storage)
        self.stop = storage.data + storage.nbytes
        if self.stop - self.start >= RELEASED_TOGETHER:
            self.flush()
        return 0

    cdef void flush(self) noexcept:
        if self.storages is not None:
            ortlet_release_pages(self.start, self.stop - self.start)
        self.storages = None
