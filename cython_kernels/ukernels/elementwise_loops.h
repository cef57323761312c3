/* Makes elementwise kernels, and their rows in a table, of plain loops that the compiler vectorizes where it can.
 *
 * A function is given as a name, the type of the result, the type of the operands a and b, and an expression, which may
 * use the parameters p and q. A selection is given as its type.
 */
#ifndef ORTLET_UKERNELS_ELEMENTWISE_LOOPS_H
#define ORTLET_UKERNELS_ELEMENTWISE_LOOPS_H

#include "ukernels/contract.h"
#include "ukernels/elementwise.h"

#define DEFINE_LOOP(name, Result, T, last, load_operands, expression)            \
  static void name(size_t n, const void **x, void *y, const float *parameters) { \
    const void *const first = x[0], *const second = x[1], *const third = x[2];   \
    const float p = parameters[0], q = parameters[1];                            \
    (void)second, (void)third, (void)p, (void)q;                                 \
    EXPECT(are_same_or_apart(x[last], n * sizeof(T), y, n * sizeof(Result)));    \
    _Pragma("omp simd") for (size_t i = 0; i < n; i++) {                         \
      load_operands;                                                             \
      ((Result *)y)[i] = (Result)(expression);                                   \
    }                                                                            \
  }
#define LOAD_OPERAND(T, name, from) const T name = ((const T *)from)[i]

#define DEFINE_UNARY_LOOP(name, Result, T, expression) \
  DEFINE_LOOP(loop_##name##_##T, Result, T, 0, LOAD_OPERAND(T, a, first), expression)
#define DEFINE_BINARY_LOOP(name, Result, T, expression) \
  DEFINE_LOOP(loop_##name##_##T, Result, T, 1, LOAD_OPERAND(T, a, first); LOAD_OPERAND(T, b, second), expression)
#define DEFINE_SELECTION_LOOP(T)                                                                    \
  DEFINE_LOOP(loop_where_##T, T, T, 2, LOAD_OPERAND(boolean, a, first); LOAD_OPERAND(T, b, second); \
              LOAD_OPERAND(T, c, third), a ? b : c)

#define UNARY_LOOP_ROW(name, Result, T, expression) ROW_1(name, loop_##name##_##T, Result, T)
#define BINARY_LOOP_ROW(name, Result, T, expression) ROW_2(name, loop_##name##_##T, Result, T)
#define SELECTION_LOOP_ROW(T) ROW_3(where, loop_where_##T, T, boolean, T, T)

#define COMPARISONS(X, T)      \
  X(equal, boolean, T, a == b) \
  X(less, boolean, T, a < b)   \
  X(less_equal, boolean, T, a <= b)

#endif
