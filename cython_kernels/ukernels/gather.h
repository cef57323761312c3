/* The inner loops of gathers and scatters. All distances are in bytes. */
#ifndef ORTLET_UKERNELS_GATHER_H
#define ORTLET_UKERNELS_GATHER_H

#include <stdbool.h>
#include <stddef.h>

/* A run of indices along one axis of a table. */
struct ortlet_coordinates {
  const char *first;
  ptrdiff_t stride, extent, step;
  bool is_wide; /* int64, and not int32 */
  bool wraps;   /* a negative one counts from the end */
};

/* offsets[i] += step * the i-th index. Stops at one that is outside the axis, and returns how many it did. */
size_t ortlet_add_coordinates(size_t count, const struct ortlet_coordinates *given, ptrdiff_t *offsets);

/* y[i] = x[i * pitch + step * the i-th index], for wide indices and items of 1 or 4 bytes. Stops at one that is
 * negative or outside the axis, and returns how many it did. */
size_t ortlet_copy_picked(size_t count, size_t itemsize, const struct ortlet_coordinates *given, const char *x,
                          ptrdiff_t pitch, char *y);

/* y[step * the i-th index] = x[i], for wide indices and items of 4 bytes. It stops likewise. */
size_t ortlet_place_words(size_t count, const struct ortlet_coordinates *given, const char *x, char *y);

/* The i-th `nbytes` of y are those at x + offsets[i]. */
void ortlet_copy_slices(size_t count, size_t nbytes, const char *x, const ptrdiff_t *offsets, char *y);

#endif
