# Arithmetic on sizes, which come from untrusted files.

cdef extern from * nogil:
    bint add_overflows "__builtin_add_overflow"(Py_ssize_t a, Py_ssize_t b, Py_ssize_t *total)
    bint multiply_overflows "__builtin_mul_overflow"(Py_ssize_t a, Py_ssize_t b, Py_ssize_t *product)


cdef inline Py_ssize_t checked_add(Py_ssize_t a, Py_ssize_t b) except? -1:
    cdef Py_ssize_t total
    if add_overflows(a, b, &total):
        raise InvalidArgument(f"a size of {a} + {b} is too large to address")
    return total


cdef inline Py_ssize_t checked_multiply(Py_ssize_t a, Py_ssize_t b) except? -1:
    cdef Py_ssize_t product
    if multiply_overflows(a, b, &product):
        raise InvalidArgument(f"a size of {a} x {b} is too large to address")
    return product


cdef inline Py_ssize_t divide_up(Py_ssize_t n, Py_ssize_t divisor) noexcept nogil:
    return n // divisor + (n % divisor != 0)


cdef inline Py_ssize_t round_up(Py_ssize_t n, Py_ssize_t multiple) noexcept nogil:
    return divide_up(n, multiple) * multiple


cdef inline Py_ssize_t magnitude(Py_ssize_t n) noexcept nogil:
    return -n if n < 0 else n
