# Single elements, between memory and Python.

cdef enum:  # the members of DType that native code tells apart
    FLOAT = 1
    UINT8 = 2
    INT8 = 3
    UINT16 = 4
    INT16 = 5
    INT32 = 6
    INT64 = 7
    STRING = 8
    BOOL = 9
    FLOAT16 = 10
    DOUBLE = 11
    UINT32 = 12
    UINT64 = 13
    BFLOAT16 = 16
    OBJECT = 255


cdef union Element:
    float f32
    double f64
    int8_t i8
    int16_t i16
    int32_t i32
    int64_t i64
    uint8_t u8
    uint16_t u16
    uint32_t u32
    uint64_t u64
    PyObject *reference


cdef dict dtypes = {int(dtype): dtype for dtype in DType}
cdef uint8_t itemsizes[256]
for _dtype in DType:
    itemsizes[_dtype] = _dtype.itemsize


cdef inline Py_ssize_t element_size(int code) except -1:
    if not 0 <= code < 256 or itemsizes[code] == 0:
        raise InvalidArgument(f"{code} is not an element type")
    return itemsizes[code]


cdef inline bint holds_references(int code) noexcept nogil:
    return code == STRING or code == OBJECT


cdef inline void move_element(void *target, const void *source, Py_ssize_t size) noexcept:
    if size >= 8:  # a constant size makes it a move
        memcpy(target, source, 8)
    elif size == 4:
        memcpy(target, source, 4)
    else:
        memcpy(target, source, size)


cdef load_number(int code, const char *source):
    cdef Element element
    move_element(&element, source, itemsizes[code])
    if code == INT64:
        return element.i64
    if code == FLOAT:
        return element.f32
    if code == INT32:
        return element.i32
    if code == UINT32:
        return element.u32
    if code == BOOL:
        return element.u8 != 0
    if code == DOUBLE:
        return element.f64
    if code == INT8:
        return element.i8
    if code == UINT8:
        return element.u8
    if code == INT16:
        return element.i16
    if code == UINT16:
        return element.u16
    if code == UINT64:
        return element.u64
    raise Unsupported(f"elements of type {dtypes[code]} cannot be read without a cast")


cdef inline load_reference(const char *source, Py_ssize_t index):
    cdef PyObject *reference = (<PyObject **>source)[index]
    return <object>reference if reference != NULL else ""  # zeros pad a tensor of strings


cdef load_element(int code, const char *source):
    return load_reference(source, 0) if holds_references(code) else load_number(code, source)


cdef int store_element(int code, value, char *target) except -1:
    cdef Element element
    element.u64 = 0
    if code == INT64:
        element.i64 = value
    elif code == FLOAT:
        element.f32 = value
    elif code == INT32:
        element.i32 = value
    elif code == UINT32:
        element.u32 = value
    elif code == BOOL:
        element.u8 = bool(value)
    elif code == DOUBLE:
        element.f64 = value
    elif code == INT8:
        element.i8 = value
    elif code == UINT8:
        element.u8 = value
    elif code == INT16:
        element.i16 = value
    elif code == UINT16:
        element.u16 = value
    elif code == UINT64:
        element.u64 = value
    else:
        raise Unsupported(f"elements of type {dtypes[code]} cannot be written without a cast")
    move_element(target, &element, itemsizes[code])
    return 0


cdef dict buffer_formats = {int(dtype): dtype.buffer_format for dtype in DType}
if sizeof(long) == 8:  # NumPy tells `long` from `long long`, and its int64 is the first where that fits
    buffer_formats.update({INT64: b"l", UINT64: b"L"})
