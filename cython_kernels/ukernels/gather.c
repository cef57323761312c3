#include "ukernels/gather.h"

#include <stdint.h>

#include "ukernels/contract.h"

/* Each loop is inlined with a constant size, so that its memcpy becomes a move. */
#define SPECIALIZED static inline __attribute__((always_inline))

SPECIALIZED size_t add_coordinates(size_t count, struct ortlet_coordinates given, bool is_wide, ptrdiff_t *offsets) {
  const int64_t wrap = given.wraps ? given.extent : 0;
  for (size_t i = 0; i < count; i++, given.first += given.stride) {
    int64_t place = is_wide ? *(const int64_t *)given.first : *(const int32_t *)given.first;
    if ((uint64_t)place >= (uint64_t)given.extent) {
      if (place >= 0 || place + wrap < 0) return i;
      place += wrap;
    }
    offsets[i] += (ptrdiff_t)place * given.step;
  }
  return count;
}

size_t ortlet_add_coordinates(size_t count, const struct ortlet_coordinates *given, ptrdiff_t *offsets) {
  return given->is_wide ? add_coordinates(count, *given, true, offsets)
                        : add_coordinates(count, *given, false, offsets);
}

SPECIALIZED size_t copy_picked(size_t count, size_t itemsize, struct ortlet_coordinates given, const char *x,
                               ptrdiff_t pitch, char *y) {
  for (size_t i = 0; i < count; i++) {
    const uint64_t index = *(const uint64_t *)(given.first + (ptrdiff_t)i * given.stride);
    if (index >= (uint64_t)given.extent) return i;
    __builtin_memcpy(y + i * itemsize, x + (ptrdiff_t)i * pitch + (ptrdiff_t)index * given.step, itemsize);
  }
  return count;
}

size_t ortlet_copy_picked(size_t count, size_t itemsize, const struct ortlet_coordinates *given, const char *x,
                          ptrdiff_t pitch, char *y) {
  EXPECT(given->is_wide && (itemsize == 1 || itemsize == 4));
  return itemsize == 4 ? copy_picked(count, 4, *given, x, pitch, y) : copy_picked(count, 1, *given, x, pitch, y);
}

size_t ortlet_place_words(size_t count, const struct ortlet_coordinates *coordinates, const char *x, char *y) {
  EXPECT(coordinates->is_wide);
  const struct ortlet_coordinates given = *coordinates;
  for (size_t i = 0; i < count; i++) {
    const uint64_t index = *(const uint64_t *)(given.first + (ptrdiff_t)i * given.stride);
    if (index >= (uint64_t)given.extent) return i;
    __builtin_memcpy(y + (ptrdiff_t)index * given.step, x + 4 * i, 4);
  }
  return count;
}

SPECIALIZED void copy_slices(size_t count, size_t nbytes, const char *x, const ptrdiff_t *offsets, char *y) {
  _Pragma("GCC unroll 2") for (size_t i = 0; i < count; i++) __builtin_memcpy(y + i * nbytes, x + offsets[i], nbytes);
}

/* As two pieces that overlap, which is quicker than a call of memcpy. */
SPECIALIZED void copy_short_slices(size_t count, size_t nbytes, size_t piece, const char *x, const ptrdiff_t *offsets,
                                   char *y) {
  for (const ptrdiff_t *end = offsets + count; offsets != end; offsets++, y += nbytes) {
    __builtin_memcpy(y, x + *offsets, piece);
    __builtin_memcpy(y + nbytes - piece, x + *offsets + nbytes - piece, piece);
  }
}

void ortlet_copy_slices(size_t count, size_t nbytes, const char *x, const ptrdiff_t *offsets, char *y) {
  if (nbytes == 1) {
    copy_slices(count, 1, x, offsets, y);
  } else if (nbytes == 4) {
    copy_slices(count, 4, x, offsets, y);
  } else if (nbytes == 2 || nbytes == 3) {
    copy_short_slices(count, nbytes, 2, x, offsets, y);
  } else if (nbytes >= 8 && nbytes <= 16) {
    copy_short_slices(count, nbytes, 8, x, offsets, y);
  } else {
    for (size_t i = 0; i < count; i++) __builtin_memcpy(y + i * nbytes, x + offsets[i], nbytes);
  }
}
