# Tensors: strided views of storage. Every view is checked to lie inside its storage when it is made, so a step that
# stays inside its tensors cannot leave their memory.

@cython.final
@cython.no_gc
cdef class Tensor:
    """A view of elements that exist now (`concrete`), or that will exist when a plan runs. Immutable."""

    cdef Storage storage
    cdef uint32_t changed  # in which refit, if it is one of those that a template owns and gives new sizes
    cdef int code
    cdef readonly int rank
    cdef readonly Py_ssize_t itemsize, size
    cdef Py_ssize_t offset  # in bytes
    cdef tuple cached_shape
    cdef Py_ssize_t extents[MAX_RANK]
    cdef Py_ssize_t byte_strides[MAX_RANK]

    def __init__(self):
        raise TypeError("use Tensor.from_buffer, Tensor.from_values or Plan.empty")

    @staticmethod
    def from_buffer(dtype, shape, source):
        cdef Tensor tensor = dense_tensor(dtype, shape, None)
        cdef Storage storage = borrow_storage(source, PyBUF_SIMPLE)
        if holds_references(tensor.code):
            raise InvalidArgument(f"a tensor of type {tensor.dtype} cannot be made from bytes")
        if storage.nbytes != tensor.storage.nbytes:
            raise InvalidArgument(f"a {tensor.dtype} tensor of shape {list(tensor.shape)} takes "
                                  f"{tensor.storage.nbytes} bytes, but its data has {storage.nbytes}")
        if <uintptr_t>storage.data % min(tensor.itemsize, 8):
            tensor.storage.allocate()
            memcpy(tensor.storage.data, storage.data, storage.nbytes)
        else:
            storage.writable = not storage.loan.readonly
            tensor.storage = storage
        return tensor

    @staticmethod
    def from_values(dtype, shape, values):
        values = list(values)
        tracer = tracer_of((shape, () if holds_references(dtype) else values))
        return tracer.from_values(dtype, shape, values) if tracer else tensor_of_values(dtype, shape, values)

    @property
    def dtype(self):
        return dtypes[self.code]

    @property
    def shape(self):
        if self.cached_shape is None:
            self.cached_shape = tuple([self.extents[axis] for axis in range(self.rank)])
        return self.cached_shape

    @property
    def strides(self):
        return tuple([self.byte_strides[axis] // self.itemsize for axis in range(self.rank)])

    @property
    def is_concrete(self):
        return self.storage.concrete

    @property
    def is_contiguous(self):
        return self.contiguous()

    @property
    def is_deliverable(self):
        return self.can_be_delivered()

    @property
    def order(self):
        cdef int order[MAX_RANK]
        self.memory_order(order)
        return tuple([order[i] for i in range(self.rank)])

    @property
    def identity(self):
        return self.storage.serial, self.code, self.offset, self.shape, self.strides

    def __repr__(self):
        return f"Tensor({self.dtype}, {list(self.shape)})"

    # Views

    def permute(self, *axes):
        cdef int order[MAX_RANK]
        read_permutation(axes, self.rank, order)
        return self.permute_into(self.view(), order)

    def move_axis(self, Py_ssize_t source, Py_ssize_t target):
        cdef int order[MAX_RANK]
        cdef int i, axis, moved = self.axis(source), place = self.axis(target)
        for i in range(self.rank):
            axis = i - (i > place)  # among the others
            order[i] = moved if i == place else axis + (axis >= moved)
        return self.permute_into(self.view(), order)

    def slice(self, axis, start, count, step=1):
        tracer = tracer_of(start) or tracer_of(count)
        if tracer:
            return tracer.lift(self).slice(axis, start, count, step)
        return self.slice_into(self.view(), axis, start, count, step)

    def select(self, Py_ssize_t axis, Py_ssize_t index):
        return self.select_into(self.view(), axis, index)

    def broadcast_to(self, shape):
        tracer = tracer_of(shape)
        return tracer.lift(self).broadcast_to(shape) if tracer else self.broadcast_into(self.view_of_shape(shape))

    cpdef Tensor try_reshape(self, shape):
        cdef Tensor view = self.view_of_shape(shape)
        return view if self.reshape_into(view) else None

    def reshape(self, *shape):
        view = self.try_reshape(shape)
        if view is None:
            raise InternalError(f"shape {list(self.shape)} with strides {list(self.strides)} has no view of shape "
                                f"{list(shape)}")
        return view

    def strided(self, shape, strides, Py_ssize_t offset=0):
        cdef Tensor view = self.view()
        cdef Py_ssize_t low, high, reach
        cdef int axis
        if len(shape) != len(strides):
            raise ValueError("a view needs a stride for each extent")
        for axis, extent in enumerate(shape):
            view.append_axis(to_extent(extent), checked_multiply(strides[axis] if extent > 1 else 0, self.itemsize))
        if view.size == 0:
            return view
        low = high = view.offset = checked_add(self.offset, checked_multiply(offset, self.itemsize))
        for axis in range(view.rank):
            reach = checked_multiply(view.extents[axis] - 1, view.byte_strides[axis])
            low, high = checked_add(low, min(reach, 0)), checked_add(high, max(reach, 0))
        if low < 0 or high > self.storage.nbytes - self.itemsize:
            raise InvalidArgument(f"a view of bytes {low} to {high} leaves a tensor of {self.storage.nbytes} bytes")
        return view

    def bitcast(self, dtype):
        cdef Tensor view = self.with_storage(self.storage)
        view.code = dtype
        if element_size(view.code) != self.itemsize or holds_references(view.code) or holds_references(self.code):
            raise InvalidArgument(f"{self.dtype} cannot be reinterpreted as {dtype}")
        return view

    # Each of these completes a view that starts as a scalar or, for the last two, with its extents and no strides.

    cdef Tensor permute_into(self, Tensor view, const int *order):
        cdef int i
        for i in range(self.rank):
            view.append_axis(self.extents[order[i]], self.byte_strides[order[i]])
        return view

    cdef Tensor slice_into(self, Tensor view, Py_ssize_t axis, Py_ssize_t start, Py_ssize_t count, Py_ssize_t step):
        cdef int i, chosen = self.axis(axis)
        cdef Py_ssize_t extent = self.extents[chosen]
        if count <= 1:
            step = 1
        if count < 0 or count and not (0 <= start < extent and
                                       0 <= checked_add(start, checked_multiply(count - 1, step)) < extent):
            raise InvalidArgument(f"{count} elements from {start} in steps of {step} "
                                  f"do not fit axis {axis} of shape {list(self.shape)}")
        for i in range(self.rank):
            view.append_axis(count if i == chosen else self.extents[i],
                             self.byte_strides[i] * (step if i == chosen else 1))
        if view.size:
            view.offset += start * self.byte_strides[chosen]
        return view

    cdef Tensor select_into(self, Tensor view, Py_ssize_t axis, Py_ssize_t index):
        cdef int i, chosen = self.axis(axis)
        if not 0 <= index < self.extents[chosen]:
            raise InvalidArgument(f"index {index} is outside axis {axis} of shape {list(self.shape)}")
        for i in range(self.rank):
            if i != chosen:
                view.append_axis(self.extents[i], self.byte_strides[i])
        view.offset += index * self.byte_strides[chosen]
        return view

    cdef Tensor broadcast_into(self, Tensor view):
        cdef int axis, added = view.rank - self.rank
        cdef bint fits = added >= 0
        for axis in range(self.rank if fits else 0):
            if self.extents[axis] != 1:
                fits &= self.extents[axis] == view.extents[added + axis]
                view.byte_strides[added + axis] = self.byte_strides[axis]
        if not fits:
            raise InvalidArgument(f"shape {list(self.shape)} cannot be broadcast to {list(view.shape)}")
        return view

    cdef bint reshape_into(self, Tensor view) except -1:
        """Returns False if the elements would have to move."""
        cdef StridedLoop loop
        cdef int axis, level
        cdef Py_ssize_t left, step
        if view.size != self.size:
            raise InvalidArgument(f"shape {list(self.shape)} cannot be reshaped to {list(view.shape)}")
        if view.size == 0:
            return True
        # Each new axis must be a factor of one of the loops that walk the old ones.
        self.loop_over(&loop, 0, self.rank)
        level = loop.rank - 1
        left, step = loop.extents[level], loop.strides[level]
        for axis in range(view.rank - 1, -1, -1):
            if left == 1 and level > 0:
                level -= 1
                left, step = loop.extents[level], loop.strides[level]
            if left % view.extents[axis]:
                return False
            view.byte_strides[axis] = step
            left //= view.extents[axis]
            step *= view.extents[axis]
        return True

    # Concrete data

    cpdef list values(self):
        cdef StridedLoop loop
        cdef Py_ssize_t i
        cdef const char *data = self.data()
        if self.has_listed_referents():
            return list(self.storage.referents)
        self.loop_over(&loop, 0, self.rank)
        return [load_element(self.code, data + loop_offset(&loop, i)) for i in range(self.size)]

    def fill_objects(self, array):
        cdef Storage storage = borrow_storage(array, PyBUF_WRITABLE | PyBUF_FORMAT)
        cdef PyObject **cells = <PyObject **>storage.data
        cdef Py_ssize_t i
        if not (holds_references(self.code) and self.contiguous() and strcmp(storage.loan.format, "O") == 0
                and storage.nbytes == self.size * self.itemsize):
            raise InternalError(f"{self} does not suit the array")
        cdef PyObject **values = <PyObject **>self.data()
        empty = ""  # zeros pad a tensor of strings
        for i in range(self.size):
            Py_XDECREF(cells[i])  # NumPy's None
            cells[i] = values[i] if values[i] != NULL else <PyObject *>empty
            Py_INCREF(<object>cells[i])
        return array

    cpdef bytes tobytes(self):
        cdef StridedLoop loop
        cdef bytes result = PyBytes_FromStringAndSize(NULL, checked_multiply(self.size, self.itemsize))
        self.loop_over(&loop, 0, self.rank)
        hold_all([self])
        loop_gather(&loop, self.held_data(), 0, self.size, self.itemsize, PyBytes_AsString(result))
        let_all_go([self])
        return result

    def __getbuffer__(self, Py_buffer *buffer, int flags):
        if holds_references(self.code):
            raise BufferError(f"a tensor of type {self.dtype} has no buffer")
        if flags & PyBUF_WRITABLE and not self.storage.writable:
            raise BufferError("the tensor is read-only")
        if flags & PyBUF_STRIDES != PyBUF_STRIDES and not self.contiguous():
            raise BufferError("the tensor is not contiguous")
        buffer.buf = self.data()
        buffer.obj = self
        buffer.len = checked_multiply(self.size, self.itemsize)
        buffer.readonly = not self.storage.writable
        buffer.itemsize = self.itemsize
        buffer.format = PyBytes_AsString(buffer_formats[self.code]) if flags & PyBUF_FORMAT else NULL
        buffer.ndim = self.rank if flags & PyBUF_ND else 1
        buffer.shape = &self.extents[0] if flags & PyBUF_ND else NULL
        buffer.strides = &self.byte_strides[0] if flags & PyBUF_STRIDES == PyBUF_STRIDES else NULL
        buffer.suboffsets = NULL
        buffer.internal = NULL

    # For steps

    cdef char *data(self) except NULL:
        pin(self)
        return self.held_data()

    cdef char *held_data(self) except NULL:
        if not self.storage.concrete:
            raise InternalError("this tensor has no data until its plan runs")
        return self.storage.data + self.offset

    cdef int axis(self, Py_ssize_t axis) except -1:
        if not -self.rank <= axis < self.rank:
            raise InvalidArgument(f"axis {axis} is outside shape {list(self.shape)}")
        return axis + self.rank if axis < 0 else axis

    cdef Tensor view(self):
        """A scalar view of the first element, to which the caller appends axes."""
        cdef Tensor view = Tensor.__new__(Tensor)
        self.begin_view(view)
        return view

    cdef void begin_view(self, Tensor view) noexcept:
        """A refit uses a view again, and mostly finds that it need not count references."""
        if view.storage is not self.storage:
            view.storage = self.storage
        view.code, view.itemsize, view.offset = self.code, self.itemsize, self.offset
        view.forget_axes()

    cdef inline void forget_axes(self) noexcept:
        self.rank, self.size = 0, 1
        if self.cached_shape is not None:
            self.cached_shape = None

    cdef Tensor view_of_shape(self, shape):
        cdef Tensor view = self.view()
        for extent in shape:
            view.append_axis(to_extent(extent), 0)
        return view

    cdef Tensor with_storage(self, Storage storage):
        cdef Tensor view = self.view()
        view.storage, view.rank, view.size, view.cached_shape = storage, self.rank, self.size, self.cached_shape
        memcpy(view.extents, self.extents, self.rank * sizeof(Py_ssize_t))
        memcpy(view.byte_strides, self.byte_strides, self.rank * sizeof(Py_ssize_t))
        return view

    cdef int append_axis(self, Py_ssize_t extent, Py_ssize_t step) except -1:
        if self.rank == MAX_RANK:
            raise Unsupported(f"a tensor may have at most {MAX_RANK} dimensions")
        self.size = checked_multiply(self.size, extent)
        self.extents[self.rank], self.byte_strides[self.rank] = extent, step
        self.rank += 1
        return 0

    cdef void loop_over(self, StridedLoop *loop, int first, int stop) noexcept nogil:
        """Visits the axes from `first` up to `stop`, in row-major order."""
        cdef int axis
        loop_begin(loop)
        for axis in range(first, stop):
            loop_nest(loop, self.extents[axis], self.byte_strides[axis])

    cdef void memory_order(self, int *order) noexcept:
        """Sorts the axes from the longest stride to the shortest. Those whose stride says nothing stay put."""
        cdef int i, j, count = 0
        cdef int movable[MAX_RANK]
        for i in range(self.rank):
            order[i] = i
            if self.extents[i] > 1 and self.byte_strides[i] != 0:
                movable[count] = i
                j = count
                count += 1
                while j and magnitude(self.byte_strides[order[movable[j - 1]]]) < magnitude(self.byte_strides[i]):
                    order[movable[j]] = order[movable[j - 1]]
                    j -= 1
                order[movable[j]] = i

    cdef bint begins_like(self, Tensor other, int rank) noexcept:
        """Whether both have the same first `rank` extents."""
        return rank <= min(self.rank, other.rank) and not memcmp(self.extents, other.extents, rank * sizeof(Py_ssize_t))

    cdef bint contiguous(self) noexcept:
        cdef StridedLoop loop
        self.loop_over(&loop, 0, self.rank)
        return loop_is_dense(&loop, self.itemsize)

    cdef bint has_listed_referents(self) noexcept:
        """Whether its elements are the very list that its storage was made from."""
        return type(self.storage.referents) is list and self.is_whole()

    cdef bint can_be_delivered(self) noexcept:
        return self.is_whole() or is_strided_cache(self)

    cdef bint is_whole(self) noexcept:
        """Whether this is all of its storage, in row-major order."""
        return self.offset == 0 and self.size * self.itemsize == self.storage.nbytes and self.contiguous()


cdef Py_ssize_t to_extent(dimension) except -1:
    cdef Py_ssize_t extent
    try:
        extent = dimension
    except OverflowError:
        raise InvalidArgument(f"a dimension of {dimension} is too large to address") from None
    if extent < 0:
        raise InvalidArgument(f"a dimension cannot be {extent}")
    return extent


cdef int read_permutation(axes, int rank, int *order) except -1:
    cdef uint32_t seen = 0
    cdef int i = 0
    if len(axes) == rank:
        for axis in axes:
            if 0 <= axis < rank:
                order[i] = axis
                seen |= 1u << order[i]
                i += 1
    if seen != (1u << rank) - 1 or len(axes) != rank:
        raise InvalidArgument(f"{list(axes)} is not an order of {rank} axes")
    return 0


cdef Tensor blank_tensor(int code):
    cdef Tensor tensor = Tensor.__new__(Tensor)
    tensor.code, tensor.itemsize, tensor.size = code, element_size(code), 1
    return tensor


cdef int lay_out(Tensor tensor, const int *order) except -1:
    """Gives a tensor's axes dense strides, in row-major order unless another is given, and storage yet to be placed."""
    cdef Py_ssize_t step = tensor.itemsize
    cdef int i, axis
    for i in range(tensor.rank - 1, -1, -1):
        axis = order[i] if order != NULL else i
        tensor.byte_strides[axis] = step
        step = checked_multiply(step, max(tensor.extents[axis], 1))
    if tensor.storage is None:
        tensor.storage = planned_storage(0)
    tensor.storage.nbytes = step if tensor.size else 0
    return 0


cdef tuple BY_TOKEN = (2, 0, 1, 3)  # how a cache of shape [sequences, heads, tokens, size] lies, so that it can grow


cdef bint lies_by_token(Tensor x) noexcept:
    """Whether it is all of its storage, in that order."""
    cdef StridedLoop loop
    cdef int i, axis
    if x.rank != 4:
        return False
    loop_begin(&loop)
    for i in range(4):
        axis = (i + 2) % 3 if i < 3 else 3
        loop_nest(&loop, x.extents[axis], x.byte_strides[axis])
    return x.offset == 0 and x.size * x.itemsize == x.storage.nbytes and loop_is_dense(&loop, x.itemsize)


cdef inline bint is_strided_cache(Tensor x) noexcept:
    return x.storage.is_cache and not x.contiguous() and lies_by_token(x)


cdef Tensor dense_tensor(int code, shape, axes):
    cdef Tensor tensor = blank_tensor(code)
    cdef int order[MAX_RANK]
    for extent in shape:
        tensor.append_axis(to_extent(extent), 0)
    if axes is not None:
        read_permutation(axes, tensor.rank, order)
    lay_out(tensor, NULL if axes is None else &order[0])
    return tensor


cdef Tensor tensor_of_values(int code, shape, list values):
    cdef Tensor tensor = dense_tensor(code, shape, None)
    cdef Py_ssize_t i
    cdef PyObject *value
    if len(values) != tensor.size:
        raise InvalidArgument(f"a tensor of shape {list(tensor.shape)} has {tensor.size} elements, not {len(values)}")
    tensor.storage.allocate()
    if holds_references(code):
        tensor.storage.referents = values
        for i in range(tensor.size):
            value = (<PyObject **>tensor.storage.data)[i] = PyList_GetItem(values, i)
            if code == STRING and type(<object>value) is not str:
                raise InvalidArgument(f"{<object>value!r} is not a value of type {tensor.dtype}")
        return tensor
    for i in range(tensor.size):
        try:
            store_element(code, values[i], tensor.storage.data + i * tensor.itemsize)
        except (OverflowError, TypeError):
            raise InvalidArgument(f"{values[i]!r} is not a value of type {tensor.dtype}") from None
    return tensor
