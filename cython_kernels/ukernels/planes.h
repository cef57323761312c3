/* Windows over a plane of one channel, with vectors that lie along its rows. */
#ifndef ORTLET_UKERNELS_PLANES_H
#define ORTLET_UKERNELS_PLANES_H

#include "ukernels/window.h"

enum { ORTLET_PLANE_ROWS = 16 };  /* at most */
enum { ORTLET_PLANE_SLACK = 64 }; /* floats that a kernel may read past the end of a line: four of any vector */

/* Makes some rows of outputs, from `row` on. Padding takes no part in a maximum, and is zero in a sum. */
struct ortlet_plane_window {
  const float *x;
  ptrdiff_t height, width;
  struct ortlet_window_axis down, across;
  const float *w; /* weighted only: [down.size][across.size] */
  float *y;       /* the first of them */
  ptrdiff_t row, rows, output_width;
  float *scratch; /* of ortlet_plane_scratch floats */
};

/* A line is the part of a padded row that the windows cover, rounded up to this many strides. */
static inline ptrdiff_t ortlet_plane_strides(const struct ortlet_plane_window *p) {
  return p->output_width + (p->across.size - 1) * p->across.dilation / p->across.stride;
}

static inline ptrdiff_t ortlet_plane_scratch(const struct ortlet_plane_window *p) {
  return (p->across.stride > 1 ? 2 : 1) * p->rows * ortlet_plane_strides(p) * p->across.stride + ORTLET_PLANE_SLACK;
}

typedef void (*ortlet_plane_kernel)(const struct ortlet_plane_window *);

struct ortlet_plane_kernels {
  ortlet_plane_kernel maximum, sum, weighted;
};

#endif
