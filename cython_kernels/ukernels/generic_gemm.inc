#include "ukernels/generic_gemm.h"

enum { GENERIC_TILE_ROWS = 4, GENERIC_VECTORS = 2, GENERIC_DEPTH = 128 };

/* As many columns as a tile has, of whatever type. */
typedef uint64_t generic_vector __attribute__((vector_size(VF32_LANES == 1 ? 8 : sizeof(vf32))));
typedef generic_vector generic_row[GENERIC_VECTORS];

/* totals[r] += a[r] times b. */
typedef void (*generic_tile)(size_t depth, const void **a, generic_row *b, generic_row *totals);

#define DEFINE_GENERIC_TILE(T)                                                                              \
  static void add_products_##T(size_t depth, const void **a, generic_row *b, generic_row *totals) {         \
    typedef T vector __attribute__((vector_size(sizeof(generic_vector))));                                  \
    enum { rows = GENERIC_TILE_ROWS, vectors = GENERIC_VECTORS };                                           \
    vector sums[rows][vectors];                                                                             \
    FOR_TILE(r, v) sums[r][v] = (vector)totals[r][v];                                                       \
    for (size_t k = 0; k < depth; k++) FOR_TILE(r, v) sums[r][v] += ((const T *)a[r])[k] * (vector)b[k][v]; \
    FOR_TILE(r, v) totals[r][v] = (generic_vector)sums[r][v];                                               \
  }

/* The first bytes of some rows, and zeros after them. */
static void copy_piece(size_t rows, size_t bytes, const char *x, size_t stride, generic_row *y) {
  if (bytes == sizeof *y) {
    for (size_t r = 0; r < rows; r++) __builtin_memcpy(y[r], x + r * stride, sizeof *y);
    return;
  }
  __builtin_memset(y, 0, rows * sizeof *y);
  for (size_t i = 0; i < bytes; i += 4) {
    for (size_t r = 0; r < rows; r++) __builtin_memcpy((char *)y[r] + i, x + r * stride + i, 4);
  }
}

/* A piece of b is copied for all the rows to read, since its own rows may all fall in a few sets of the cache. */
__attribute__((noinline)) static void multiply_generic(size_t rows, size_t depth, size_t columns, const void **a,
                                                       const char *b, char *c, size_t itemsize, generic_tile tile) {
  EXPECT(rows >= 1 && rows <= ORTLET_GENERIC_ROWS);
  generic_row totals[ORTLET_GENERIC_ROWS + GENERIC_TILE_ROWS], piece[GENERIC_DEPTH];
  const size_t stride = columns * itemsize;
  for (size_t first = 0; first < stride; first += sizeof *piece) {
    const size_t bytes = stride - first < sizeof *piece ? stride - first : sizeof *piece;
    __builtin_memset(totals, 0, (rows + GENERIC_TILE_ROWS) * sizeof *totals);
    for (size_t top = 0; top < depth; top += GENERIC_DEPTH) {
      const size_t height = depth - top < GENERIC_DEPTH ? depth - top : GENERIC_DEPTH;
      copy_piece(height, bytes, b + top * stride + first, stride, piece);
      for (size_t row = 0; row < rows; row += GENERIC_TILE_ROWS) {
        const void *x[GENERIC_TILE_ROWS];
        for (size_t r = 0; r < GENERIC_TILE_ROWS; r++)
          x[r] = (const char *)a[row + r < rows ? row + r : row] + top * itemsize;
        tile(height, x, piece, totals + row);
      }
    }
    for (size_t row = 0; row < rows; row++) __builtin_memmove(c + row * stride + first, totals[row], bytes);
  }
}

#define DEFINE_GENERIC_GEMM(T)                                                                                  \
  DEFINE_GENERIC_TILE(T)                                                                                        \
  static void multiply_##T(size_t rows, size_t depth, size_t columns, const void **a, const void *b, void *c) { \
    multiply_generic(rows, depth, columns, a, b, c, sizeof(T), add_products_##T);                               \
  }
DEFINE_GENERIC_GEMM(f64)
DEFINE_GENERIC_GEMM(u32)
DEFINE_GENERIC_GEMM(u64)

static const struct ortlet_generic_gemm_kernels generic_gemm_kernels = {multiply_f64, multiply_u32, multiply_u64};
