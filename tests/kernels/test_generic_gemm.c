#include "tester.h"
#include "ukernels/generic_gemm.h"

static void *random_doubles(size_t bytes) {
  f64 *x = guarded(bytes);
  for (size_t i = 0; i < bytes / sizeof *x; i++) x[i] = random_float() / 3.0;
  return x;
}

#define DEFINE_CHECK(T, make)                                                                                  \
  static void check_##T(ortlet_generic_gemm_kernel multiply, size_t depth, size_t columns) {                   \
    const size_t rows = PICK(size_t, 1, 2, 4, 7, depth < 100 ? ORTLET_GENERIC_ROWS : 5);                       \
    begin_case(#T ", rows=%zu depth=%zu columns=%zu", rows, depth, columns);                                   \
    const T *b = make(depth * columns * sizeof(T)), *x = make(rows * depth * sizeof(T));                       \
    const void **a = guarded(rows * sizeof *a);                                                                \
    for (size_t r = 0; r < rows; r++) a[r] = x + (rows - 1 - r) * depth;                                       \
    T *c = guarded(rows * columns * sizeof(T));                                                                \
    multiply(rows, depth, columns, a, b, c);                                                                   \
    for (size_t i = 0; i < rows * columns; i++) {                                                              \
      T sum = 0;                                                                                               \
      for (size_t k = 0; k < depth; k++) sum += ((const T *)a[i / columns])[k] * b[k * columns + i % columns]; \
      EXPECT(c[i] == sum);                                                                                     \
    }                                                                                                          \
  }
DEFINE_CHECK(f64, random_doubles)
DEFINE_CHECK(u32, random_bytes)
DEFINE_CHECK(u64, random_bytes)

TEST_EACH_SET(terms_are_added_in_order) {
  for (size_t depth = 0; depth <= 300; depth = 16 * depth + 1) {
    for (size_t columns = 1; columns <= 4 * kernels->lanes + 1; columns++) {
      check_f64(kernels->generic_gemm->doubles, depth, columns);
      check_u32(kernels->generic_gemm->integers_32, depth, columns);
      check_u64(kernels->generic_gemm->integers_64, depth, columns);
    }
  }
}
