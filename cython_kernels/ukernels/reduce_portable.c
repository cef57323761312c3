#include "ukernels/reduce_loops.h"

#define OF_TYPE(X, T, lowest, highest) \
  X(sum, T, 0, a + b)                  \
  X(product, T, 1, (a * b))            \
  EXTREMES(X, T, lowest, highest)

#define REDUCTIONS(X)                    \
  X(sum, f64, 0, a + b)                  \
  X(product, f64, 1, (a * b))            \
  OF_TYPE(X, i64, INT64_MIN, INT64_MAX)  \
  OF_TYPE(X, u64, 0, UINT64_MAX)         \
  EXTREMES(X, i32, INT32_MIN, INT32_MAX) \
  EXTREMES(X, u8, 0, UINT8_MAX)

void ortlet_reduce_rows(size_t count, size_t n, const char *x, char *y, size_t itemsize,
                        ortlet_columns_kernel columns) {
  u64 folded[2 * FOLDED_BYTES / sizeof(u64)];
  const size_t width = FOLDED_BYTES / itemsize, rest = n % width;
  for (; count != 0; count--, x += n * itemsize, y += itemsize) {
    if (n < 8 * width) {
      columns(1, n, x, 1, y);
      continue;
    }
    columns(width, n / width, x, width, folded);
    __builtin_memcpy((char *)folded + FOLDED_BYTES, x + (n - rest) * itemsize, rest * itemsize);
    columns(1, width + rest, folded, 1, y);
  }
}

REDUCTIONS(DEFINE_REDUCTION_LOOP)

const struct ortlet_reduction ortlet_portable_reductions[] = {REDUCTIONS(REDUCTION_LOOP_ROW){0}};
