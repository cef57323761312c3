/* The dispatch table: one instruction set's microkernels, each beside the tile sizes that its callers need.
 * A reduced build has NULL for the families that it leaves out. */
#ifndef ORTLET_ISA_KERNELS_H
#define ORTLET_ISA_KERNELS_H

#include "isa/selection.h"
#include "ukernels/argmax.h"
#include "ukernels/elementwise.h"
#include "ukernels/gemm.h"
#include "ukernels/narrow.h"
#include "ukernels/probe.h"
#include "ukernels/quantized.h"
#include "ukernels/reduce.h"
#include "ukernels/softmax.h"
#include "ukernels/state.h"
#include "ukernels/window.h"
#include "ukernels/winograd.h"

struct ortlet_kernels {
  const char *name;
  size_t lanes; /* floats in a vector */
  struct ortlet_gemm_kernels gemm;
  ortlet_gemv_kernel gemv;
  struct ortlet_narrow_kernels narrow;
  struct ortlet_window_kernels window;
  struct ortlet_winograd_kernels winograd[2]; /* the small transforms, then the large */
  ortlet_argmax_kernel argmax;
  ortlet_deviations_kernel sum_deviations;
  ortlet_state_kernel update_state;
  ortlet_softmax_kernel softmax;
  const struct ortlet_generic_gemm_kernels *generic_gemm;
  const struct ortlet_attention_kernels *attention;
  const struct ortlet_elementwise *elementwise, *quantized_elementwise;
  const struct ortlet_reduction *reductions;
  const struct ortlet_normalize_kernels *normalize;
  const struct ortlet_plane_kernels *planes;
  const struct ortlet_resize_kernels *resize;
  const struct ortlet_recurrent_kernels *recurrent;
  const struct ortlet_support_vector_kernels *support_vectors;
  const struct ortlet_quantized_kernels *quantized;
  const struct ortlet_integer_kernels *integer;
  const struct ortlet_probe_kernels *probe;
};

extern const struct ortlet_kernels ortlet_kernels_scalar, ortlet_kernels_sse2, ortlet_kernels_avx2,
    ortlet_kernels_avxvnni, ortlet_kernels_avx512, ortlet_kernels_vnni, ortlet_kernels_neon, ortlet_kernels_dotprod,
    ortlet_kernels_i8mm;

#endif
