def labelled_rows(list labels not None, Tensor x not None):
    """A vector with a dict for each row of a matrix."""
    cdef Py_ssize_t row, column = 0
    if not (x.rank == 2 and x.extents[1] == len(labels)):
        raise InternalError(f"{x} does not have a column for each label")
    cdef const char *data = x.data()
    cdef dict blank = dict.fromkeys(labels), entries  # a copy of it never has to grow
    rows = []
    for row in range(x.extents[0]):
        entries = blank.copy()
        for column, label in enumerate(labels):
            entries[label] = load_element(x.code, data + row * x.byte_strides[0] + column * x.byte_strides[1])
        rows.append(entries)
    return tensor_of_values(OBJECT, (len(rows),), rows)
