#include "ukernels/reduce.h"

#include "isa/selection.h"
#include "ukernels/contract.h"

/* Each line gives a name, a type, the identity, and how the total a takes in an element b. A NaN in either stays. */
#define EXTREMES(X, T, lowest, highest)           \
  X(max, T, lowest, ((b > a) | (b != b)) ? b : a) \
  X(min, T, highest, ((b < a) | (b != b)) ? b : a)
#define OF_TYPE(X, T, lowest, highest) \
  X(sum, T, 0, a + b)                  \
  X(product, T, 1, (a * b))            \
  EXTREMES(X, T, lowest, highest)

#define REDUCTIONS(X)                                \
  OF_TYPE(X, f64, -__builtin_inf(), __builtin_inf()) \
  OF_TYPE(X, i64, INT64_MIN, INT64_MAX)              \
  OF_TYPE(X, u64, 0, UINT64_MAX)                     \
  EXTREMES(X, i32, INT32_MIN, INT32_MAX)             \
  EXTREMES(X, u8, 0, UINT8_MAX)

enum { FOLDED_BYTES = 128 };

typedef void (*columns_kernel)(size_t count, size_t n, const void *x, size_t stride, void *y);

/* A long row is first folded into a short one, so that many totals grow side by side. */
__attribute__((noinline)) static void reduce_rows(size_t count, size_t n, const char *x, char *y, size_t itemsize,
                                                  columns_kernel columns) {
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

#define DEFINE_REDUCTION(name, T, identity, expression)                                                      \
  static inline T combine_##name##_##T(T a, T b) { return expression; }                                      \
  static void name##_columns_##T(size_t count, size_t n, const void *source, size_t stride, void *target) {  \
    EXPECT(n <= 1 || stride >= count);                                                                       \
    enum { WIDTH = FOLDED_BYTES / sizeof(T) };                                                               \
    const T *x = source;                                                                                     \
    T *y = target;                                                                                           \
    for (; count >= WIDTH; count -= WIDTH, x += WIDTH, y += WIDTH) {                                         \
      T totals[WIDTH];                                                                                       \
      for (size_t i = 0; i < WIDTH; i++) totals[i] = identity;                                               \
      size_t j = 0;                                                                                          \
      for (; j + 4 <= n; j += 4) { /* the totals are in memory, so each visit takes in several rows */       \
        _Pragma("omp simd") for (size_t i = 0; i < WIDTH; i++) {                                             \
          const T *rows = x + i + j * stride;                                                                \
          const T first = combine_##name##_##T(combine_##name##_##T(totals[i], rows[0]), rows[stride]);      \
          totals[i] = combine_##name##_##T(combine_##name##_##T(first, rows[2 * stride]), rows[3 * stride]); \
        }                                                                                                    \
      }                                                                                                      \
      for (; j < n; j++) {                                                                                   \
        _Pragma("omp simd") for (size_t i = 0; i < WIDTH; i++) totals[i] =                                   \
            combine_##name##_##T(totals[i], x[i + j * stride]);                                              \
      }                                                                                                      \
      __builtin_memcpy(y, totals, sizeof totals);                                                            \
    }                                                                                                        \
    for (; count != 0; count--, x++, y++) {                                                                  \
      T total = identity;                                                                                    \
      for (size_t j = 0; j < n; j++) total = combine_##name##_##T(total, x[j * stride]);                     \
      *y = total;                                                                                            \
    }                                                                                                        \
  }                                                                                                          \
  static void name##_rows_##T(size_t count, size_t n, const void *x, void *y) {                              \
    reduce_rows(count, n, x, y, sizeof(T), name##_columns_##T);                                              \
  }
REDUCTIONS(DEFINE_REDUCTION)

#define REDUCTION_ROW(name, T, identity, expression) \
  WITH_KERNELS_reduce_##name(WITH_TYPE_##T({#name, TYPE_##T, name##_rows_##T, name##_columns_##T}, ))
const struct ortlet_reduction ortlet_portable_reductions[] = {REDUCTIONS(REDUCTION_ROW){0}};
