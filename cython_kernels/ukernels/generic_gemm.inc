#include "ukernels/generic_gemm.h"

enum { GENERIC_DEPTH = 128 };

/* Rows of so many bytes, which zeros fill up to the `pitch` of y. */
ALWAYS_INLINE void copy_piece(size_t rows, size_t bytes, const char *x, size_t stride, char *y, size_t pitch) {
  if (bytes == pitch) {
    for (size_t r = 0; r < rows; r++) __builtin_memcpy(y + r * pitch, x + r * stride, pitch);
    return;
  }
  __builtin_memset(y, 0, rows * pitch);
  for (size_t i = 0; i < bytes; i += 4) {
    for (size_t r = 0; r < rows; r++) __builtin_memcpy(y + r * pitch + i, x + r * stride + i, 4);
  }
}

/* A piece of b is copied for all the rows to read, since its own rows may all fall in a few sets of the cache. */
#define DEFINE_GENERIC_GEMM(T, lanes)                                                                                 \
  static void multiply_##T(size_t count, size_t depth, size_t columns, const void **a, const void *b, void *c) {      \
    typedef T vector __attribute__((vector_size((lanes) * sizeof(T))));                                               \
    enum { rows = 4, vectors = 2, WIDTH = vectors * (lanes) };                                                        \
    EXPECT(count >= 1 && count <= ORTLET_GENERIC_ROWS);                                                               \
    vector totals[ORTLET_GENERIC_ROWS][vectors], piece[GENERIC_DEPTH][vectors];                                       \
    for (size_t first = 0; first < columns; first += WIDTH) {                                                         \
      const size_t width = columns - first < WIDTH ? columns - first : WIDTH;                                         \
      __builtin_memset(totals, 0, (count + rows - 1) / rows * rows * sizeof *totals);                                 \
      for (size_t top = 0; top < depth; top += GENERIC_DEPTH) {                                                       \
        const size_t height = depth - top < GENERIC_DEPTH ? depth - top : GENERIC_DEPTH;                              \
        copy_piece(height, width * sizeof(T), (const char *)((const T *)b + top * columns + first),                   \
                   columns * sizeof(T), (char *)piece, sizeof *piece);                                                \
        for (size_t row = 0; row < count; row += rows) {                                                              \
          const T *x[rows];                                                                                           \
          vector sums[rows][vectors];                                                                                 \
          FOR_TILE(r, v) x[r] = (const T *)a[row + r < count ? row + r : row] + top, sums[r][v] = totals[row + r][v]; \
          for (size_t k = 0; k < height; k++) FOR_TILE(r, v) sums[r][v] += x[r][k] * piece[k][v];                     \
          FOR_TILE(r, v) totals[row + r][v] = sums[r][v];                                                             \
        }                                                                                                             \
      }                                                                                                               \
      for (size_t row = 0; row < count; row++)                                                                        \
        __builtin_memcpy((T *)c + row * columns + first, totals[row], width * sizeof(T));                             \
    }                                                                                                                 \
  }
DEFINE_GENERIC_GEMM(f64, (VF32_LANES + 1) / 2)
DEFINE_GENERIC_GEMM(u32, VF32_LANES)
DEFINE_GENERIC_GEMM(u64, 1) /* few processors multiply vectors of these */

static const struct ortlet_generic_gemm_kernels generic_gemm_kernels = {multiply_f64, multiply_u32, multiply_u64};
