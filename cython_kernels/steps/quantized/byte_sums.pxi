# The quantized sum of two dequantized bytes, as in every residual block, becomes one instruction with the same bits.

from libc.string cimport strlen, strncmp

cdef extern from "ukernels/elementwise.h" nogil:
    struct ortlet_byte_scale:
        float scale
        int zero, flip


cdef inline bint is_named(Instruction instruction, const char *start) noexcept:
    return instruction is not None and strncmp(instruction.function.name, start, strlen(start)) == 0


cdef inline Instruction maker_of(Instruction instruction, int operand, dict makers):
    return makers.get((<Tensor>instruction.operands[operand]).storage)


cdef ortlet_byte_scale scale_of(Instruction instruction, Tensor byte) noexcept:
    return ortlet_byte_scale(instruction.parameters[0], <int>instruction.parameters[1], 128 if byte.code == INT8 else 0)


cdef int merge_byte_sums(ElementwiseProgram program) except -1:
    """The instructions that this leaves unused are dropped later."""
    cdef dict makers = {}
    cdef Instruction last, total, a, b
    cdef Storage storage
    cdef ortlet_byte_scale *scales
    for last in program.instructions:
        makers[last.result.storage] = last
        total = maker_of(last, 0, makers) if is_named(last, "quantize_") else None
        if total is None or not total.is_float("add"):
            continue
        a, b = maker_of(total, 0, makers), maker_of(total, 1, makers)
        if is_named(a, "dequantize") and is_named(b, "dequantize"):
            storage = allocated_storage(3 * sizeof(ortlet_byte_scale))
            program.lookups, scales = (program.lookups, storage), <ortlet_byte_scale *>storage.data
            scales[0], scales[1] = scale_of(a, a.operands[0]), scale_of(b, b.operands[0])
            scales[2] = scale_of(last, last.result)
            last.function = (<Function>elementwise_functions["add_bytes", UINT8]).row
            last.operands = [a.operands[0], b.operands[0]]
            memcpy(last.parameters, &scales, sizeof(scales))
    return 0
