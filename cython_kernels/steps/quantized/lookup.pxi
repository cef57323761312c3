# A byte that follows from one other byte, by however many instructions, is looked up in a table instead.

cdef enum:
    LOOKUP_COST = 3


@cython.final
cdef class ByteTable:
    """What some result is for each value of the byte that it depends on."""

    cdef Tensor byte
    cdef Storage values
    cdef int cost  # of the instructions between the two, each of which counts the bytes of its result


cdef ByteTable table_of_byte(Tensor byte):
    cdef ByteTable table = ByteTable.__new__(ByteTable)
    cdef int i
    table.byte, table.values = byte, allocated_storage(256)
    for i in range(256):
        table.values.data[i] = <char>i
    return table


cdef ByteTable table_of_result(Instruction instruction, dict tables):
    """None, unless all the operands are single numbers or depend on the same byte."""
    cdef const void *operands[3]
    cdef int64_t numbers[3][256]
    cdef ByteTable source, table = ByteTable.__new__(ByteTable)
    cdef Tensor operand
    cdef int i, j
    for i, operand in enumerate(instruction.operands):
        if is_one_number(operand) and not holds_references(operand.code) and operand.itemsize <= 8:
            operands[i] = numbers[i]
            for j in range(256):
                memcpy(<char *>numbers[i] + j * operand.itemsize, operand.data(), operand.itemsize)
            continue
        source = tables.get(operand.storage)
        if source is None and is_bytes(operand):
            source = table_of_byte(operand)  # from outside, where two views of one storage may differ
        if source is None or table.byte is not None and table.byte is not source.byte:
            return None
        table.byte, table.cost = source.byte, max(table.cost, source.cost + instruction.result.itemsize)
        operands[i] = source.values.data
    if table.byte is None:
        return None
    cdef Storage values = allocated_storage(256 * instruction.result.itemsize)
    instruction.function.run(256, operands, values.data, instruction.parameters)
    table.values = values
    return table


cdef int use_tables(ElementwiseProgram program) except -1:
    """The instructions that this leaves unused are dropped later."""
    cdef dict tables = {}  # by the storages that are made in the program
    cdef Instruction instruction
    cdef ByteTable table
    if program.head is not None and is_bytes(program.owner_output):
        tables[program.head] = table_of_byte(program.owner_output)
    for instruction in program.instructions:
        table = table_of_result(instruction, tables)
        if table is not None:
            program.merged.append([operand for operand in instruction.operands if is_one_number(operand)])
        if is_bytes(instruction.result):
            if table is not None and table.cost > LOOKUP_COST:
                program.lookups = (program.lookups, table.values)
                instruction.function = (<Function>elementwise_functions["look_up", UINT8]).row
                instruction.operands = [table.byte]
                memcpy(instruction.parameters, &table.values.data, sizeof(char *))
            if table is None or instruction.result.storage.needed:
                table = table_of_byte(instruction.result)
        if table is not None:
            tables[instruction.result.storage] = table
    return merge_byte_sums(program)


tabulate = use_tables
