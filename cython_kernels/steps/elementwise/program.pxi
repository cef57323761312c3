# Elementwise programs, which run over blocks small enough to stay in the first-level cache. A program is a step of
# its own, or the epilogue of a step that owns it. Every result is dense and the same size, so one flat position serves
# them all; only operands from outside have a loop.

cdef enum:
    MAX_INSTRUCTIONS = 32
    MAX_PLACES = 4 * MAX_INSTRUCTIONS + 1
    FRAME_BYTES = 16384  # half of the smallest first-level cache in use
    MAX_BLOCK = 1024
    LONG_RUN = 256  # a run this long is worth cutting a block short for, to read it in place

    # What an owner's microkernel can do in registers, in the order that it does it.
    ABSORBS_BIAS = 1
    ABSORBS_RESIDUAL = 2
    ABSORBS_CLAMP = 4


cdef enum Access:
    IN_PLACE  # dense memory
    BY_RUNS  # memory with long dense runs
    REPEATED  # a float that stays the same for long runs, and which its operation takes as a parameter
    GATHERED  # memory that is copied to a register
    TEMPORARY  # a register alone


cdef struct Place:
    Access access
    PyObject *tensor
    StridedLoop *loop  # NULL unless it is an operand from outside
    Py_ssize_t itemsize
    Py_ssize_t period  # the operand repeats after this many elements
    Py_ssize_t register


cdef enum Arithmetic:
    OTHER_ARITHMETIC
    SUM
    DIFFERENCE
    PRODUCT


cdef struct Operation:
    const ortlet_elementwise *function
    float parameters[2]
    uint8_t operands[3]
    uint8_t result
    Arithmetic arithmetic
    int repeated  # which operand is, or -1


cdef struct Frame:
    # One thread's registers, and which part of each gathered operand they hold already.
    bint in_use
    Py_ssize_t phase[MAX_PLACES]
    Py_ssize_t filled[MAX_PLACES]
    char registers[FRAME_BYTES + ORTLET_ALIGNMENT]


@cython.final
@cython.no_gc
cdef class Instruction:
    cdef const ortlet_elementwise *function
    cdef float parameters[2]
    cdef list operands  # broadcast, with their axes in the order of the result's memory
    cdef Tensor result
    cdef object origin
    cdef Py_ssize_t latest, last  # steps when it came: the last that it depends on, and the last of all

    cdef bint is_float(self, const char *name) noexcept:
        return self.result.code == FLOAT and strcmp(self.function.name, name) == 0


@cython.final
@cython.no_gc
cdef class ElementwiseProgram:
    cdef Py_ssize_t size
    cdef list instructions
    cdef Storage head  # None, or where the owner writes
    cdef Tensor owner_output
    cdef bint owner_flips  # its bytes' sign bits, in place of an instruction
    cdef int absorbs
    cdef Py_ssize_t columns

    # The rest is set by `compile`. These four are left to the owner.
    cdef Tensor bias, residual
    cdef float low, high

    cdef list origins, reads, writes
    cdef list merged  # for each group of instructions that became one, the operands of all
    cdef Storage tables
    cdef tuple lookups  # keeps alive what the parameters of `look_up` and `add_bytes` point to
    cdef Place *places
    cdef Operation *operations
    cdef StridedLoop *next_loop
    cdef Py_ssize_t place_count, length, widest_result, registers, block, register_bytes

    cdef bint is_needed(self) except -1:
        for instruction in self.instructions:
            if (<Instruction>instruction).result.storage.needed:
                return True
        return False

    cdef double cost(self) noexcept:
        return 3.0 * self.size * self.length

    cdef str describe(self):
        names = [name for name, absorbed in (("bias", self.bias is not None), ("residual", self.residual is not None),
                                             ("clamp", self.low != -INFINITY or self.high != INFINITY)) if absorbed]
        names += [self.operations[i].function.name.decode("ascii") for i in range(self.length)]
        return f": {' '.join(names)}" if names else ""

    cdef int compile(self) except -1:
        """When a refit has changed its tensors' sizes, only the second half is done again."""
        if self.instructions is not None:
            self.choose_operations()
        self.choose_accesses()
        self.choose_block()
        return 0

    cdef int choose_operations(self) except -1:
        self.origins = [(<Instruction>instruction).origin for instruction in self.instructions]
        self.reads, self.writes, self.merged = [], [], []
        if tabulate != NULL:
            tabulate(self)
        cdef dict uses = self.drop_unused()
        self.instructions = merge_pairs(self.instructions, uses, self.merged)
        if self.head is not None:
            while self.instructions and not self.head.needed and uses.get(self.head) == 1 and self.absorb():
                self.owner_output = (<Instruction>self.instructions.pop(0)).result
                self.head = self.owner_output.storage
        self.assign_places(uses)
        self.instructions = self.owner_output = None
        return 0

    cdef dict drop_unused(self):
        """Returns how often the instructions that remain read each storage."""
        cdef dict uses = {}
        cdef list kept = []
        cdef Instruction instruction
        cdef Tensor operand
        for instruction in reversed(self.instructions):
            if instruction.result.storage.needed or instruction.result.storage in uses:
                kept.append(instruction)
                for operand in instruction.operands:
                    uses[operand.storage] = uses.get(operand.storage, 0) + 1
        kept.reverse()
        self.instructions = kept
        return uses

    cdef bint absorb(self) except -1:
        """Hands the first instruction to the owner if it can do it, and rules out what would have had to come first."""
        cdef Instruction first = self.instructions[0]
        cdef Tensor other = first.operands[0]
        cdef StridedLoop loop
        if self.absorbs & ABSORBS_CLAMP and first.is_float("clamp") and other.storage is self.head:
            self.low, self.high, self.absorbs = first.parameters[0], first.parameters[1], 0
            return True
        if not first.is_float("add"):
            return False
        if other.storage is self.head:
            other = first.operands[1]
        elif (<Tensor>first.operands[1]).storage is not self.head:
            return False
        other.loop_over(&loop, 0, other.rank)
        if self.absorbs & ABSORBS_BIAS and self.is_bias(&loop):
            self.bias = other
            self.absorbs &= ~ABSORBS_BIAS
        elif self.absorbs & ABSORBS_RESIDUAL and loop_is_dense(&loop, 4):
            self.residual = other
            self.absorbs &= ABSORBS_CLAMP
        else:
            return False
        self.reads.append(other)
        return True

    cdef inline bint is_bias(self, const StridedLoop *loop) noexcept:
        return (self.columns == loop.extents[loop.rank - 1] == period_of(loop)
                and (loop.strides[loop.rank - 1] == 4 or self.columns == 1))

    cdef int assign_places(self, dict uses) except -1:
        cdef Instruction instruction
        cdef Operation *operation
        cdef Tensor operand, last
        cdef Py_ssize_t i, operand_count = 0
        cdef dict inner = {}  # the place of each storage that is made here
        cdef list idle = []  # temporaries that are free again

        for instruction in self.instructions:
            operand_count += len(instruction.operands)
        self.allocate_tables(len(self.instructions), operand_count)

        if self.head is not None:
            # If nothing else wants the owner's own result, the owner writes where the last instruction will.
            last = (<Instruction>self.instructions[len(self.instructions) - 1]).result if self.instructions else None
            if self.head.needed or last is None or last.itemsize != self.owner_output.itemsize:
                last = self.owner_output
                self.writes.append(last)
            inner[self.head] = self.add_place(IN_PLACE, last)
            self.head = last.storage

        for instruction in self.instructions:
            operation = &self.operations[self.length]
            self.length += 1
            operation.function = instruction.function
            operation.parameters = instruction.parameters
            operation.arithmetic = (SUM if instruction.is_float("add") else DIFFERENCE if instruction.is_float("sub")
                                    else PRODUCT if instruction.is_float("mul") else OTHER_ARITHMETIC)
            if instruction.result.storage.needed:
                self.writes.append(instruction.result)
                operation.result = self.add_place(IN_PLACE, instruction.result)
            else:
                operation.result = idle.pop() if idle else self.add_place(TEMPORARY, None)
            self.widest_result = max(self.widest_result, instruction.result.itemsize)
            inner[instruction.result.storage] = operation.result

            memset(operation.operands, 0, 3)
            for i, operand in enumerate(instruction.operands):
                place = inner.get(operand.storage)
                operation.operands[i] = self.add_operand(operand) if place is None else place
                uses[operand.storage] -= 1
                if self.places[operation.operands[i]].access == TEMPORARY and not uses[operand.storage]:
                    idle.append(place)
        return 0

    cdef int allocate_tables(self, Py_ssize_t instructions, Py_ssize_t operands) except -1:
        cdef Py_ssize_t places = instructions + operands + 1
        self.tables = allocated_storage(
            places * sizeof(Place) + instructions * sizeof(Operation) + operands * sizeof(StridedLoop))
        self.places = <Place *>self.tables.data
        self.operations = <Operation *>(self.places + places)
        self.next_loop = <StridedLoop *>(self.operations + instructions)
        return 0

    cdef Py_ssize_t add_place(self, Access access, Tensor tensor) noexcept:
        cdef Place *place = &self.places[self.place_count]
        place.access, place.tensor, place.loop = access, <PyObject *>tensor, NULL
        if tensor is not None:
            place.itemsize = tensor.itemsize
        self.place_count += 1
        return self.place_count - 1

    cdef Py_ssize_t add_operand(self, Tensor operand) except -1:
        cdef Py_ssize_t index = self.add_place(IN_PLACE, operand)
        self.reads.append(operand)
        self.places[index].loop = self.next_loop
        self.next_loop += 1
        return index

    cdef void choose_accesses(self) noexcept:
        cdef Place *place
        cdef StridedLoop *loop
        cdef Py_ssize_t i
        self.registers, self.register_bytes = 0, self.widest_result
        for i in range(self.place_count):
            place = &self.places[i]
            loop = place.loop
            if loop != NULL:
                (<Tensor>place.tensor).loop_over(loop, 0, (<Tensor>place.tensor).rank)
                if loop_is_dense(loop, place.itemsize):
                    place.access = IN_PLACE
                elif loop.strides[loop.rank - 1] == place.itemsize and loop.extents[loop.rank - 1] >= LONG_RUN:
                    place.access = BY_RUNS
                else:
                    place.access, place.period = GATHERED, period_of(loop)
                    self.register_bytes = max(self.register_bytes, place.itemsize)
        for i in range(self.length):
            self.find_repeated(&self.operations[i])
        for i in range(self.place_count):
            place = &self.places[i]
            if place.access == GATHERED or place.access == TEMPORARY:
                place.register = self.registers
                self.registers += 1

    cdef void find_repeated(self, Operation *operation) noexcept:
        cdef Place *place
        cdef int i
        operation.repeated = -1
        for i in range(2 if operation.arithmetic != OTHER_ARITHMETIC else 0):
            place = &self.places[operation.operands[i]]
            if (place.access == GATHERED and place.period > 1 and place.loop.strides[place.loop.rank - 1] == 0
                    and place.loop.extents[place.loop.rank - 1] >= LONG_RUN):
                place.access, operation.repeated = REPEATED, i
                return

    cdef void choose_block(self) noexcept:
        cdef Py_ssize_t i, multiple = 1
        self.block = MAX_BLOCK
        if self.registers:
            self.block = min(MAX_BLOCK, FRAME_BYTES // (self.registers * self.register_bytes) // 16 * 16)
        self.register_bytes *= self.block
        # When blocks are whole periods of an operand, it is gathered once and serves them all.
        for i in range(self.place_count):
            if self.places[i].access == GATHERED and self.places[i].period <= self.block:
                multiple = max(multiple, self.places[i].period)
        i = multiple
        while i % kernels.lanes and i + multiple <= self.block:
            i += multiple
        self.block -= self.block % i

    cdef void apply(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t count) noexcept nogil:
        cdef char *at[MAX_PLACES]
        cdef const void *operands[3]
        cdef char *registers = frame.registers + (-<uintptr_t>frame.registers) % ORTLET_ALIGNMENT
        cdef Place *place
        cdef Operation *operation
        cdef Py_ssize_t i, n, run
        if not frame.in_use:
            frame.in_use = True
            memset(frame.filled, 0, self.place_count * sizeof(Py_ssize_t))
        while count:
            n = min(count, self.block)
            for i in range(self.place_count):
                place = &self.places[i]
                if place.access == IN_PLACE:
                    at[i] = address(<Tensor>place.tensor, call) + start * place.itemsize
                elif place.access == BY_RUNS or place.access == REPEATED:
                    at[i] = address(<Tensor>place.tensor, call) + loop_offset(place.loop, start)
                    run = place.loop.extents[place.loop.rank - 1]
                    n = min(n, run - start % run)
                else:
                    at[i] = registers + place.register * self.register_bytes
                    if place.access == GATHERED and (frame.filled[i] < n or frame.phase[i] != start % place.period):
                        frame.filled[i], frame.phase[i] = n, start % place.period
                        loop_gather(place.loop, address(<Tensor>place.tensor, call), start, n, place.itemsize, at[i])
            for i in range(self.length):
                operation = &self.operations[i]
                operands[0], operands[1], operands[2] = (
                    at[operation.operands[0]], at[operation.operands[1]], at[operation.operands[2]])
                if operation.repeated < 0:
                    operation.function.run(n, operands, at[operation.result], operation.parameters)
                else:
                    run_with_number(operation, n, operands, at[operation.result])
            start += n
            count -= n


cdef void run_with_number(const Operation *operation, Py_ssize_t n, const void **operands, void *y) noexcept nogil:
    """As x * p + q, with the same bits: multiplying by 1 and adding -0 change nothing."""
    cdef float number = (<const float *>operands[operation.repeated])[0]
    cdef float[2] parameters = [1, number]
    if operation.arithmetic == PRODUCT:
        parameters[0], parameters[1] = number, -0.0
    elif operation.arithmetic == DIFFERENCE:
        parameters[operation.repeated] *= -1
    operands[0] = operands[1 - operation.repeated]
    scale_shift(n, operands, y, parameters)


cdef int (*tabulate)(ElementwiseProgram) except -1  # NULL in a build without steps/quantized/lookup.pxi


cdef inline Py_ssize_t period_of(const StridedLoop *loop) noexcept:
    return max(loop.size // loop.extents[0] if loop.size and loop.strides[0] == 0 else loop.size, 1)


cdef ElementwiseProgram new_program(Py_ssize_t size, Tensor owner_output, int absorbs, Py_ssize_t columns):
    cdef ElementwiseProgram program = ElementwiseProgram.__new__(ElementwiseProgram)
    program.size, program.instructions, program.absorbs, program.columns = size, [], absorbs, columns
    program.low, program.high = -INFINITY, INFINITY
    if owner_output is not None:
        program.owner_output, program.head = owner_output, owner_output.storage
    return program


@cython.final
cdef class ElementwiseStep(Step):
    """A program on its own. The recorder makes these."""

    cdef Storage may_overwrite(self, Storage result, Py_ssize_t index):
        """The last result of a block is written after all its operands are read, if they are read in its order."""
        cdef Tensor operand, last = self.writes[len(self.writes) - 1]
        cdef dict in_order = {}
        if result is last.storage:
            for operand in self.reads:
                if in_arena(operand.storage) and operand.storage.last_user == index:
                    in_order[operand.storage] = (in_order.get(operand.storage, True) and operand.is_whole()
                                                 and operand.itemsize == last.itemsize)
        for storage, usable in in_order.items():
            if usable:
                return storage
        return None

    cdef void work(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        self.finish(call, frame, start * MAX_BLOCK, min(stop * MAX_BLOCK, self.epilogue.size) - start * MAX_BLOCK)

    cdef void produce(self, Call *call, Frame *frame, Span span) noexcept nogil:
        self.finish(call, frame, span.start, span.stop - span.start)


cdef Step elementwise_step(Py_ssize_t size):
    cdef Step step = ElementwiseStep.__new__(ElementwiseStep)
    step.reads, step.writes, step.epilogue = [], [], new_program(size, None, 0, 0)
    step.units, step.grain = divide_up(size, MAX_BLOCK), 1
    return step
