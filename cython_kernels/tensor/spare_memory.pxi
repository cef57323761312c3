# A container grants any allocation, and kills the process that fills it. So ortlet asks first how much is spare.
# Asking takes a tenth of a millisecond, so each answer leaves a credit, which calls in a steady state never use up.

cdef enum:
    LARGEST_CREDIT = 32 << 20
    OBJECT_BYTES = 512  # what a tensor and its storage take beside the elements

cdef int64_t full_credit = ALWAYS_ROOM
cdef int64_t credit = full_credit
cdef int64_t promised = 0  # to segments that are running, and may not have filled it yet


cdef int ask_for_memory(int64_t nbytes) except -1:
    global credit, full_credit
    credit = full_credit = min(require_spare(nbytes, promised) // 4, LARGEST_CREDIT)
    return 0


cpdef int take_memory(int64_t nbytes) except -1:
    global credit
    if nbytes > credit - OBJECT_BYTES:
        return ask_for_memory(nbytes)
    credit -= nbytes + OBJECT_BYTES
    return 0


cdef inline void return_memory(int64_t nbytes) noexcept:
    global credit
    credit = min(credit + nbytes + OBJECT_BYTES, full_credit)
