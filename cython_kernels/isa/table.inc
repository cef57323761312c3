/* Compiles every family over the vector header that came before it. */
#include "isa/kernels.h"

#include "ukernels/elementwise.inc"
#include "ukernels/gemm.inc"
#include "ukernels/gemv.inc"
#include "ukernels/integer.inc"
#include "ukernels/probe.inc"
#include "ukernels/reduce.inc"
#include "ukernels/window.inc"
#include "ukernels/winograd.inc"

/* These build on the families above. */
#include "ukernels/normalize.inc"
#include "ukernels/quantized.inc"
#include "ukernels/recurrent.inc"
#include "ukernels/resize.inc"
#include "ukernels/softmax.inc"

/* A table with the kernels of this file, but for the integer ones, which each level compiles for itself. */
#define DEFINE_LEVEL(isa)                              \
  const struct ortlet_kernels ortlet_kernels_##isa = { \
      .name = #isa,                                    \
      .lanes = VF32_LANES,                             \
      .gemm = GEMM_KERNELS,                            \
      .gemv = gemv_rows,                               \
      .window = WINDOW_KERNELS,                        \
      .winograd = WINOGRAD_KERNELS,                    \
      .softmax = softmax_row,                          \
      .elementwise = elementwise_table,                \
      .reductions = reduction_table,                   \
      .normalize = &normalize_kernels,                 \
      .resize = &resize_kernels,                       \
      .recurrent = &recurrent_kernels,                 \
      .quantized = &quantized_kernels,                 \
      .integer = &ortlet_integer_##isa,                \
      .probe = &probe_kernels,                         \
  }

#define DEFINE_TABLE(isa)      \
  DEFINE_INTEGER_KERNELS(isa); \
  DEFINE_LEVEL(isa)
