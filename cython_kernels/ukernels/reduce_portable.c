#include "ukernels/reduce.h"

#include "isa/selection.h"
#include "ukernels/contract.h"

/* Each line gives a name, a type, the identity, and how the total a takes in an element b. */
#define OF_TYPE(X, T, lowest, highest)       \
  X(sum, T, 0, a + b)                        \
  X(product, T, 1, (a * b))                  \
  X(max, T, lowest, a > b || a != a ? a : b) \
  X(min, T, highest, a < b || a != a ? a : b)

#define REDUCTIONS(X)                                \
  OF_TYPE(X, f64, -__builtin_inf(), __builtin_inf()) \
  OF_TYPE(X, i64, INT64_MIN, INT64_MAX)              \
  OF_TYPE(X, u64, 0, UINT64_MAX)

#define DEFINE_REDUCTION(name, T, identity, expression)                                               \
  static void name##_columns_##T(size_t count, size_t n, const void *x, size_t stride, void *y) {     \
    EXPECT(n <= 1 || stride >= count);                                                                \
    for (size_t i = 0; i < count; i++) {                                                              \
      T a = identity;                                                                                 \
      for (size_t j = 0; j < n; j++) {                                                                \
        const T b = ((const T *)x)[i + j * stride];                                                   \
        a = expression;                                                                               \
      }                                                                                               \
      ((T *)y)[i] = a;                                                                                \
    }                                                                                                 \
  }                                                                                                   \
  static void name##_rows_##T(size_t count, size_t n, const void *x, void *y) {                       \
    for (size_t i = 0; i < count; i++) name##_columns_##T(1, n, (const T *)x + i * n, 1, (T *)y + i); \
  }
REDUCTIONS(DEFINE_REDUCTION)

#define REDUCTION_ROW(name, T, identity, expression) \
  WITH_KERNELS_reduce_##name(WITH_TYPE_##T({#name, TYPE_##T, name##_rows_##T, name##_columns_##T}, ))
const struct ortlet_reduction ortlet_portable_reductions[] = {REDUCTIONS(REDUCTION_ROW){0}};
