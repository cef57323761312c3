# Weights from a file leave memory once they are packed.

@cython.final
cdef class SpentWeights:
    """Each waits until the next is packed, since its operator may pack it in more than one way, or keep it as well."""

    cdef list waiting
    cdef list copies  # from such weights, since the last packing ended

    def __cinit__(self):
        self.waiting, self.copies = [], []

    cdef int note_step(self, Step step) except -1:
        if type(step) is CopyStep and (<CopyStep>step).x.storage.image is not None:
            self.copies.append(step)
        return 0

    cdef int note_packing(self, tensors, results) except -1:
        cdef Tensor tensor
        cdef CopyStep copy
        cdef Storage weight
        cdef list weights = [tensor.storage for tensor in tensors if tensor.storage.image is not None]
        cdef list kept = [tensor.storage for tensor in results]
        for copy in self.copies:
            weight = copy.x.storage
            if weight in weights and copy.output.storage in kept:
                weight.unpacking = [*(weight.unpacking or ()), (copy.output, copy.x.with_storage(None))]
        if weights:
            self.waiting = [weight for weight in self.waiting if weight not in weights]
            self.drop()
            self.waiting = weights
        self.copies = []
        return 0

    cdef int drop(self) except -1:
        for weight in self.waiting:
            (<Storage>weight).image.drop_weight(weight)
        self.waiting = []
        return 0
