#include "ukernels/copy.h"

#include <stdint.h>

#include "isa/selection.h"
#include "ukernels/contract.h"

enum { LONG_FILL = 1024, FILL_PIECE = 8192 }; /* in bytes. A piece stays in the first-level cache */

/* The C library has wider stores than the baseline's, so it repeats what is there already. */
static void extend_fill(char *y, size_t done, size_t nbytes) {
  for (size_t piece = done; done < nbytes; done += piece, piece = done < FILL_PIECE ? done : FILL_PIECE) {
    __builtin_memcpy(y + done, y, piece < nbytes - done ? piece : nbytes - done);
  }
}

/* Inlined with a constant itemsize, so that each memcpy becomes a move. */
static inline __attribute__((always_inline)) void copy_elements(size_t n, size_t itemsize, const char *x,
                                                                ptrdiff_t x_stride, char *y, ptrdiff_t y_stride) {
  if (x_stride == 0 && y_stride == (ptrdiff_t)itemsize && n * itemsize >= 32) {
    char pattern[32];
    for (size_t i = 0; i < sizeof pattern; i += itemsize) __builtin_memcpy(pattern + i, x, itemsize);
    char *const last = y + n * itemsize - sizeof pattern;
    for (; y < last; y += sizeof pattern) __builtin_memcpy(y, pattern, sizeof pattern);
    __builtin_memcpy(last, pattern, sizeof pattern);
    return;
  }
  for (; itemsize <= 8 && n >= 4; n -= 4) { /* a loop of one element at a time spends most on its branch */
    _Pragma("GCC unroll 4") for (int i = 0; i < 4; i++, x += x_stride, y += y_stride) __builtin_memcpy(y, x, itemsize);
  }
  for (; n != 0; n--, x += x_stride, y += y_stride) __builtin_memcpy(y, x, itemsize);
}

void ortlet_copy_run(size_t n, size_t itemsize, const void *x, ptrdiff_t x_stride, void *y, ptrdiff_t y_stride) {
  EXPECT(itemsize == 1 || itemsize == 2 || itemsize == 4 || itemsize == 8 || itemsize == 16);
  EXPECT(n <= 1 || y_stride != 0);
  EXPECT(n == 0 || are_apart(x, itemsize, y, itemsize));
  static const char zeros[16];
  if (x_stride == (ptrdiff_t)itemsize && y_stride == x_stride) {
    __builtin_memcpy(y, x, n * itemsize);
  } else if (x_stride == 0 && y_stride == (ptrdiff_t)itemsize && n * itemsize > LONG_FILL) {
    if (itemsize == 1 || __builtin_memcmp(x, zeros, itemsize) == 0) {
      __builtin_memset(y, *(const char *)x, n * itemsize);
    } else {
      ortlet_copy_run(LONG_FILL / itemsize, itemsize, x, 0, y, y_stride);
      extend_fill(y, LONG_FILL, n * itemsize);
    }
  } else if (itemsize == 4) {
    copy_elements(n, 4, x, x_stride, y, y_stride);
  } else if (itemsize == 8) {
    copy_elements(n, 8, x, x_stride, y, y_stride);
  } else if (itemsize == 1) {
    copy_elements(n, 1, x, x_stride, y, y_stride);
  } else if (itemsize == 2) {
    copy_elements(n, 2, x, x_stride, y, y_stride);
  } else {
    copy_elements(n, 16, x, x_stride, y, y_stride);
  }
}

/* Every baseline processor has vectors of this size, or the compiler makes do. */
typedef uint32_t quad __attribute__((vector_size(16), aligned(4), may_alias));

static inline quad low_halves(quad a, quad b) { return (quad){a[0], b[0], a[1], b[1]}; }
static inline quad high_halves(quad a, quad b) { return (quad){a[2], b[2], a[3], b[3]}; }

static inline void transpose_4x4(const char *x, ptrdiff_t x_stride, char *y, ptrdiff_t y_stride) {
  const quad a = *(const quad *)x, b = *(const quad *)(x + x_stride);
  const quad c = *(const quad *)(x + 2 * x_stride), d = *(const quad *)(x + 3 * x_stride);
  const quad low_ac = low_halves(a, c), low_bd = low_halves(b, d);
  const quad high_ac = high_halves(a, c), high_bd = high_halves(b, d);
  *(quad *)y = low_halves(low_ac, low_bd);
  *(quad *)(y + y_stride) = high_halves(low_ac, low_bd);
  *(quad *)(y + 2 * y_stride) = low_halves(high_ac, high_bd);
  *(quad *)(y + 3 * y_stride) = high_halves(high_ac, high_bd);
}

/* Goes a cache line of columns at a time, so that both sides use the whole of each line that they touch. */
static void transpose_words(size_t rows, size_t columns, const char *x, ptrdiff_t x_stride, char *y,
                            ptrdiff_t y_stride) {
  for (size_t first = 0; first < columns; first += 16) {
    const size_t stop = first + 16 < columns ? first + 16 : columns;
    for (size_t r = 0; r < rows; r += 4) {
      const ptrdiff_t row = r + 4 <= rows ? r : rows - 4; /* a partial block steps back over what is done */
      for (size_t c = first; c < stop; c += 4) {
        const ptrdiff_t column = c + 4 <= columns ? c : columns - 4;
        transpose_4x4(x + column * x_stride + row * 4, x_stride, y + row * y_stride + column * 4, y_stride);
      }
    }
  }
}

/* Each row is one word, at least four times over. */
static void repeat_words(struct ortlet_plane p, const char *x, char *y) {
  const size_t last = 4 * p.columns - sizeof(quad);
  for (; p.rows != 0; p.rows--, x += p.x_row_stride, y += p.y_row_stride) {
    uint32_t word;
    __builtin_memcpy(&word, x, sizeof word);
    const quad words = {word, word, word, word};
    _Pragma("GCC unroll 2") for (size_t i = 0; i < last; i += sizeof(quad)) * (quad *)(y + i) = words;
    *(quad *)(y + last) = words;
  }
}

static void copy_row_by_row(const struct ortlet_plane *p, const char *x, char *y) {
  for (size_t i = 0; i < p->rows; i++, x += p->x_row_stride, y += p->y_row_stride) {
    ortlet_copy_run(p->columns, p->itemsize, x, p->x_column_stride, y, p->y_column_stride);
  }
}

void ortlet_copy_plane(const struct ortlet_plane *p, const void *source, void *target) {
  EXPECT((p->rows <= 1 || p->y_row_stride != 0) && (p->columns <= 1 || p->y_column_stride != 0));
  const char *x = source;
  char *y = target;
  const bool has_quads = p->itemsize == 4 && p->y_column_stride == 4 && p->columns >= 4;
  const bool are_long_fills = p->x_column_stride == 0 && p->columns * p->itemsize > LONG_FILL;
  if (are_long_fills) {
    copy_row_by_row(p, x, y);
  } else if (has_quads && p->x_column_stride == 0) {
    repeat_words(*p, x, y);
  } else if (has_quads && p->x_row_stride == 4 && p->x_column_stride != 4 && p->rows >= 4) {
    transpose_words(p->rows, p->columns, x, p->x_column_stride, y, p->y_row_stride);
  } else if (0 WITH_KERNELS_riffle(+ortlet_copy_narrow_plane(p, x, y))) {
    return;
  } else if (p->columns < 8 && p->rows > p->columns) {
    for (size_t i = 0; i < p->columns; i++, x += p->x_column_stride, y += p->y_column_stride) {
      ortlet_copy_run(p->rows, p->itemsize, x, p->x_row_stride, y, p->y_row_stride);
    }
  } else {
    copy_row_by_row(p, x, y);
  }
}
