/* The transforms of Winograd's convolution. For a 3x3 kernel, it makes a square of m x m outputs from (m + 2)^2
 * products. Along one axis, it makes a line of 4 outputs from 6 products for 3 taps, or from 8 for 5 taps. */
#ifndef ORTLET_UKERNELS_WINOGRAD_H
#define ORTLET_UKERNELS_WINOGRAD_H

#include <stddef.h>

/* y = clamp(bias + the tile that the products stand for + residual, low, high), in NHWC. */
struct ortlet_winograd_output {
  size_t channels;
  const float *products; /* [products][channels] */
  size_t rows, columns;  /* how much of the tile lies in the image; a line is one column */
  const float *bias;     /* NULL, or one for each channel */
  const float *residual; /* NULL, or laid out like y, which it must not overlap */
  float *y;
  size_t row_stride;
  float low, high;
};

/* A set of a tile's pixels has bit row * ORTLET_TILE_PITCH + column for each. */
enum { ORTLET_TILE_PITCH = 4 };

/* All need at least a vector of channels. The transforms mix a tile's pixels, so each takes on the rounding errors of
 * the largest. Those for outputs return the pixels that are too small to bear that; all, if one is not finite. */
struct ortlet_winograd_kernels {
  /* From pointers to the pixels of a patch, row by row, to [products][channels]. Each is first moved on by `offset`
   * floats, so that neighbouring patches can share them. */
  void (*input)(size_t channels, const float **pixels, size_t offset, float *transformed);
  unsigned (*output)(const struct ortlet_winograd_output *);
  void (*line_input)(size_t channels, const float **pixels, float *transformed);
  unsigned (*line_output)(const struct ortlet_winograd_output *);
  /* Makes the pixel at y + at from a sum for each channel, instead of from the products. */
  void (*replace)(const struct ortlet_winograd_output *, size_t at, const float *sums);
};

#endif
