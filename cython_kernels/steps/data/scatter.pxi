cdef extern from "ukernels/gather.h" nogil:
    Py_ssize_t ortlet_place_words(size_t count, const ortlet_coordinates *given, const char *x, char *y)


@cython.final
cdef class ScatterStep(PickStep):
    """y[p[follows], indices[p]] = updates[p], or an elementwise function of the two. An earlier step fills y.

    Picks may coincide, so one thread makes them all, in order.
    """

    cdef Tensor updates
    cdef ortlet_elementwise_kernel combine

    def __init__(self, Tensor y not None, Tensor indices not None, Tensor updates not None, follows, bint wraps,
                 str function):
        cdef Function found = elementwise_functions.get((function, y.code))
        self.connect([indices, updates], [y])
        self.pair(y, indices, updates, follows, wraps)
        require(updates.size == 0 or loop_is_dense(&self.slice, y.itemsize), self, "dense slices")
        if function is not None:
            require(found is not None and found.arity == 2 and found.row.operands[0] == found.row.result == y.code,
                    self, "a function of two elements that gives a third")
            self.combine = found.row.run
        self.updates, self.units = updates, updates.size != 0

    cdef void work(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t offsets[PICK_BLOCK]
        cdef Py_ssize_t i, count, done = 0, nbytes = self.slice.size * self.table.itemsize
        cdef const char *update = address(self.updates, call)
        cdef char *y = address(self.output, call)
        cdef const void *operands[3]
        cdef float[2] no_parameters = [0, 0]
        cdef ortlet_coordinates given
        if (self.combine == NULL and nbytes == 4 and self.indexed == self.coordinates.rank == 1
                and self.first_indexed == 0 and self.indices.code == INT64):  # a plain list of places
            given = ortlet_coordinates(address(self.indices, call), self.coordinates.strides[0], self.table.extents[0],
                                       self.table.byte_strides[0], True, False)
            done = ortlet_place_words(self.bases.size, &given, update, y)
            update += done * nbytes
        while done < self.bases.size:
            count = self.locate(call, done, self.bases.size, offsets)
            if count == 0:
                return
            if self.combine == NULL and nbytes == 4:
                for i in range(count):
                    memcpy(y + offsets[i], update + 4 * i, 4)
            else:
                for i in range(count):
                    operands[0], operands[1], operands[2] = y + offsets[i], update + i * nbytes, NULL
                    if self.combine != NULL:
                        self.combine(self.slice.size, operands, y + offsets[i], no_parameters)
                    else:
                        memcpy(y + offsets[i], operands[1], nbytes)
            update += count * nbytes
            done += count
