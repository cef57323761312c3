/* Makes reductions, and their rows in a table, of plain loops that the compiler vectorizes where it can. */
#ifndef ORTLET_UKERNELS_REDUCE_LOOPS_H
#define ORTLET_UKERNELS_REDUCE_LOOPS_H

#include "isa/selection.h"
#include "ukernels/contract.h"
#include "ukernels/reduce.h"

/* Each line gives a name, a type, the identity, and how the total a takes in an element b. A NaN in either stays. */
#define EXTREMES(X, T, lowest, highest)           \
  X(max, T, lowest, ((b > a) | (b != b)) ? b : a) \
  X(min, T, highest, ((b < a) | (b != b)) ? b : a)

enum { FOLDED_BYTES = 128 };

typedef void (*ortlet_columns_kernel)(size_t count, size_t n, const void *x, size_t stride, void *y);

/* A long row is first folded into a short one, so that many totals grow side by side. */
void ortlet_reduce_rows(size_t count, size_t n, const char *x, char *y, size_t itemsize, ortlet_columns_kernel columns);

#define DEFINE_REDUCTION_LOOP(name, T, identity, expression)                                                 \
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
    ortlet_reduce_rows(count, n, x, y, sizeof(T), name##_columns_##T);                                       \
  }

#define REDUCTION_LOOP_ROW(name, T, identity, expression) \
  WITH_KERNELS_reduce_##name(WITH_TYPE_##T({#name, TYPE_##T, name##_rows_##T, name##_columns_##T}, ))

#endif
