# The microkernels in use, chosen once for the process.

cdef extern from "isa/kernels.h" nogil:
    ctypedef void (*ortlet_elementwise_kernel)(size_t n, const void **x, void *y, const float *) noexcept nogil
    struct ortlet_elementwise:
        const char *name
        ortlet_elementwise_kernel run
        uint8_t result
        uint8_t operands[3]
    const ortlet_elementwise *ortlet_portable_elementwise

    struct ortlet_reduction:
        const char *name
        uint8_t type
        void (*rows)(size_t count, size_t n, const void *x, void *y) noexcept nogil
        void (*columns)(size_t count, size_t n, const void *x, size_t stride, void *y) noexcept nogil
    const ortlet_reduction *ortlet_portable_reductions

    struct ortlet_run:
        ptrdiff_t start, stop
    struct ortlet_gemm:
        size_t rows, columns, run_count, next_bytes, initial_stride, c_stride
        const float **a
        const ortlet_run *runs
        const float *w
        const float *next_w
        const float *initial
        const float *residual
        ptrdiff_t w_stride
        float *c
        float low, high
    struct ortlet_gemm_kernels:
        void (*multiply)(const ortlet_gemm *) noexcept nogil
        size_t panel_vectors, tile_rows

    enum: ORTLET_WIDENED_DEPTH
    struct ortlet_narrow_kernels:
        void (*multiply)(const ortlet_gemm *, const void *w, bint is_bfloat16) noexcept nogil
        void (*multiply_points)(const ortlet_gemm *, const void *w, bint is_bfloat16, const void *) noexcept nogil

    struct ortlet_window_axis:
        Py_ssize_t size, stride, dilation, padding
    struct ortlet_window_layers:
        Py_ssize_t size, count, pitch
    struct ortlet_window:
        Py_ssize_t height, width, channels, output_width, first_row, stop_row
        ortlet_window_axis down, across
        ortlet_window_layers layers
        const float *x
        const float *w
        const float *bias
        float *y
        float low, high
    ctypedef void (*ortlet_window_kernel)(const ortlet_window *) noexcept nogil
    struct ortlet_window_kernels:
        ortlet_window_kernel maximum, sum, depthwise
        ortlet_window_kernel sliding[5]
        ortlet_window_kernel grouped[2]

    enum: ORTLET_TILE_PITCH
    struct ortlet_winograd_output:
        size_t channels, rows, columns, row_stride
        const float *products
        const float *bias
        const float *residual
        float *y
        float low, high
    struct ortlet_winograd_kernels:
        void (*input)(size_t channels, const float **pixels, size_t offset, float *transformed) noexcept nogil
        unsigned (*output)(const ortlet_winograd_output *) noexcept nogil
        void (*line_input)(size_t channels, const float **pixels, float *transformed) noexcept nogil
        unsigned (*line_output)(const ortlet_winograd_output *) noexcept nogil
        void (*replace)(const ortlet_winograd_output *, size_t at, const float *sums) noexcept nogil

    # Declared beside their steps.
    struct ortlet_generic_gemm_kernels
    struct ortlet_normalize_kernels
    struct ortlet_plane_kernels
    struct ortlet_recurrent_kernels
    struct ortlet_support_vector_kernels
    struct ortlet_quantized_kernels
    struct ortlet_integer_kernels
    struct ortlet_probe_kernels

    struct ortlet_kernels:
        const char *name
        size_t lanes
        ortlet_gemm_kernels gemm
        void (*gemv)(size_t rows, size_t depth, const float *x, const float *w, float *y) noexcept nogil
        ortlet_narrow_kernels narrow
        ortlet_window_kernels window
        ortlet_winograd_kernels winograd[2]
        void (*argmax)(size_t count, size_t n, const float *x, size_t pitch, size_t step, int64_t *y) noexcept nogil
        void (*softmax)(size_t n, const float *x, float *y) noexcept nogil
        const ortlet_elementwise *elementwise
        const ortlet_elementwise *quantized_elementwise
        const ortlet_reduction *reductions
        const ortlet_generic_gemm_kernels *generic_gemm
        const ortlet_normalize_kernels *normalize
        const ortlet_plane_kernels *planes
        const ortlet_recurrent_kernels *recurrent
        const ortlet_support_vector_kernels *support_vectors
        const ortlet_quantized_kernels *quantized
        const ortlet_integer_kernels *integer
        const ortlet_probe_kernels *probe

cdef extern from "platform/processor.h":
    struct ortlet_processor:
        const ortlet_kernels *kernels[8]
        int built
        unsigned usable
    ortlet_processor ortlet_detect_processor()
    int ortlet_detection_count


cdef ortlet_processor processor
cdef const ortlet_kernels *kernels = NULL  # set before any step is made
cdef dict elementwise_functions = {}  # by name and the type of the last operand
cdef ortlet_elementwise_kernel scale_shift  # which every build has


@cython.final
@cython.no_gc
cdef class Function:
    """One row of an elementwise table."""

    cdef const ortlet_elementwise *row
    cdef int arity


cdef int index_functions(const ortlet_elementwise *row) except -1:
    cdef Function function
    while row.name != NULL:
        function = Function.__new__(Function)
        function.row = row
        function.arity = 3 if row.operands[2] else 2 if row.operands[1] else 1
        elementwise_functions[row.name.decode("ascii"), row.operands[function.arity - 1]] = function
        row += 1
    return 0


cdef list instruction_sets(unsigned which):
    return [processor.kernels[i].name.decode("ascii") for i in range(processor.built) if which >> i & 1]


cdef int choose_kernels() except -1:
    global processor, kernels, scale_shift
    if kernels != NULL:
        return 0
    if processor.built == 0:
        processor = ortlet_detect_processor()
    names = instruction_sets(~0U)
    if processor.usable == 0:
        raise Unsupported(f"this reduced build has no kernels that the processor can run; it has {names}")
    cap = os.environ.get("ORTLET_MAX_ISA", "").strip().lower() or names[processor.built - 1]
    if cap not in names:
        raise InvalidArgument(f"ORTLET_MAX_ISA is {cap!r}, but this build has only {', '.join(names)}")
    cdef const ortlet_kernels *chosen = NULL
    cdef int i, last = names.index(cap)
    for i in range(processor.built):
        if processor.usable >> i & 1 and (i <= last or chosen == NULL):
            chosen = processor.kernels[i]
    index_functions(ortlet_portable_elementwise)
    index_functions(chosen.elementwise)
    index_functions(chosen.quantized_elementwise)
    scale_shift = (<Function>elementwise_functions["scale_shift", FLOAT]).row.run
    kernels = chosen
    return 0


def kernel_info():
    choose_kernels()
    return {
        "isa": kernels.name.decode("ascii"),
        "available": instruction_sets(processor.usable),
        "lanes": kernels.lanes,
        "panel_vectors": kernels.gemm.panel_vectors,
    }


def detection_count():
    return ortlet_detection_count
