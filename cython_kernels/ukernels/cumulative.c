#include "ukernels/cumulative.h"

#include <math.h>

#include "ukernels/contract.h"

/* ln(e^a + e^b). Equal infinities have no difference. */
static inline f64 log_add_exp(f64 a, f64 b) { return a == b ? a + M_LN2 : (a > b ? a : b) + log1p(exp(-fabs(a - b))); }

/* Each line gives a name, a type, the identity, and how the total a takes in an element b. */
#define OF_TYPE(X, T) \
  X(sum, T, 0, a + b) \
  X(product, T, 1, (a * b))

#define ACCUMULATIONS(X) \
  OF_TYPE(X, f32)        \
  OF_TYPE(X, f64)        \
  OF_TYPE(X, i64)        \
  X(log_sum_exp, f64, -INFINITY, log_add_exp(a, b))

#define DEFINE_ACCUMULATION(name, T, identity, expression)                                                            \
  static inline T combine_##name##_##T(T a, T b) { return expression; }                                               \
  static void name##_##T(size_t count, size_t n, const void *source, ptrdiff_t stride, void *target, int exclusive) { \
    EXPECT(n >= 1 && are_apart(source, count * sizeof(T), target, count * sizeof(T)));                                \
    EXPECT(n == 1 || (size_t)(stride < 0 ? -stride : stride) >= count);                                               \
    const T *x = source;                                                                                              \
    T *y = target;                                                                                                    \
    for (size_t i = 0; i < count; i++) y[i] = exclusive ? identity : x[i];                                            \
    const ptrdiff_t ahead = exclusive ? 0 : stride;                                                                   \
    if (count == 1) {                                                                                                 \
      for (T total = *y; --n != 0; x += stride, y += stride)                                                          \
        y[stride] = total = combine_##name##_##T(total, x[ahead]);                                                    \
      return;                                                                                                         \
    }                                                                                                                 \
    for (; --n != 0; x += stride, y += stride) {                                                                      \
      _Pragma("omp simd") for (size_t i = 0; i < count; i++)(y + stride)[i] =                                         \
          combine_##name##_##T(y[i], (x + ahead)[i]);                                                                 \
    }                                                                                                                 \
  }
ACCUMULATIONS(DEFINE_ACCUMULATION)

#define ACCUMULATION_ROW(name, T, identity, expression) {#name, TYPE_##T, name##_##T},
const struct ortlet_accumulation ortlet_accumulations[] = {ACCUMULATIONS(ACCUMULATION_ROW){0}};
