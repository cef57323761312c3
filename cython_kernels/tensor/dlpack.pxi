# Tensors to and from DLPack capsules: those of version 1, and the older kind that has no version.

from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_IsValid, PyCapsule_New
from cpython.ref cimport Py_DECREF, Py_INCREF

cdef enum:
    DLPACK_MAJOR_VERSION = 1
    DLPACK_CPU = 1
    DLPACK_READ_ONLY = 1

cdef struct DLTensor:
    char *data
    int32_t device_type
    int32_t device_id
    int32_t rank
    uint8_t kind
    uint8_t bits
    uint16_t lanes
    int64_t *shape
    int64_t *strides  # in elements; NULL for row-major order
    uint64_t byte_offset

cdef struct DLManagedTensor:
    DLTensor tensor
    void *owner
    void (*deleter)(DLManagedTensor *) noexcept nogil

cdef struct DLManagedTensorVersioned:
    uint32_t major
    uint32_t minor
    void *owner
    void (*deleter)(DLManagedTensorVersioned *) noexcept nogil
    uint64_t flags
    DLTensor tensor


cdef int dlpack_kind(dtype) except -2:
    """DLPack's type code, which with a width names a type; -1 if there is none."""
    if dtype is DType.BFLOAT16:
        return 4
    if dtype.bits < (16 if dtype.kind == "f" else 8):
        return -1
    return "iuf..cb".find(dtype.kind)


@cython.final
@cython.no_gc
@cython.internal
cdef class DLPackExport:
    """What a capsule points into. Its consumer holds one reference, which the deleter gives up."""

    cdef Tensor tensor
    cdef DLManagedTensor plain
    cdef DLManagedTensorVersioned versioned
    cdef int64_t shape[MAX_RANK]
    cdef int64_t strides[MAX_RANK]


cdef void delete_plain(DLManagedTensor *managed) noexcept with gil:
    Py_DECREF(<object>managed.owner)


cdef void delete_versioned(DLManagedTensorVersioned *managed) noexcept with gil:
    Py_DECREF(<object>managed.owner)


cdef void destroy_capsule(capsule) noexcept:
    """A consumer renames the capsule when it takes the tensor, so one that keeps its name was never used."""
    if PyCapsule_IsValid(capsule, "dltensor"):
        delete_plain(<DLManagedTensor *>PyCapsule_GetPointer(capsule, "dltensor"))
    elif PyCapsule_IsValid(capsule, "dltensor_versioned"):
        delete_versioned(<DLManagedTensorVersioned *>PyCapsule_GetPointer(capsule, "dltensor_versioned"))


def tensor_to_dlpack(Tensor tensor not None, *, bint versioned):
    cdef DLPackExport export = DLPackExport.__new__(DLPackExport)
    cdef int axis, kind = dlpack_kind(tensor.dtype)
    if kind < 0:
        raise BufferError(f"ortlet cannot pass a tensor({tensor.dtype}) through DLPack")
    if not (versioned or tensor.storage.writable):
        raise BufferError("the tensor is read-only, which DLPack cannot say before version 1")
    export.tensor = tensor
    for axis in range(tensor.rank):
        export.shape[axis], export.strides[axis] = tensor.extents[axis], tensor.byte_strides[axis] // tensor.itemsize
    cdef DLTensor described = DLTensor(tensor.data(), DLPACK_CPU, 0, tensor.rank, kind, 8 * tensor.itemsize, 1,
                                       &export.shape[0], &export.strides[0], 0)
    if versioned:
        export.versioned = DLManagedTensorVersioned(DLPACK_MAJOR_VERSION, 0, <void *>export, delete_versioned,
                                                    0 if tensor.storage.writable else DLPACK_READ_ONLY, described)
        capsule = PyCapsule_New(&export.versioned, "dltensor_versioned", destroy_capsule)
    else:
        export.plain = DLManagedTensor(described, <void *>export, delete_plain)
        capsule = PyCapsule_New(&export.plain, "dltensor", destroy_capsule)
    Py_INCREF(export)
    return capsule


def tensor_from_dlpack(capsule):
    """Keeps the capsule itself, unrenamed, so that the producer's own destructor ends the loan."""
    cdef DLManagedTensorVersioned *managed
    if PyCapsule_IsValid(capsule, "dltensor"):
        return borrow_dlpack(&(<DLManagedTensor *>PyCapsule_GetPointer(capsule, "dltensor")).tensor, capsule, True)
    if not PyCapsule_IsValid(capsule, "dltensor_versioned"):
        raise InvalidArgument(f"{capsule!r} is not an unused DLPack capsule")
    managed = <DLManagedTensorVersioned *>PyCapsule_GetPointer(capsule, "dltensor_versioned")
    if managed.major != DLPACK_MAJOR_VERSION:
        raise Unsupported(f"ortlet cannot read version {managed.major} of DLPack")
    return borrow_dlpack(&managed.tensor, capsule, not managed.flags & DLPACK_READ_ONLY)


cdef Tensor borrow_dlpack(const DLTensor *source, owner, bint writable):
    cdef Py_ssize_t reach, low = 0, high = 0
    cdef int axis
    if source.device_type != DLPACK_CPU:
        raise InvalidArgument(f"the tensor is on DLPack device type {source.device_type}, not on the CPU")
    for dtype in DType:
        if dlpack_kind(dtype) == source.kind and dtype.bits == source.bits and source.lanes == 1:
            break
    else:
        raise Unsupported(f"ortlet cannot take DLPack type {source.kind} with {source.lanes}x{source.bits} bits")
    cdef Tensor dense = dense_tensor(dtype, [source.shape[axis] for axis in range(source.rank)], None)
    if dense.size == 0:
        return tensor_of_values(dtype, dense.shape, [])
    strides = [source.strides[axis] for axis in range(source.rank)] if source.strides != NULL else dense.strides
    for axis in range(source.rank):
        reach = checked_multiply(dense.extents[axis] - 1, strides[axis])
        low, high = checked_add(low, min(reach, 0)), checked_add(high, max(reach, 0))
    # Going by way of the bytes that it spans has a misaligned tensor copied.
    cdef Tensor span = dense_tensor(UINT8, [checked_multiply(high - low + 1, dense.itemsize)], None)
    span.storage.data = source.data + source.byte_offset + low * dense.itemsize
    span.storage.concrete, span.storage.writable, span.storage.referents = True, writable, owner
    return Tensor.from_buffer(dtype, [high - low + 1], span).strided(dense.shape, strides, -low)
