# A call: bind the inputs, then follow cached segments, going back to Python only to plan one that is missing.

cdef enum:
    SEGMENT_WEIGHT = 8  # what a segment takes beside its steps, counted in steps
    MOST_FOOTPRINTS = 64  # for one place; there is one for each path from it that reads other registers


@cython.final
cdef class PlanCache:
    """A session's segments, of which the least recently used go first, and its idle arenas. The GIL guards both."""

    cdef dict segments
    cdef list arenas
    cdef Py_ssize_t weight
    cdef readonly Py_ssize_t capacity
    cdef readonly int64_t hits, misses
    cdef readonly Py_ssize_t arena_bytes, lower_bound
    cdef bint keep_memory

    def __init__(self, Py_ssize_t capacity, bint keep_memory=True):
        self.segments, self.arenas, self.capacity, self.keep_memory = {}, [], capacity, keep_memory

    def release_memory(self):
        self.arenas.clear()

    def __len__(self):
        return len(self.segments)

    def withdraw(self, Segment segment not None):
        if self.segments.get(segment.key) is segment:
            self.weight -= SEGMENT_WEIGHT + len(self.segments.pop(segment.key).steps)
        segment.key = None

    cdef Segment find(self, key):
        segment = self.segments.pop(key, None)
        if segment is not None:
            self.segments[key] = segment
            self.hits += 1
        return <Segment>segment

    cdef int insert(self, key, Segment segment) except -1:
        self.misses += 1
        segment.key = key
        self.arena_bytes = max(self.arena_bytes, segment.memory.size)
        self.lower_bound = max(self.lower_bound, segment.memory.lower_bound)
        if self.segments.setdefault(key, segment) is segment:  # unless another thread was quicker
            self.weight += SEGMENT_WEIGHT + len(segment.steps)
        while self.weight > self.capacity and len(self.segments) > 1:
            segment = self.segments.pop(next(iter(self.segments)))
            self.weight -= SEGMENT_WEIGHT + len(segment.steps)
        return 0


@cython.final
cdef class Runner:
    """Runs one list of outputs of a graph."""

    cdef PlanCache cache
    cdef list inputs
    cdef object key, plan, prepare
    cdef dict footprints  # by place, a list of those of the segments that begin there, each after its number
    cdef list first_footprints
    cdef int64_t footprints_made
    cdef int threads

    def __init__(self, PlanCache cache not None, key, list inputs, plan, prepare, threads):
        self.cache, self.key, self.inputs, self.plan, self.prepare = cache, key, inputs, plan, prepare
        self.footprints, self.first_footprints, self.threads = {}, [], min(threads, ORTLET_MAX_THREADS)

    def run(self, feeds, Flag terminate=None, list destinations=None, list profile=None):
        cdef list values = self.take_feeds(feeds, False) if type(feeds) is dict else None
        if values is None:
            values = self.take_feeds(self.prepare(feeds), True)
            if values is None:
                raise InternalError("the inputs were prepared wrongly")
        cdef Arena arena = self.cache.arenas.pop() if self.cache.arenas else Arena.__new__(Arena)
        try:
            return self.follow(values, arena, terminate, profile, destinations)
        finally:
            if self.cache.keep_memory:
                arena.end_call()
                self.cache.arenas.append(arena)

    cdef list take_feeds(self, dict feeds, bint prepared):
        """The inputs in order, or None if any needs checking or converting."""
        cdef list values = []
        cdef Py_ssize_t taken = 0
        cdef int code
        for name, code, default in self.inputs:
            value = feeds.get(name)
            if value is None:
                value = default
            else:
                taken += 1
                if isinstance(value, BufferExporter) and code:
                    value = (<BufferExporter>value)._data
                if type(value) is Tensor:
                    value = value if (<Tensor>value).code == code or prepared else None
                elif not prepared:
                    value = borrow_tensor(value, code)
            if value is None:
                return None
            values.append(value)
        return values if taken == len(feeds) else None

    cdef list follow(self, list values, Arena arena, Flag terminate, list profile, list destinations):
        cdef list slots = [None]
        cdef list keepalive = []  # owners of the objects that uncounted references may point at
        cdef dict held = {}  # by register, what earlier segments have carried: a layout, a value and its storages
        cdef Segment segment = None
        cdef Signature signature = Signature.__new__(Signature)
        admit(values, slots, keepalive, signature)
        while True:
            if terminate is not None and terminate.value:
                raise Fail("the run was terminated")
            segment = self.find_or_plan(segment, signature, values, held)
            for register in segment.footprint:
                slots += <list>(<tuple>held[register])[2]
            if segment.has_references:
                keepalive.append(segment)
            segment.run(slots, arena, self.threads, terminate, profile, destinations)
            values = [bind(result, slots) for result in segment.results]
            if segment.resume is None:
                return values

            PyErr_CheckSignals()
            for register in segment.ended:
                held.pop(register, None)
            for register, layout, value, own in segment.carried:
                held[register] = layout, value, [slots[<Py_ssize_t>slot] for slot in <list>own]
            slots, signature.length = [None], 0
            if segment.callback is None:
                for value in values:
                    signature.write_content(<Tensor?>value)
            else:
                values = list(segment.callback(*values))
                admit(values, slots, keepalive, signature)

    cdef Segment find_or_plan(self, Segment previous, Signature signature, list values, dict held):
        """Planning is a function of what it reads, so a segment serves any call that agrees on its footprint."""
        cdef list footprints = self.first_footprints if previous is None else previous.next_footprints
        cdef Segment segment
        for known in footprints:
            segment = self.cache.find(self.key_of(signature, known, held))
            if segment is not None:
                return segment

        segment = <Segment?>self.plan(None if previous is None else previous.resume, values, held)
        segment.next_footprints = self.footprints.setdefault(segment.resume, [])
        for known in footprints:
            if known[1] == segment.footprint:
                break
        else:
            self.footprints_made += 1
            known = self.footprints_made, segment.footprint
            footprints[:] = [known] + footprints[:MOST_FOOTPRINTS - 1]
        self.cache.insert(self.key_of(signature, known, held), segment)
        return segment

    cdef bytes key_of(self, Signature signature, tuple footprint, dict held):
        """Flat bytes, which are several times quicker to hash and to compare than tuples."""
        cdef Py_ssize_t length = signature.length
        for register in <tuple>footprint[1]:
            signature.write_bytes((<tuple>held[register])[0])
        signature.write_number(self.key)
        signature.write_number(footprint[0])
        key, signature.length = signature.finish(), length
        return key


cdef int admit(values, list slots, list keepalive, Signature signature) except -1:
    """Makes concrete values the next inputs of a segment, which is keyed by their shapes."""
    cdef Tensor tensor
    signature.write_number(-1 - len(values))
    for value in values:
        if type(value) is tuple:
            admit(value, slots, keepalive, signature)
        elif value is None:
            signature.write_number(0)
        else:
            tensor = <Tensor?>value
            if is_strided_cache(tensor):
                signature.write_number(1)
            elif not tensor.is_whole():
                tensor = dense_copy_of(tensor)
            tensor.data()
            signature.write_shape(tensor)
            slots.append(tensor.storage)
            if holds_references(tensor.code):
                keepalive.append(tensor)
    return 0


cdef Tensor dense_copy_of(Tensor tensor):
    cdef Tensor copy = dense_tensor(tensor.code, tensor.shape, None)
    copy.storage.allocate()
    if holds_references(tensor.code):
        copy.storage.referents = (tensor.storage.referents,)
    gather_elements(tensor, copy)
    return copy


cpdef gather_elements(Tensor source, Tensor target):
    """Copies the elements of any view to other memory, which is dense."""
    cdef StridedLoop loop
    if not (target.code == source.code and target.size == source.size and target.contiguous()
            and target.storage.writable):
        raise InternalError(f"{source} cannot be gathered into {target}")
    source.loop_over(&loop, 0, source.rank)
    loop_gather(&loop, source.data(), 0, source.size, source.itemsize, target.data())


cpdef Tensor borrow_tensor(source, int code):
    """A tensor over another object's buffer, or None unless that is aligned, of the type, and dense or a cache."""
    cdef Storage storage
    cdef int axis
    cdef bint is_text = code == STRING and borrow_strings != NULL
    if not (is_text or code in native_formats) or not PyObject_CheckBuffer(source):
        return None
    try:
        storage = borrow_storage(source, PyBUF_RECORDS_RO)
    except (BufferError, ValueError):  # NumPy's way of saying that a type has no buffer
        return None
    if is_text:
        return borrow_strings(storage)
    cdef Tensor tensor = blank_tensor(code)
    cdef const char *format = storage.loan.format if storage.loan.format != NULL else <char *>"B"
    if format[0] == c"<" or format[0] == c"=" or format[0] == c"@":
        format += 1
    if (format[0] == 0 or format[1] != 0 or strchr(<bytes>native_formats[code], format[0]) == NULL
            or storage.loan.itemsize != tensor.itemsize or <uintptr_t>storage.data % tensor.itemsize):
        return None
    if not PyBuffer_IsContiguous(&storage.loan, c"C"):
        if storage.loan.ndim != 4 or <uintptr_t>storage.data not in cache_blocks:
            return None
        for axis in range(4):
            tensor.append_axis(storage.loan.shape[axis], storage.loan.strides[axis])
        tensor.storage, storage.is_cache = storage, True
        return tensor if lies_by_token(tensor) else None
    for axis in range(storage.loan.ndim):
        tensor.append_axis(storage.loan.shape[axis], 0)
    lay_out(tensor, NULL)
    tensor.storage = storage
    return tensor


# NULL in a build without steps/data/strings.pxi.
cdef Tensor (*borrow_strings)(Storage array)

# The struct codes that may stand for each type, given the right size.
cdef dict native_formats = {
    FLOAT: b"f", DOUBLE: b"d", DType.FLOAT16: b"e", BOOL: b"?", INT8: b"b", UINT8: b"B", INT16: b"h", UINT16: b"H",
    INT32: b"il", UINT32: b"IL", INT64: b"lq", UINT64: b"LQ",
}
