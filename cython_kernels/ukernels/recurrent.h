/* What recurrent layers need, and no other operator does. */
#ifndef ORTLET_UKERNELS_RECURRENT_H
#define ORTLET_UKERNELS_RECURRENT_H

#include "ukernels/elementwise.h"

struct ortlet_recurrent_kernels {
  ortlet_elementwise_kernel softsign, thresholded_relu;
  /* y += x * w, with the bits of the GEMM. w is consecutive widest panels: from one to `row_panels` of them. */
  void (*accumulate_row)(size_t depth, size_t columns, const float *x, const float *w, float *y);
  size_t row_panels;
};

#endif
