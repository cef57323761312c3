/* RoiAlign: a region of an image, divided into bins that each pool a grid of bilinear samples. */
#ifndef ORTLET_UKERNELS_REGIONS_H
#define ORTLET_UKERNELS_REGIONS_H

#include <stdbool.h>
#include <stddef.h>

enum { ORTLET_MOST_SAMPLES = 1 << 22 }; /* of one region, in each channel */

struct ortlet_alignment {
  ptrdiff_t extents[2], channels; /* of the image, which has its channels last. None is 0 */
  ptrdiff_t bins[2];
  ptrdiff_t samples; /* along each side of a bin, or 0 for as many as it has pixels */
  double scale;      /* from the region's coordinates to pixels */
  bool half_pixel;   /* pixels lie at halves, and a region may be smaller than one */
  bool maximum;      /* of the weighted neighbours and not of their sums, as in ONNX's reference. Otherwise the mean */
};

enum ortlet_region_fault { ORTLET_REGION_DONE, ORTLET_REGION_TOO_FAR, ORTLET_REGION_TOO_FINE };

/* A region is left, top, right and bottom. y is [bins down][bins across][channels]. */
enum ortlet_region_fault ortlet_align_floats(const struct ortlet_alignment *, const float *image, const float *region,
                                             float *y);
enum ortlet_region_fault ortlet_align_doubles(const struct ortlet_alignment *, const double *image,
                                              const double *region, double *y);

#endif
