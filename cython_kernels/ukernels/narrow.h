/* Products whose weights are float16 or bfloat16. They are widened exactly, and all arithmetic is in float32. */
#ifndef ORTLET_UKERNELS_NARROW_H
#define ORTLET_UKERNELS_NARROW_H

#include "ukernels/gemm.h"

/* The rows of a widest panel that one call may widen, on its stack. With AVX2 they stay in the first-level cache. */
enum { ORTLET_WIDENED_DEPTH = 256 };

/* One row of the points of a Winograd tile: c[point] = a[point] * (a row of G, times the taps, times a point's of G).
 */
struct ortlet_narrow_points {
  size_t count, row;        /* 4 or 6 points, and which row of them this is */
  const float *matrix;      /* G: [count][3]. Its first row takes the first tap alone, and its last the last */
  ptrdiff_t a_step, c_step; /* in floats, from one point to the next */
};

/* In place of g->w, they read `w`, whose rows are g->w_stride long: a whole number of vectors. */
struct ortlet_narrow_kernels {
  /* Has the bits that the GEMM kernel gives with the same weights as floats. */
  void (*multiply)(const struct ortlet_gemm *g, const void *w, bool is_bfloat16);
  /* `w` is [3][3][depth][w_stride], of any depth. `g` has one run, and nothing to add or to clamp. */
  void (*multiply_points)(const struct ortlet_gemm *g, const void *w, bool is_bfloat16,
                          const struct ortlet_narrow_points *);
};

#endif
