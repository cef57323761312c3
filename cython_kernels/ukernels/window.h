/* Depthwise convolution and pooling: rows of outputs from a window that slides over an NHWC image. */
#ifndef ORTLET_UKERNELS_WINDOW_H
#define ORTLET_UKERNELS_WINDOW_H

#include <stdbool.h>
#include <stddef.h>

/* How the window moves along one axis. */
struct ortlet_window_axis {
  ptrdiff_t size, stride, dilation, padding;
};

static inline bool is_window_axis(struct ortlet_window_axis axis) {
  return axis.size >= 1 && axis.stride >= 1 && axis.dilation >= 1 && axis.padding >= 0;
}

/* Taps that fall outside the image are left out, and rows that no tap reaches are not touched. */
struct ortlet_window {
  const float *x;
  ptrdiff_t height, width, channels;
  struct ortlet_window_axis down, across;
  const float *w;    /* depthwise only: [vectors of channels][down.size][across.size][lanes] */
  const float *bias; /* NULL, or one for each channel; not for the maximum */
  float *y;          /* row 0 of the whole output */
  ptrdiff_t output_width, first_row, stop_row;
  float low, high;
};

typedef void (*ortlet_window_kernel)(const struct ortlet_window *);

struct ortlet_window_kernels {
  ortlet_window_kernel maximum, sum, depthwise;
  /* Faster forms of `depthwise` without dilation, whose size and stride across are 3 1, 3 2, 5 1, 5 2 and 7 1. */
  ortlet_window_kernel sliding[5];
};

#endif
