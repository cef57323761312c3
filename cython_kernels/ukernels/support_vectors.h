/* The sums of support vector machines. A class wins by any margin above 0, so terms that should cancel must. */
#ifndef ORTLET_UKERNELS_SUPPORT_VECTORS_H
#define ORTLET_UKERNELS_SUPPORT_VECTORS_H

#include <stddef.h>

enum { ORTLET_DISTANCE_VECTORS = 2 }; /* across a panel */

struct ortlet_support_vector_kernels {
  /* y[row * y_stride + i] = the sum over k of (x[row][k] - panel[k][i])^2, for every i across the panel. */
  void (*squared_distances)(size_t rows, size_t depth, const float *x, const float *panel, float *y, size_t y_stride);
  /* The sum of a[i] * b[i]. It is taken in double, where the order of the terms does not show. */
  float (*precise_dot)(size_t n, const float *a, const float *b);
};

#endif
