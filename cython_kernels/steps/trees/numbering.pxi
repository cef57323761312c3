# Numbers for triples of integers: a hash table that makes no Python objects.

cdef enum:
    MOST_TRIPLES = 1 << 29  # so that twice as many, and a few more, fit an int32


cdef struct Triple:
    uint64_t a, b, c


@cython.final
@cython.no_gc
cdef class Numbering:
    """Gives distinct triples the numbers 0, 1, 2..."""

    cdef Storage triple_storage, slot_storage
    cdef Triple *triples  # by number
    cdef uint32_t *slots  # a number plus one, or 0 where free
    cdef Py_ssize_t count, capacity
    cdef int bits

    cdef uint32_t *slot_of(self, uint64_t a, uint64_t b, uint64_t c) noexcept nogil:
        cdef uint64_t golden = 0x9E3779B97F4A7C15ULL  # 2^64 over the golden ratio
        cdef uint64_t mixed = ((a * golden + (b ^ b >> 32)) * golden + (c ^ c >> 32)) * golden
        cdef size_t i = (mixed ^ mixed >> 29) * golden >> (64 - self.bits)
        cdef const Triple *triple
        while self.slots[i]:
            triple = &self.triples[self.slots[i] - 1]
            if triple.a == a and triple.b == b and triple.c == c:
                break
            i = (i + 1) & ((<size_t>1 << self.bits) - 1)
        return &self.slots[i]

    cdef inline Py_ssize_t find(self, uint64_t a, uint64_t b, uint64_t c) noexcept nogil:
        """-1 if it has no number."""
        return <Py_ssize_t>self.slot_of(a, b, c)[0] - 1

    cdef Py_ssize_t number(self, uint64_t a, uint64_t b, uint64_t c) except -1:
        cdef uint32_t *slot = self.slot_of(a, b, c)
        if slot[0] == 0:
            if self.count == self.capacity:
                self.reserve(2 * self.capacity)
                slot = self.slot_of(a, b, c)
            self.triples[self.count] = Triple(a, b, c)
            self.count += 1
            slot[0] = self.count
        return slot[0] - 1

    cdef int reserve(self, Py_ssize_t capacity) except -1:
        cdef Py_ssize_t i
        if capacity > MOST_TRIPLES:
            raise Unsupported(f"a table of {capacity} entries is too large")
        cdef Storage triples = allocated_storage(checked_multiply(capacity, sizeof(Triple)), lasting=True)
        if self.count:
            memcpy(triples.data, self.triples, self.count * sizeof(Triple))
        while <Py_ssize_t>1 << self.bits < 2 * capacity:
            self.bits += 1
        self.triple_storage, self.slot_storage = triples, zeroed_words(<Py_ssize_t>1 << self.bits)
        self.triples, self.slots, self.capacity = <Triple *>triples.data, words(self.slot_storage), capacity
        for i in range(self.count):
            self.slot_of(self.triples[i].a, self.triples[i].b, self.triples[i].c)[0] = i + 1
        return 0


cdef Numbering new_numbering(Py_ssize_t expected=0):
    cdef Numbering numbering = Numbering.__new__(Numbering)
    numbering.reserve(max(expected, 16))
    return numbering


cdef Storage zeroed_words(Py_ssize_t count):
    cdef Storage storage = allocated_storage(checked_multiply(count, 4), lasting=True)
    memset(storage.data, 0, storage.nbytes)
    return storage


cdef inline uint32_t *words(Storage storage) noexcept nogil:
    return <uint32_t *>storage.data
