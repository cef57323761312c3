#include "tester.h"
#include "ukernels/generic_gemm.h"

static void *random_doubles(size_t bytes) {
  f64 *x = guarded(bytes);
  for (size_t i = 0; i < bytes / sizeof *x; i++) x[i] = random_float() / 3.0;
  return x;
}

#define DEFINE_CHECK(T, make)                                                                                  \
  static void check_##T(ortlet_generic_gemm_kernel multiply, size_t depth, size_t columns) {                   \
    begin_case(#T ", depth=%zu columns=%zu", depth, columns);                                                  \
    const T *b = make(depth * columns * sizeof(T));                                                            \
    const void *a[ORTLET_GENERIC_ROWS];                                                                        \
    void *c[ORTLET_GENERIC_ROWS];                                                                              \
    for (int r = 0; r < ORTLET_GENERIC_ROWS; r++) {                                                            \
      const bool repeats = r > 0 && random_below(4) == 0;                                                      \
      a[r] = repeats ? a[r - 1] : make(depth * sizeof(T));                                                     \
      c[r] = repeats ? c[r - 1] : guarded(columns * sizeof(T));                                                \
    }                                                                                                          \
    multiply(depth, columns, a, b, c);                                                                         \
    for (size_t i = 0; i < ORTLET_GENERIC_ROWS * columns; i++) {                                               \
      T sum = 0;                                                                                               \
      for (size_t k = 0; k < depth; k++) sum += ((const T *)a[i / columns])[k] * b[k * columns + i % columns]; \
      EXPECT(((T *)c[i / columns])[i % columns] == sum);                                                       \
    }                                                                                                          \
  }
DEFINE_CHECK(f64, random_doubles)
DEFINE_CHECK(u32, random_bytes)
DEFINE_CHECK(u64, random_bytes)

TEST_EACH_SET(terms_are_added_in_order) {
  for (size_t depth = 0; depth <= 6; depth += 3) {
    for (size_t columns = 1; columns <= 4 * kernels->lanes + 1; columns++) {
      check_f64(kernels->generic_gemm->doubles, depth, columns);
      check_u32(kernels->generic_gemm->integers_32, depth, columns);
      check_u64(kernels->generic_gemm->integers_64, depth, columns);
    }
  }
}
