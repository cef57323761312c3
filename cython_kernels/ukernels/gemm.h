/* Matrix multiplication, which also serves every convolution but the depthwise one. */
#ifndef ORTLET_UKERNELS_GEMM_H
#define ORTLET_UKERNELS_GEMM_H

#include <stdbool.h>
#include <stddef.h>

/* Consecutive floats of a row of A, counted from the row's pointer. A convolution's row is a patch of the image, made
 * of several runs; a plain matrix's row is one. */
struct ortlet_run {
  ptrdiff_t start, stop;
};

/* At least one run, each a positive multiple of `group` long. */
static inline bool are_whole_runs(const struct ortlet_run *runs, size_t count, ptrdiff_t group) {
  for (size_t i = 0; i < count; i++) {
    if (runs[i].stop <= runs[i].start || (runs[i].stop - runs[i].start) % group != 0) return false;
  }
  return count >= 1;
}

/* c = clamp(initial + a * w + residual, low, high), for one panel of columns. Strides are in floats. */
struct ortlet_gemm {
  size_t rows, columns; /* columns is from 1 to the panel width */
  const float **a;
  const struct ortlet_run *runs;
  size_t run_count; /* at least one, and none is empty */
  const float *w;   /* a row for each float of the runs, readable up to a whole number of vectors */
  ptrdiff_t w_stride;
  const float *next_w;  /* weights of the same shape that are worth fetching meanwhile; never read */
  size_t next_bytes;    /* their size, or 0 if they are in cache anyway */
  const float *initial; /* NULL for zeros, a bias with stride 0, or c itself to go on with a sum */
  size_t initial_stride;
  const float *residual; /* NULL, or laid out like c */
  float *c;
  size_t c_stride;
  float low, high;
};

struct ortlet_gemm_kernels {
  void (*multiply)(const struct ortlet_gemm *);
  size_t panel_vectors; /* the widest panel */
  size_t tile_rows;     /* a number of rows that leaves no partial tile, whatever the panel */
};

/* y[row] = the sum of x[k] * w[row][k], for depth >= 1. A row has the same bits whichever others come with it. */
typedef void (*ortlet_gemv_kernel)(size_t rows, size_t depth, const float *x, const float *w, float *y);

#endif
