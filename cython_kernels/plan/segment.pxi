# Segments: flat lists of steps, each with its own arena layout.

cdef enum:
    CLOCKED_COST = 1_000_000  # the clock is read after this much work, some tens of microseconds, and never for less
    SIGNAL_NANOSECONDS = 100_000_000  # between looks for signals, each of which may wait 5 ms for the GIL


cdef struct RunState:
    # How far a run of a segment has come.
    Py_ssize_t done  # steps
    Py_ssize_t begun, ended  # values that lie apart
    int64_t pause_at  # when to look for signals next; 0 until the clock has been read


cdef struct Policy:
    # The parts of ortlet.runtime.settings.Settings that shape a segment.
    int threads
    bint one_block, reuse_memory, parallel


@cython.final
@cython.no_gc
cdef class Flag:
    """Set from any thread to stop the calls that watch it."""

    cdef public bint value


@cython.final
cdef class Segment:
    """Immutable. It ends the call with its results, or leads to another segment that depends on them."""

    cdef readonly list steps
    cdef list sealed  # the same, before any were made into one
    cdef readonly object key  # under which the cache has it
    cdef MemoryPlan memory
    cdef bint one_block
    cdef Storage step_table  # the steps again, for the loop that has no GIL
    cdef Py_ssize_t input_count  # the slots are the arena, the inputs, the fresh, and any values that lie apart
    cdef list fresh  # the planned storages that outlive the segment
    cdef int64_t fresh_bytes
    cdef bint is_long, has_caches
    cdef list results
    cdef bint has_references  # whether it has constant strings, which later segments may point at

    cdef tuple footprint  # the registers whose values are its last inputs
    cdef object resume  # None, or the place from which the planner goes on
    cdef list next_footprints  # of the segments that begin there, which all that end there share
    cdef list ended  # registers that the call need hold no longer
    cdef list carried  # for each that it must hold anew: the register, a layout, the value, and the slots of that
    cdef object callback  # None, or a function of the results whose own results are the next first inputs

    @property
    def arena_bytes(self):
        return self.memory.size

    @property
    def lower_bound(self):
        return self.memory.lower_bound

    def layout(self):
        return [(v.first, v.last, v.position, v.nbytes) for v in self.memory.values[:self.memory.count]]

    cdef int build(self, list steps, Py_ssize_t input_count, list results, dict carried, Policy policy) except -1:
        cdef Tensor tensor
        self.input_count, self.fresh, self.results = input_count, [], results
        for tensor in flatten(carried.values(), flatten(results, [])):
            if not is_concrete(tensor) and tensor.storage.producer != SEGMENT_INPUT and not tensor.storage.needed:
                self.fresh.append(tensor.storage)
                self.has_caches |= tensor.storage.is_cache
                tensor.storage.needed, tensor.storage.slot = True, input_count + len(self.fresh)
        self.carried = []
        for register, value in carried.items():
            slots = {tensor.storage.slot: None for tensor in flatten((value,), []) if not tensor.storage.concrete}
            self.carried.append((register, view_signature((value,)), value, list(slots)))

        self.keep_needed(steps)
        return self.arrange(policy)

    cdef int arrange(self, Policy policy) except -1:
        """All that depends on the sizes of the sealed steps."""
        cdef Step step
        cdef double cost = 0
        self.steps = self.sealed
        self.count_fresh_bytes()
        if policy.reuse_memory:
            self.steps = fuse_tiles(self.steps, policy.threads)
        if policy.parallel and policy.threads > 1:
            self.steps = form_parallel_groups(self.steps)
        self.place_values(policy)
        self.step_table = pointer_table(self.steps)
        for step in self.steps:
            cost += step.cost
        self.is_long = cost > CLOCKED_COST
        return 0

    cdef int count_fresh_bytes(self) except -1:
        self.fresh_bytes = 0
        for storage in self.fresh:
            self.fresh_bytes = checked_add(self.fresh_bytes, (<Storage>storage).nbytes)
        return 0

    cdef int keep_needed(self, list steps) except -1:
        """Goes backwards, so that each step is sealed knowing which of its results are read."""
        cdef Step step
        cdef Tensor tensor
        self.sealed = []
        for step in reversed(steps):
            if step.is_needed():
                step.seal()
                self.sealed.append(step)
                for tensor in step.reads:
                    if not tensor.storage.concrete:
                        tensor.storage.needed = True
                        tensor.storage.readers += 1
                    elif holds_references(tensor.code):
                        self.has_references = True
        self.sealed.reverse()
        return 0

    cdef int place_values(self, Policy policy) except -1:
        cdef Storage storage
        self.memory, self.one_block = MemoryPlan.__new__(MemoryPlan), policy.one_block
        self.memory.find_lifetimes(self.steps, policy.reuse_memory)
        self.memory.place()
        for storage in self.memory.storages:
            if self.one_block:
                storage.position = self.memory.values[storage.lifetime].position
            else:
                storage.slot, storage.position = 1 + self.input_count + len(self.fresh) + storage.lifetime, 0
        return 0

    cdef int run(self, list slots, Arena arena, int threads, Flag terminate, list profile,
                 list destinations=None) except -1:
        """`slots` has a placeholder for the arena and then the inputs. The fresh storages are added to it."""
        global promised
        cdef Storage storage, times = None
        cdef Py_ssize_t i, count = len(self.steps)
        if len(slots) != self.input_count + 1:
            raise InternalError(f"a segment that takes {self.input_count} inputs was given {len(slots) - 1}")
        # None of it shows as used until the steps fill it, so it is asked for all at once.
        cdef int64_t growth = self.fresh_bytes + (arena.lacks(self.memory.size) if self.one_block else self.memory.size)
        cdef bint is_placed = place_results != NULL and (self.has_caches or destinations is not None)
        if is_placed:
            growth -= place_results(self, slots, destinations)
        if growth > full_credit:
            ask_for_memory(growth)
        if not is_placed:
            for storage in self.fresh:
                slots.append(allocated_storage(storage.nbytes))
        if count == 0:
            return 0

        cdef Py_ssize_t block_bytes = self.memory.size if self.one_block else 0
        cdef Py_ssize_t apart = 0 if self.one_block else self.memory.count
        cdef char *memory = arena.reserve(checked_add(block_bytes, (len(slots) + apart) * sizeof(char *)))
        cdef Call call = Call(<char **>(memory + block_bytes), NULL, threads, NULL, NULL, [0, 0])
        cdef char **apart_bases = call.bases + len(slots)
        memset(apart_bases, 0, apart * sizeof(char *))
        call.bases[ARENA_SLOT] = memory
        for i in range(1, len(slots)):
            call.bases[i] = (<Storage>slots[i]).data
        if profile is not None:
            times = allocated_storage((count + 1) * sizeof(int64_t))

        cdef RunState state = RunState(0, 0, 0, nanoseconds() + SIGNAL_NANOSECONDS if self.is_long else 0)
        cdef int64_t *clock = <int64_t *>times.data if times is not None else NULL
        cdef bint paused
        promised += growth
        try:
            while True:
                with nogil:
                    paused = self.run_steps(&call, &state, count, apart_bases, terminate, clock)
                if not paused:
                    break
                PyErr_CheckSignals()
                state.pause_at = nanoseconds() + SIGNAL_NANOSECONDS if handles_signals() else INT64_MAX
        finally:
            promised -= growth
            if not self.one_block:
                self.memory.free_apart(apart_bases, count, &state.ended)
        if state.done < count:
            check_fault(&call)
            raise Fail("the run was terminated" if terminate is not None and terminate.value else "out of memory")
        if profile is not None:
            for i in range(count):
                profile.append((self.steps[i], (<int64_t *>times.data)[i], (<int64_t *>times.data)[i + 1]))
        return 0

    cdef bint run_steps(self, Call *call, RunState *state, Py_ssize_t count, char **apart_bases, Flag terminate,
                        int64_t *times) noexcept nogil:
        """Goes on until the end, a failure or the time to pause, and returns whether it was that."""
        cdef PyObject **steps = <PyObject **>self.step_table.data
        cdef double unclocked = 0
        if times != NULL and state.done == 0:
            times[0] = nanoseconds()
        while state.done < count and (terminate is None or not terminate.value):
            if unclocked > CLOCKED_COST:
                if state.pause_at == 0:
                    state.pause_at = nanoseconds() + SIGNAL_NANOSECONDS
                elif nanoseconds() >= state.pause_at:
                    return True
                unclocked = 0
            if not (self.one_block or self.memory.allocate_apart(apart_bases, state.done, &state.begun)):
                break
            call.step = steps[state.done]
            unclocked += (<Step>call.step).cost
            (<Step>steps[state.done]).run(call)
            if call.fault != NULL:
                break
            if not self.one_block:
                self.memory.free_apart(apart_bases, state.done, &state.ended)
            state.done += 1
            if times != NULL:
                times[state.done] = nanoseconds()
            elif state.done == count and (<Step>call.step).starts_again(call):
                state.done = state.begun = state.ended = 0
        return False


# NULL in a build without plan/placement.pxi.
cdef int64_t (*place_results)(Segment segment, list slots, list destinations) except -1


cdef bint handles_signals() except -1:
    """Python runs signal handlers on its main thread alone."""
    from threading import get_ident, main_thread  # late, since only a long call needs them
    return get_ident() == main_thread().ident


cdef list flatten(values, list tensors):
    """Values are tensors, tuples of values (sequences), or None."""
    for value in values:
        if type(value) is tuple:
            flatten(value, tensors)
        elif value is not None:
            tensors.append(<Tensor?>value)
    return tensors


cdef bind(value, list slots):
    """A planned value, over the memory that this call gave it."""
    if type(value) is tuple:
        return tuple([bind(element, slots) for element in value])
    if value is None:
        return None
    cdef Tensor tensor = <Tensor>value
    if not tensor.storage.concrete:
        tensor = tensor.with_storage(slots[tensor.storage.slot])
    if not holds_references(tensor.code) or tensor.has_listed_referents():
        return tensor
    # Steps move references without counting them, so the result must take its own.
    return tensor_of_values(tensor.code, tensor.shape, tensor.values())
