# The temporary memory that calls borrow.

cdef enum:
    SMALL_CALLS_BEFORE_SHRINKING = 16


@cython.final
@cython.no_gc
cdef class Arena:
    """The temporary memory of one call in flight. It grows at once, and shrinks when calls have stopped needing it."""

    cdef Storage storage
    cdef Py_ssize_t wanted  # the most that this call has asked for
    cdef int small_calls

    cdef inline Py_ssize_t lacks(self, Py_ssize_t nbytes) noexcept:
        return nbytes if self.storage is None else max(nbytes - self.storage.nbytes, 0)

    cdef char *reserve(self, Py_ssize_t nbytes) except NULL:
        """What it held before may be lost."""
        self.wanted = max(self.wanted, nbytes)
        if self.storage is None or self.storage.nbytes < nbytes:
            self.storage = None
            self.storage = allocated_storage(nbytes, lasting=True)
        return self.storage.data

    cdef void end_call(self) noexcept:
        if self.storage is not None and self.wanted < self.storage.nbytes // 4:
            self.small_calls += 1
        else:
            self.small_calls = 0
        if self.small_calls == SMALL_CALLS_BEFORE_SHRINKING:
            self.storage = None
        self.wanted = 0
