#include "ukernels/generic_gemm.h"

/* Columns from `first` on, as `vectors` of the type V. */
#define GENERIC_TILE(T, V, vectors)                                     \
  {                                                                     \
    V sums[rows][vectors];                                              \
    FOR_TILE(r, v) sums[r][v] = (V){0};                                 \
    for (size_t k = 0; k < depth; k++) {                                \
      const V *terms = (const V *)((const T *)b + k * columns + first); \
      FOR_TILE(r, v) sums[r][v] += ((const T *)a[r])[k] * terms[v];     \
    }                                                                   \
    FOR_TILE(r, v)((V *)((T *)c[r] + first))[v] = sums[r][v];           \
  }

#define DEFINE_GENERIC_GEMM(T, lanes)                                                                         \
  static void multiply_##T(size_t depth, size_t columns, const void **a, const void *b, void **c) {           \
    typedef T vector __attribute__((vector_size((lanes) * sizeof(T)), aligned(sizeof(T)), may_alias));        \
    enum { rows = ORTLET_GENERIC_ROWS, WIDTH = 2 * (lanes) };                                                 \
    for (size_t first = 0; columns < WIDTH && first < columns; first++) {                                     \
      enum { vectors = 1 };                                                                                   \
      GENERIC_TILE(T, T, vectors)                                                                             \
    }                                                                                                         \
    for (size_t first = 0; columns >= WIDTH && first < columns; first += WIDTH) {                             \
      enum { vectors = 2 };                                                                                   \
      if (first > columns - WIDTH) first = columns - WIDTH; /* a partial tile steps back over what is done */ \
      GENERIC_TILE(T, vector, vectors)                                                                        \
    }                                                                                                         \
  }
DEFINE_GENERIC_GEMM(f64, (VF32_LANES + 1) / 2)
DEFINE_GENERIC_GEMM(u32, VF32_LANES)
DEFINE_GENERIC_GEMM(u64, 1) /* few processors multiply vectors of these */

static const struct ortlet_generic_gemm_kernels generic_gemm_kernels = {multiply_f64, multiply_u32, multiply_u64};
