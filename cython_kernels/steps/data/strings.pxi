# Strings are Python's own, so these hold the GIL. Unlike a callback, such a step does not end its segment.

cdef extern from "Python.h":
    const char *PyUnicode_AsUTF8AndSize(object text, Py_ssize_t *size) except NULL

cdef extern from "routines/murmur.h" nogil:
    uint32_t ortlet_murmur_hash(const void *key, size_t length, uint32_t seed)

cpdef enum:  # the first states of a table of moves, which has a row of 256 for each state
    UNDECIDED = 0
    REJECTED = 1
    ACCEPTED = 2
    FIRST_STATE = 3
    END_OF_TEXT = 255  # a byte that UTF-8 never has


cdef enum StringJob:
    FIND, COMPARE, HASH, MATCH

cdef dict string_jobs = {
    "find": (FIND, INT64), "compare": (COMPARE, BOOL), "hash": (HASH, INT32), "match": (MATCH, BOOL),
}


@cython.final
cdef class StringStep(Step):
    """A number for each string of `x`. What the job is `given` is in _core.pyi."""

    cdef StringJob job
    cdef Tensor x, other
    cdef object table, otherwise

    def __init__(self, str job not None, Tensor x not None, Tensor y not None, given, otherwise=None):
        self.job, code = string_jobs[job]
        self.x, self.other, self.table, self.otherwise = x, given if self.job == COMPARE else x, given, otherwise
        require(self.other is not None and is_dense(x, STRING, y.rank) and is_dense(self.other, STRING, y.rank)
                and is_dense(y, code, y.rank) and x.size == self.other.size == y.size, self, "dense tensors alike")
        self.connect([x, self.other], [y])
        self.units, self.cost = 1, 200.0 * y.size

    cdef void work(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        with gil:
            try:
                self.fill(address(self.x, call), address(self.other, call), address(self.output, call))
            except BaseException as error:
                report_exception(call, error)

    cdef int fill(self, const char *x, const char *other, char *y) except -1:
        cdef Py_ssize_t i
        for i in range(self.x.size):
            text = load_reference(x, i)
            if self.job == FIND:
                (<int64_t *>y)[i] = (<dict?>self.table).get(text, self.otherwise)
            elif self.job == COMPARE:
                y[i] = text == load_reference(other, i)
            elif self.job == HASH:
                (<uint32_t *>y)[i] = murmur_of(text, self.table)
            else:
                y[i] = self.matches(text)
        return 0

    cdef bint matches(self, text) except -1:
        cdef bytearray moves = <bytearray?>self.table
        cdef Py_ssize_t i, size
        cdef uint8_t state = FIRST_STATE
        require(len(moves) == 256 * 256, self, "a row of moves for every state")
        try:
            spelling = <const uint8_t *>PyUnicode_AsUTF8AndSize(text, &size)
        except UnicodeEncodeError:
            return self.otherwise(text)
        cdef const uint8_t *rows = moves
        for i in range(size):
            state = rows[state << 8 | spelling[i]]
        state = rows[state << 8 | END_OF_TEXT]
        return self.otherwise(text) if state == UNDECIDED else state == ACCEPTED


cdef int64_t murmur_of(text, uint32_t seed) except -1:
    cdef Py_ssize_t size
    try:
        spelling = PyUnicode_AsUTF8AndSize(text, &size)
    except UnicodeEncodeError:  # it stands for bytes that were not UTF-8
        original = text.encode("utf-8", "surrogateescape")
        return ortlet_murmur_hash(PyBytes_AsString(original), len(original), seed)
    return ortlet_murmur_hash(spelling, size, seed)


def decimal_strings(Tensor x not None):
    """`str` of each element, which is more than twice as slow."""
    if not (x.code == INT64 and x.contiguous()):
        raise InternalError(f"{x} is not a dense tensor of int64")
    cdef const int64_t *numbers = <const int64_t *>x.data()
    cdef char[20] digits
    cdef Py_ssize_t i, first
    cdef uint64_t rest
    texts = []
    for i in range(x.size):
        first, rest = 20, -<uint64_t>numbers[i] if numbers[i] < 0 else numbers[i]
        while rest or first == 20:
            first -= 1
            digits[first], rest = c"0" + rest % 10, rest // 10
        if numbers[i] < 0:
            first -= 1
            digits[first] = c"-"
        texts.append(PyUnicode_DecodeUTF8(digits + first, 20 - first, NULL))
    return tensor_of_values(STRING, x.shape, texts)


cdef Tensor strings_of(Storage array):
    """The elements of a dense NumPy array of objects, or None unless all are plain strings."""
    cdef Py_buffer *loan = &array.loan
    cdef PyObject *item
    cdef Py_ssize_t i
    if loan.format == NULL or strcmp(loan.format, "O") or not PyBuffer_IsContiguous(loan, c"C"):
        return None
    texts = []  # of its own, since the caller's other threads may change the array
    for i in range(loan.len // <Py_ssize_t>sizeof(PyObject *)):
        memcpy(&item, array.data + i * sizeof(PyObject *), sizeof(PyObject *))
        if item == NULL or type(<object>item) is not str:
            return None
        texts.append(<object>item)
    return tensor_of_values(STRING, [loan.shape[i] for i in range(loan.ndim)], texts)


borrow_strings = strings_of
