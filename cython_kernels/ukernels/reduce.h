/* Reductions along one axis. Plans find them by name and type. Reducing nothing gives the operation's identity. */
#ifndef ORTLET_UKERNELS_REDUCE_H
#define ORTLET_UKERNELS_REDUCE_H

#include <stddef.h>

#include "ukernels/element_types.h"

struct ortlet_reduction {
  const char *name; /* NULL ends a table */
  uint8_t type;
  /* y[i] combines the n consecutive elements from x[i * n], for i < count. */
  void (*rows)(size_t count, size_t n, const void *x, void *y);
  /* y[i] combines x[i + j * stride] over j < n, for i < count. */
  void (*columns)(size_t count, size_t n, const void *x, size_t stride, void *y);
};

/* y[i] sums (x[i + j * count] - centers[i])^2 over j < n, for i < count. */
typedef void (*ortlet_deviations_kernel)(size_t count, size_t n, const float *x, const float *centers, float *y);

/* Those that are the same on every instruction set. */
extern const struct ortlet_reduction ortlet_portable_reductions[];

#endif
