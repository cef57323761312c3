# Recurrent layers. A time step is a matrix product and a few elementwise functions, whose kernels it borrows.

cdef extern from "ukernels/recurrent.h" nogil:
    struct ortlet_recurrent_kernels:
        ortlet_elementwise_kernel softsign, thresholded_relu
        void (*accumulate_row)(size_t depth, size_t columns, const float *x, const float *w, float *y) noexcept nogil
        size_t row_panels

cdef enum:
    RECURRENT_BLOCK_ROWS = 24  # sequences that share one pass over the weights
    MAX_ACTIVATION_LENGTH = 4


cdef enum Cell:
    PLAIN_CELL
    GRU_CELL
    LINEAR_GRU_CELL  # resets the product, not the state
    LSTM_CELL
    COUPLED_LSTM_CELL  # forgets as much as it takes in


cdef struct Activation:
    int length
    ortlet_elementwise_kernel functions[MAX_ACTIVATION_LENGTH]
    float parameters[MAX_ACTIVATION_LENGTH][2]


cdef struct Sequences:
    # Those of a block that have not ended, at one time step.
    Py_ssize_t direction, count
    bint backwards  # the order of the panels
    const float *inputs[RECURRENT_BLOCK_ROWS]
    const float *states[RECURRENT_BLOCK_ROWS]
    Py_ssize_t rows[RECURRENT_BLOCK_ROWS]
    Py_ssize_t times[RECURRENT_BLOCK_ROWS]
    float *gates  # a row for each


cdef ortlet_elementwise_kernel float_kernel(str name) except NULL:
    if name == "softsign":
        return kernels.recurrent.softsign
    if name == "thresholded_relu":
        return kernels.recurrent.thresholded_relu
    cdef Function function = elementwise_functions.get((name, FLOAT))
    if function is None or function.row.result != FLOAT or function.arity > 2:
        raise Unsupported(f"there is no {name} of float")
    return function.row.run


cdef inline float *vector_at(Tensor tensor, Call *call, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    return <float *>(address(tensor, call) + i * tensor.byte_strides[0] + j * tensor.byte_strides[1])


cdef bint has_vectors(Tensor tensor, tuple shape) except -1:
    return (tensor is not None and tensor.code == FLOAT and tensor.shape == shape
            and (tensor.size == 0 or tensor.extents[tensor.rank - 1] == 1 or tensor.byte_strides[tensor.rank - 1] == 4))


cdef class RecurrentStep(Step):
    """The time loop of an "RNN", a "GRU", a "linear GRU", an "LSTM" or a "coupled LSTM", with ONNX's order of gates.

    x[direction, batch, time, gates * hidden] is the input's share of the gates, with the bias, and y is [direction,
    batch, time, hidden]. `first` and `last` are the states h and, for an LSTM, c: [direction, batch, hidden]. `weights`
    are in panels; a GRU's are in two parts, for z and r and for the candidate. `extra`[direction, n, hidden] is an
    LSTM's three peepholes, or the bias inside a linear GRU's reset. Each direction has its activations, each of which
    is a list of elementwise functions with their parameters.
    """

    cdef Cell cell
    cdef Tensor x, lengths, weights, candidate_weights, extra, first_h, first_c, h, c
    cdef Py_ssize_t batch, times, hidden, gate_floats, row_floats, block_rows, blocks
    cdef bint reverses[2]
    cdef Activation activations[2][3]
    cdef ortlet_elementwise_kernel add, subtract, multiply

    def __init__(self, str cell, Tensor x not None, Tensor y not None, list first, list last, list weights,
                 list activations, list reverses, Tensor lengths=None, Tensor extra=None):
        cdef Py_ssize_t i, j
        self.connect([x, lengths, extra, *first, *weights], [y, *last])
        self.cell = <Cell><int>("RNN", "GRU", "linear GRU", "LSTM", "coupled LSTM").index(cell)
        cdef Py_ssize_t gates = 4 if self.cell >= LSTM_CELL else 3 if self.cell >= GRU_CELL else 1
        directions, self.batch, self.times, self.hidden = y.shape
        self.gate_floats = checked_multiply(gates, self.hidden)
        require(1 <= len(reverses) == len(activations) == directions <= 2, self, "one or two directions")
        require(has_vectors(y, y.shape) and has_vectors(x, y.shape[:3] + (self.gate_floats,)), self, "matching gates")
        require(len(first) == len(last) == 1 + (gates == 4), self, "the states of its cell")
        for state in first + last:
            require(has_vectors(state, (directions, self.batch, self.hidden)), self, "matching states")
        require(lengths is None or is_dense(lengths, INT32, 1) and lengths.size == self.batch, self, "a length a row")
        require(extra is None and self.cell != LINEAR_GRU_CELL
                or has_vectors(extra, (directions, 3 if gates == 4 else 1, self.hidden)), self, "matching extras")
        self.x, self.lengths, self.extra, self.first_h, self.h = x, lengths, extra, first[0], last[0]
        if gates == 4:
            self.first_c, self.c = first[1], last[1]
        self.row_floats = round_up(checked_add(self.gate_floats, self.hidden), 16)  # the gates, and a spare vector
        self.block_rows = RECURRENT_BLOCK_ROWS
        self.take_weights(weights)

        self.add, self.subtract, self.multiply = float_kernel("add"), float_kernel("sub"), float_kernel("mul")
        for i in range(directions):
            self.reverses[i] = reverses[i]
            for j in range(max(gates - 1, 1)):
                self.read_activation(&self.activations[i][j], activations[i][j])
        self.scratch = dense_tensor(FLOAT, (directions, self.batch, self.row_floats), None)
        self.blocks = divide_up(self.batch, self.block_rows)
        self.units, self.cost = directions * self.blocks, <double>x.size * (self.hidden + 32)

    cdef int take_weights(self, list weights) except -1:
        if not GRU_CELL <= self.cell < LSTM_CELL:
            self.weights, = weights
            return self.check_panels(self.weights, self.gate_floats)
        self.weights, self.candidate_weights = weights
        self.check_panels(self.weights, 2 * self.hidden)
        return self.check_panels(self.candidate_weights, self.hidden)

    cdef int check_panels(self, Tensor w, Py_ssize_t columns) except -1:
        require(w is not None and is_dense(w, FLOAT, 4), self, "dense weights")
        cdef Py_ssize_t width = w.extents[3]
        return require(0 < width <= <Py_ssize_t>(kernels.gemm.panel_vectors * kernels.lanes)
                       and width % kernels.lanes == 0 and self.hidden > 0
                       and w.shape[:3] == (self.x.extents[0], divide_up(columns, width), self.hidden),
                       self, "weights in panels of whole vectors")

    cdef int read_activation(self, Activation *activation, functions) except -1:
        require(1 <= len(functions) <= MAX_ACTIVATION_LENGTH, self, "short activations")
        for name, p, q in functions:
            activation.functions[activation.length] = float_kernel(name)
            activation.parameters[activation.length][0], activation.parameters[activation.length][1] = p, q
            activation.length += 1
        return 0

    cdef void work(self, Call *call, Frame *frame, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t unit, row
        for unit in range(start, stop):
            row = unit % self.blocks * self.block_rows
            self.run_block(call, unit // self.blocks, row, min(row + self.block_rows, self.batch))

    cdef void run_block(self, Call *call, Py_ssize_t direction, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t row, time, length
        for row in range(start, stop):
            length = self.length_of(call, row)
            if not 0 <= length <= self.times:
                report_fault(call, "a sequence length of {} is not between 0 and {}", length, self.times)
                return
            self.begin_state(call, self.first_h, self.h, direction, row, length)
            if self.c is not None:
                self.begin_state(call, self.first_c, self.c, direction, row, length)
        for time in range(self.times):
            self.begin_time(call, direction, time)
            row = start
            while row < stop:
                self.run_rows(call, direction, time, row, min(row + RECURRENT_BLOCK_ROWS, stop))
                row += RECURRENT_BLOCK_ROWS

    cdef void begin_time(self, Call *call, Py_ssize_t direction, Py_ssize_t time) noexcept nogil:
        """For a subclass, before any sequence of the block advances."""

    @cython.final
    cdef inline Py_ssize_t length_of(self, Call *call, Py_ssize_t row) noexcept nogil:
        return self.times if self.lengths is None else (<int32_t *>address(self.lengths, call))[row]

    cdef void run_rows(self, Call *call, Py_ssize_t direction, Py_ssize_t time, Py_ssize_t start,
                       Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t i, row, length, nbytes = self.hidden * 4
        cdef Sequences live
        live.direction, live.gates = direction, vector_at(self.scratch, call, direction, start)
        live.count, live.backwards = 0, time & 1  # the weights that were read last are the likeliest to be cached
        for row in range(start, stop):
            length, i = min(self.length_of(call, row), self.times), live.count  # the caller may have changed it since
            if time >= length:
                memset(self.at_time(self.output, call, direction, row, time), 0, nbytes)
                continue
            live.rows[i], live.times[i] = row, length - 1 - time if self.reverses[direction] else time
            live.inputs[i] = self.at_time(self.x, call, direction, row, live.times[i])
            live.states[i] = vector_at(self.h, call, direction, row)
            memcpy(live.gates + i * self.row_floats, live.inputs[i], self.gate_floats * 4)
            live.count += 1
        if live.count:
            self.advance(call, &live)
        for i in range(live.count):
            memcpy(self.at_time(self.output, call, direction, live.rows[i], live.times[i]), live.states[i], nbytes)

    @cython.final
    cdef inline float *at_time(self, Tensor tensor, Call *call, Py_ssize_t direction, Py_ssize_t row,
                               Py_ssize_t time) noexcept nogil:
        return vector_at(tensor, call, direction, row) + time * (tensor.byte_strides[2] // 4)

    cdef void begin_state(self, Call *call, Tensor first, Tensor state, Py_ssize_t direction, Py_ssize_t row,
                          Py_ssize_t length) noexcept nogil:
        """As in onnxruntime, an empty sequence ends with zeros."""
        if length:
            memcpy(vector_at(state, call, direction, row), vector_at(first, call, direction, row), self.hidden * 4)
        else:
            memset(vector_at(state, call, direction, row), 0, self.hidden * 4)

    cdef void advance(self, Call *call, Sequences *live) noexcept nogil:
        cdef Py_ssize_t i
        if self.candidate_weights is not None:
            self.advance_gru(call, live)
            return
        self.accumulate(call, live, live.states, self.weights, 0, self.gate_floats)
        for i in range(live.count):
            if self.cell == PLAIN_CELL:
                activate_row(&self.activations[live.direction][0], self.hidden, live.gates + i * self.row_floats,
                             <float *>live.states[i])
            else:
                self.finish_lstm(call, live.direction, live.gates + i * self.row_floats, <float *>live.states[i],
                                 vector_at(self.c, call, live.direction, live.rows[i]))

    cdef void finish_lstm(self, Call *call, Py_ssize_t direction, float *gates, float *h, float *c) noexcept nogil:
        cdef const Activation *activations = self.activations[direction]
        cdef Py_ssize_t n = self.hidden
        cdef float *take = gates
        cdef float *show = gates + n
        cdef float *keep = gates + 2 * n
        cdef float *candidate = gates + 3 * n
        cdef float *spare = gates + 4 * n
        if self.extra is None:
            activate_row(&activations[0], 3 * n, gates, gates)
        else:
            self.open_gate(&activations[0], take, vector_at(self.extra, call, direction, 0), c, spare)
            self.open_gate(&activations[0], keep, vector_at(self.extra, call, direction, 2), c, spare)
        activate_row(&activations[1], n, candidate, candidate)
        if self.cell == COUPLED_LSTM_CELL:
            combine_rows(self.subtract, n, candidate, c, candidate)
        else:
            combine_rows(self.multiply, n, keep, c, c)
        combine_rows(self.multiply, n, take, candidate, candidate)
        combine_rows(self.add, n, candidate, c, c)
        if self.extra is not None:
            self.open_gate(&activations[0], show, vector_at(self.extra, call, direction, 1), c, spare)
        activate_row(&activations[2], n, c, spare)
        combine_rows(self.multiply, n, show, spare, h)

    cdef void open_gate(self, const Activation *activation, float *gate, const float *peephole, const float *c,
                        float *spare) noexcept nogil:
        combine_rows(self.multiply, self.hidden, peephole, c, spare)
        combine_rows(self.add, self.hidden, gate, spare, gate)
        activate_row(activation, self.hidden, gate, gate)

    cdef void advance_gru(self, Call *call, Sequences *live) noexcept nogil:
        cdef const Activation *activations = self.activations[live.direction]
        cdef const float *reset_states[RECURRENT_BLOCK_ROWS]
        cdef Py_ssize_t i, n = self.hidden
        cdef float *gates
        cdef float *candidate
        cdef float *h
        cdef bint is_linear = self.cell == LINEAR_GRU_CELL  # then either product can come first
        for i in range(live.count if is_linear else 0):
            memcpy(live.gates + i * self.row_floats + 2 * n, vector_at(self.extra, call, live.direction, 0), n * 4)
        if is_linear and live.backwards:
            self.accumulate(call, live, live.states, self.candidate_weights, 2 * n, n)
        self.accumulate(call, live, live.states, self.weights, 0, 2 * n)
        for i in range(live.count):
            gates = live.gates + i * self.row_floats
            activate_row(&activations[0], 2 * n, gates, gates)
            reset_states[i] = live.states[i] if is_linear else gates + 3 * n
            if not is_linear:
                combine_rows(self.multiply, n, gates + n, live.states[i], gates + 3 * n)
        if not (is_linear and live.backwards):
            self.accumulate(call, live, reset_states, self.candidate_weights, 2 * n, n)
        for i in range(live.count):
            gates = live.gates + i * self.row_floats
            candidate, h = gates + 2 * n, <float *>live.states[i]
            if is_linear:
                combine_rows(self.multiply, n, gates + n, candidate, candidate)
                combine_rows(self.add, n, live.inputs[i] + 2 * n, candidate, candidate)
            activate_row(&activations[1], n, candidate, candidate)
            combine_rows(self.subtract, n, h, candidate, h)
            combine_rows(self.multiply, n, gates, h, h)
            combine_rows(self.add, n, candidate, h, h)

    cdef void accumulate(self, Call *call, const Sequences *live, const float **states, Tensor w,
                         Py_ssize_t first_column, Py_ssize_t columns) noexcept nogil:
        """Adds the product of the states and `w` to some columns of the gates."""
        cdef Py_ssize_t i, panel, width = w.extents[3]
        cdef bint is_one_row = live.count == 1 and width == <Py_ssize_t>(kernels.gemm.panel_vectors * kernels.lanes)
        cdef Py_ssize_t at_once = kernels.recurrent.row_panels if is_one_row else 1
        cdef Py_ssize_t turns = divide_up(w.extents[1], at_once)
        cdef ortlet_run run = ortlet_run(0, self.hidden)
        cdef ortlet_gemm gemm
        memset(&gemm, 0, sizeof(gemm))
        gemm.rows, gemm.a, gemm.runs, gemm.run_count, gemm.w_stride = live.count, states, &run, 1, width
        gemm.initial_stride = gemm.c_stride = self.row_floats
        gemm.low, gemm.high = -INFINITY, INFINITY
        for i in range(turns):
            panel = (turns - 1 - i if live.backwards else i) * at_once
            gemm.columns = min(at_once * width, columns - panel * width)
            gemm.w = gemm.next_w = vector_at(w, call, live.direction, panel)
            gemm.initial = gemm.c = live.gates + first_column + panel * width
            if is_one_row:
                kernels.recurrent.accumulate_row(self.hidden, gemm.columns, states[0], gemm.w, gemm.c)
            else:
                kernels.gemm.multiply(&gemm)


cdef void call_kernel(ortlet_elementwise_kernel kernel, Py_ssize_t n, const float *a, const float *b, float *y,
                      const float *parameters) noexcept nogil:
    cdef const void *operands[3]
    operands[0], operands[1], operands[2] = a, b, NULL
    kernel(n, operands, y, parameters)


cdef void combine_rows(ortlet_elementwise_kernel kernel, Py_ssize_t n, const float *a, const float *b,
                       float *y) noexcept nogil:
    cdef float unused[2]
    unused[0] = unused[1] = 0
    call_kernel(kernel, n, a, b, y, unused)


cdef void activate_row(const Activation *activation, Py_ssize_t n, const float *x, float *y) noexcept nogil:
    cdef int i
    for i in range(activation.length):
        call_kernel(activation.functions[i], n, x, x, y, activation.parameters[i])
        x = y
