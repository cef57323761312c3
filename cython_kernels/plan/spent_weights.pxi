# Weights from a file leave memory once they are packed.

@cython.final
cdef class SpentWeights:
    """Each waits until the next one's turn, since its operator may pack it in more than one way, or keep it as well."""

    cdef list waiting
    cdef list copies  # pairs of views, of such a weight and of its copy, since the last packing ended

    def __cinit__(self):
        self.waiting, self.copies = [], []

    cdef int note_copy(self, Tensor source, Tensor copy) except -1:
        if source.storage.image is not None:
            self.copies.append((source, copy))
        return 0

    cdef int begin_packing(self, tensors) except -1:
        cdef list weights = weights_under(tensors)
        if weights:
            self.waiting = [weight for weight in self.waiting if weight not in weights]
            self.drop()
        return 0

    cdef int end_packing(self, tensors, results) except -1:
        cdef Tensor tensor, source, copy
        cdef Storage weight
        cdef list weights = weights_under(tensors), kept = [tensor.storage for tensor in results]
        for source, copy in self.copies:
            weight = source.storage
            if weight in weights and copy.storage in kept:
                weight.unpacking = [*(weight.unpacking or ()), (copy, source.with_storage(None))]
        self.waiting += weights
        self.copies = []
        return 0

    cdef int drop(self) except -1:
        for weight in self.waiting:
            (<Storage>weight).image.drop_weight(weight)
        self.waiting = []
        return 0


cdef list weights_under(tensors):
    cdef Tensor tensor
    return [tensor.storage for tensor in tensors if tensor.storage.image is not None]
