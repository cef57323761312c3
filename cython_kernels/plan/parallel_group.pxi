# Steps that do not depend on each other, run side by side on a thread each. That suits branches made of steps
# too small to share out; a step that outweighs the rest of its group is better off with every thread to itself.

@cython.final
cdef class ParallelGroupStep(CompoundStep):
    cdef Storage table

    cdef void work(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef Call own = Call(call.bases, NULL, 1, NULL, NULL, [0, 0])
        while start < stop and own.fault == NULL:
            own.step = (<PyObject **>self.table.data)[start]
            (<Step>own.step).run(&own)
            start += 1
        if own.fault != NULL and replace_if_equal(&call.fault, NULL, own.fault):
            call.step, call.fault_numbers = own.step, own.fault_numbers


cdef Step new_parallel_group(list steps):
    cdef ParallelGroupStep group = ParallelGroupStep.__new__(ParallelGroupStep)
    cdef Step step
    group.steps, group.table, group.units, group.reads, group.writes = steps, pointer_table(steps), len(steps), [], []
    for step in steps:
        group.reads += step.reads
        group.writes += step.writes
        group.cost += step.cost
    group.origin = (<Step>steps[0]).origin
    return group


cdef list form_parallel_groups(list steps):
    """The same sealed steps, each as early as it can be, and those that are equally early together."""
    cdef list levels = [], level, result = []
    cdef dict written = {}  # the level at which each storage is complete
    cdef Step step
    cdef Tensor tensor
    for step in steps:
        depth = max([written.get(tensor.storage, -1) for tensor in step.reads + step.writes]) + 1
        for tensor in step.writes:
            written[tensor.storage] = depth
        if depth == len(levels):
            levels.append([])
        levels[depth].append(step)

    for level in levels:
        level.sort(key=attrgetter("cost"))
        total = sum([step.cost for step in level])
        while level and 3 * (<Step>level[len(level) - 1]).cost >= 2 * total:
            result.append(level.pop())
            total -= (<Step>result[len(result) - 1]).cost
        result += [new_parallel_group(level)] if len(level) > 1 else level
    return result


cdef Storage pointer_table(list steps):
    """For loops that have no GIL. The list must outlive it."""
    cdef Storage table = allocated_storage(len(steps) * sizeof(PyObject *))
    cdef Py_ssize_t i
    for i in range(len(steps)):
        (<PyObject **>table.data)[i] = <PyObject *>steps[i]
    return table
