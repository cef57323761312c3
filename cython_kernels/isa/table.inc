/* Compiles every family over the vector header that came before it. */
#include "isa/kernels.h"
#include "ukernels/contract.h"

#include "ukernels/elementwise.inc"
#include "ukernels/gemm.inc"
#include "ukernels/gemv.inc"
#include "ukernels/integer.inc"
#include "ukernels/probe.inc"
#include "ukernels/reduce.inc"
#include "ukernels/state.inc"
#include "ukernels/support_vectors.inc"
#include "ukernels/window.inc"
#include "ukernels/winograd.inc"

/* These build on the families above. */
#include "ukernels/argmax.inc"
#include "ukernels/generic_gemm.inc"
#include "ukernels/narrow.inc"
#include "ukernels/normalize.inc"
#include "ukernels/planes.inc"
#include "ukernels/quantized.inc"
#include "ukernels/recurrent.inc"
#include "ukernels/resize.inc"
#include "ukernels/softmax.inc"

/* And this on the softmax. */
#include "ukernels/attention.inc"

/* A table with the kernels of this file, but for the integer ones, which each level compiles for itself. */
/* clang-format off */
#define TABLE(isa) {                                          \
  .name = #isa,                                               \
  .lanes = VF32_LANES,                                        \
  .gemm = GEMM_KERNELS,                                       \
  .gemv = KEPT(gemv, gemv_rows),                              \
  .generic_gemm = KEPT(generic_gemm, &generic_gemm_kernels),  \
  .narrow = NARROW_KERNELS,                                   \
  .window = WINDOW_KERNELS,                                   \
  .argmax = KEPT(argmax, argmax_searches),                    \
  .sum_deviations = KEPT(routine_deviations, sum_deviations), \
  .update_state = KEPT(routine_delta_rule, update_state),     \
  .softmax = KEPT(softmax, softmax_row),                      \
  .attention = KEPT(attention, &attention_kernels),           \
  .elementwise = elementwise_table,                           \
  .quantized_elementwise = quantized_elementwise,             \
  .reductions = reduction_table,                              \
  .normalize = KEPT(normalize, &normalize_kernels),           \
  .planes = KEPT(planes, &plane_kernels),                     \
  .resize = KEPT(routine_resample, &resize_kernels),          \
  .recurrent = KEPT(recurrent, &recurrent_kernels),           \
  .support_vectors = KEPT(support_vectors, &svm_kernels),     \
  .quantized = &quantized_kernels,                            \
  .integer = &ortlet_integer_##isa,                           \
  .probe = KEPT(probe, &probe_kernels),                       \
  WITH_KERNELS_winograd(.winograd = WINOGRAD_KERNELS, )       \
}
/* clang-format on */
#define DEFINE_LEVEL(isa) WITH_ISA_##isa(const struct ortlet_kernels ortlet_kernels_##isa = TABLE(isa))

#define DEFINE_TABLE(isa)      \
  DEFINE_INTEGER_KERNELS(isa); \
  DEFINE_LEVEL(isa)
