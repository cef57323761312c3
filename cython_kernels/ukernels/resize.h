/* Resampling along one axis. */
#ifndef ORTLET_UKERNELS_RESIZE_H
#define ORTLET_UKERNELS_RESIZE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* y[i][c] = the sum over taps t of weights[t][i] * x[sources[t][i]][c], for i < count and c < columns. */
struct ortlet_resample {
  size_t count, columns, taps;
  size_t table_stride; /* from one tap to the next, in both tables */
  const int32_t *sources;
  const void *weights, *x;
  void *y;
};

static inline bool is_resampling(const struct ortlet_resample *r) {
  for (size_t t = 0; t < r->taps; t++) {
    for (size_t i = 0; i < r->count; i++) {
      if (r->sources[t * r->table_stride + i] < 0) return false;
    }
  }
  return r->columns >= 1 && (r->taps <= 1 || r->table_stride >= r->count) && r->x != r->y;
}

struct ortlet_resize_kernels {
  void (*resample)(const struct ortlet_resample *); /* of floats */
};

void ortlet_resample_doubles(const struct ortlet_resample *);

#endif
