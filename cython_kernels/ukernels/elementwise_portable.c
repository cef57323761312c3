/* The elementwise functions that are the same on every instruction set. Narrow types have few of their own: a program
 * widens them on the way in. */
#include <math.h>

#include "ukernels/elementwise_bytes.h"
#include "ukernels/elementwise_loops.h"

/* C leaves a float outside the integer's range undefined. Here it saturates, and NaN gives 0. */
static inline i64 truncated(f64 a) {
  return __builtin_expect(fabs(a) < 0x1p63, 1) ? (i64)a : a != a ? 0 : a > 0 ? INT64_MAX : INT64_MIN;
}

/* Of the two floats around a, the odd one. Rounding that to a smaller type is the same as rounding a itself. */
static inline f32 rounded_to_odd(f64 a) {
  const f32 nearest = (f32)a;
  return nearest == a ? nearest : float_of_bits((bits_of_float(nearest) - (fabsf(nearest) > fabs(a))) | 1);
}

static inline f64 clamped(f64 a, f64 low, f64 high) {
  const f64 raised = a < low ? low : a;
  return raised > high ? high : raised;
}
/* Below 1, nine terms of Lambert's continued fraction, which are within 1e-16. Above it, nothing cancels. */
static inline f64 quick_tanh(f64 a) {
  if (!(fabs(a) < 1)) return copysign(1 - 2 / (exp(2 * fabs(a)) + 1), a);
  const f64 z = a * a;
  return a * ((34459425 + z * (4729725 + z * (135135 + z * (990 + z)))) /
              (34459425 + z * (16216200 + z * (945945 + z * (13860 + z * 45)))));
}
static inline f64 softplus(f64 a) { return (a < 0 ? 0 : a) + log1p(exp(-fabs(a))); }
static inline f64 tanh_gelu(f64 a) { return a / (1 + exp(-2 * sqrt(2 / M_PI) * (a + 0.044715 * a * a * a))); }

/* In double, the product of the divisor and a small quotient is exact. */
static inline f32 float_remainder(f64 a, f64 b) {
  const f64 quotient = a / b;
  return (f32)(fabs(quotient) < 0x1p24 && isfinite(b) ? copysign(a - (i32)quotient * b, a) : fmod(a, b));
}

/* Remainders with the sign of the divisor. */
static inline f64 floored_remainder(f64 a, f64 b) {
  const f64 r = fmod(a, b);
  return r == 0 ? copysign(0, b) : (r < 0) != (b < 0) ? r + b : r;
}
static inline i64 floored_integer_remainder(i64 a, i64 b) {
  const i64 r = b == 0 || b == -1 ? 0 : a % b;
  return r != 0 && (r < 0) != (b < 0) ? r + b : r;
}

/* Wraps around. A negative exponent gives the fraction rounded towards zero. */
static inline i64 integer_power(i64 base, i64 exponent) {
  i64 result = 1;
  if (exponent < 0 && base != 1 && base != -1) return 0;
  for (u64 left = (u64)exponent; left != 0; left >>= 1, base *= base) result *= left & 1 ? base : 1;
  return result;
}

#define ARITHMETIC(X, T)                \
  X(add, T, T, a + b)                   \
  X(sub, T, T, a - b)                   \
  X(mul, T, T, (a * b))                 \
  X(prelu, T, T, a > 0 ? a : (a * b))   \
  X(max, T, T, a > b || a != a ? a : b) \
  X(min, T, T, a < b || a != a ? a : b)

#define COMMON_INTEGERS(X, T) \
  X(add, T, T, a + b)         \
  X(sub, T, T, a - b)         \
  X(max, T, T, a > b ? a : b) \
  X(min, T, T, a < b ? a : b)

/* A negative shift counts as a huge one. */
#define BITWISE(X, T)                                \
  X(bit_and, T, T, (a & b))                          \
  X(bit_or, T, T, a | b)                             \
  X(bit_xor, T, T, a ^ b)                            \
  X(shift_left, T, T, (u64)b < 64 ? (u64)a << b : 0) \
  X(shift_right, T, T, (u64)b < 64 ? a >> b : a >> 63 >> 1)

/* A zero divisor gives 0, and the smallest integer over -1 wraps, where the processor would trap. */
#define BINARY_FUNCTIONS(X)                           \
  ARITHMETIC(X, f64)                                  \
  ARITHMETIC(X, i64)                                  \
  COMPARISONS(X, f64)                                 \
  COMPARISONS(X, u64)                                 \
  ARITHMETIC(X, u64)                                  \
  COMMON_INTEGERS(X, i32)                             \
  COMMON_INTEGERS(X, u8)                              \
  X(mul, i32, i32, (a * b))                           \
  X(less, boolean, i32, a < b)                        \
  X(less_equal, boolean, i32, a <= b)                 \
  X(fmod, f32, f32, float_remainder(a, b))            \
  BITWISE(X, i64)                                     \
  BITWISE(X, u64)                                     \
  X(div, f64, f64, a / b)                             \
  X(div, i64, i64, b == 0 ? 0 : b == -1 ? -a : a / b) \
  X(div, u64, u64, b == 0 ? 0 : a / b)                \
  X(fmod, f64, f64, fmod(a, b))                       \
  X(fmod, i64, i64, b == 0 || b == -1 ? 0 : a % b)    \
  X(fmod, u64, u64, b == 0 ? 0 : a % b)               \
  X(mod, f64, f64, floored_remainder(a, b))           \
  X(mod, i64, i64, floored_integer_remainder(a, b))   \
  X(pow, f32, f32, powf(a, b))                        \
  X(pow, f64, f64, pow(a, b))                         \
  X(pow, i64, i64, integer_power(a, b))

#define FROM_LIBRARY(X, name) X(name, f64, f64, name(a))

/* Each float32 function of elementwise.inc, in double. */
#define DOUBLE_FUNCTIONS(X)                                  \
  FROM_LIBRARY(X, sqrt)                                      \
  X(half_power, f64, f64, sqrt(a == -INFINITY ? -a : a + 0)) \
  FROM_LIBRARY(X, floor)                                     \
  FROM_LIBRARY(X, ceil)                                      \
  FROM_LIBRARY(X, exp)                                       \
  FROM_LIBRARY(X, expm1)                                     \
  FROM_LIBRARY(X, log)                                       \
  FROM_LIBRARY(X, log1p)                                     \
  FROM_LIBRARY(X, erf)                                       \
  FROM_LIBRARY(X, sin)                                       \
  FROM_LIBRARY(X, cos)                                       \
  FROM_LIBRARY(X, tan)                                       \
  FROM_LIBRARY(X, asin)                                      \
  FROM_LIBRARY(X, acos)                                      \
  FROM_LIBRARY(X, atan)                                      \
  FROM_LIBRARY(X, sinh)                                      \
  FROM_LIBRARY(X, cosh)                                      \
  X(tanh, f64, f64, quick_tanh(a))                           \
  FROM_LIBRARY(X, asinh)                                     \
  FROM_LIBRARY(X, acosh)                                     \
  FROM_LIBRARY(X, atanh)                                     \
  X(abs, f64, f64, fabs(a))                                  \
  X(neg, f64, f64, -a)                                       \
  X(sign, f64, f64, a > 0 ? 1 : a < 0 ? -1 : a)              \
  X(round, f64, f64, nearbyint(a))                           \
  X(reciprocal, f64, f64, 1 / a)                             \
  X(clamp, f64, f64, clamped(a, p, q))                       \
  X(affine, f64, f64, (a * p + q))                           \
  X(leaky_relu, f64, f64, a < 0 ? (a * p) : a)               \
  X(hard_sigmoid, f64, f64, clamped((a * p + q), 0, 1))      \
  X(hard_swish, f64, f64, (a * clamped(a * p + q, 0, 1)))    \
  X(sigmoid, f64, f64, 1 / (1 + exp(-a)))                    \
  X(swish, f64, f64, a / (1 + exp(-a * p)))                  \
  X(elu, f64, f64, (q * (a > 0 ? a : p * expm1(a))))         \
  X(softplus, f64, f64, softplus(a))                         \
  X(mish, f64, f64, (a * tanh(softplus(a))))                 \
  X(gelu, f64, f64, a / 2 * erfc(-a * M_SQRT1_2))            \
  X(tanh_gelu, f64, f64, tanh_gelu(a))

#define WIDEN_AND_NARROW(X, T, name) \
  X(to_int64, i64, T, a)             \
  X(name, T, i64, a)

#define UNARY_FUNCTIONS(X)                                                              \
  DOUBLE_FUNCTIONS(X)                                                                   \
  X(neg, i64, i64, -a)                                                                  \
  X(abs, i64, i64, a < 0 ? -a : a)                                                      \
  X(neg, i32, i32, -a)                                                                  \
  X(abs, i32, i32, a < 0 ? -a : a)                                                      \
  X(bit_not, i32, i32, ~a)                                                              \
  X(abs, u64, u64, a)                                                                   \
  X(sign, i64, i64, (a > 0) - (a < 0))                                                  \
  X(sign, u64, u64, a > 0)                                                              \
  X(bit_not, i64, i64, ~a)                                                              \
  X(bit_not, u64, u64, ~a)                                                              \
  BYTE_CASTS(X)                                                                         \
  WIDEN_AND_NARROW(X, i8, to_int8)                                                      \
  WIDEN_AND_NARROW(X, i16, to_int16)                                                    \
  WIDEN_AND_NARROW(X, i32, to_int32)                                                    \
  WIDEN_AND_NARROW(X, u8, to_uint8)                                                     \
  WIDEN_AND_NARROW(X, u16, to_uint16)                                                   \
  WIDEN_AND_NARROW(X, u32, to_uint32)                                                   \
  WIDEN_AND_NARROW(X, u64, to_uint64)                                                   \
  X(to_int64, i64, boolean, a != 0)                                                     \
  X(to_int32, i32, u8, a)                                                               \
  X(to_uint8, u8, i32, a)                                                               \
  X(to_int64, i64, f64, truncated(a))                                                   \
  X(to_uint64, u64, f64, a >= 0x1p64 ? UINT64_MAX : a > 0 ? (u64)a : (u64)truncated(a)) \
  X(to_bool, boolean, i64, a != 0)                                                      \
  X(to_bool, boolean, f64, a != 0)                                                      \
  X(to_float, f32, u64, a)                                                              \
  X(to_float, f32, f64, a)                                                              \
  X(to_odd_float, f32, f64, rounded_to_odd(a))                                          \
  X(to_double, f64, f32, a)                                                             \
  X(to_double, f64, i64, a)                                                             \
  X(to_double, f64, u64, a)

#define SELECTIONS(X) X(f64) X(u64) X(u8) X(string)

/* No baseline has this conversion in vectors, but nearly all floats can go by way of int32. */
static void floats_to_int64(size_t n, const void **operands, void *result, const float *parameters) {
  (void)parameters;
  const f32 *x = operands[0];
  i64 *y = result;
  i32 are_small = -1;
  _Pragma("omp simd reduction(& : are_small)") for (size_t i = 0; i < n; i++) are_small &= -(fabsf(x[i]) < 0x1p31f);
  if (are_small) {
    _Pragma("omp simd") for (size_t i = 0; i < n; i++) y[i] = (i32)x[i];
  } else {
    for (size_t i = 0; i < n; i++) y[i] = truncated(x[i]);
  }
}

/* Nor this one, and nearly all integers can too. */
static void int64_to_floats(size_t n, const void **operands, void *result, const float *parameters) {
  (void)parameters;
  const i64 *x = operands[0];
  f32 *y = result;
  u64 bits = 0;
  _Pragma("omp simd reduction(| : bits)") for (size_t i = 0; i < n; i++) {
    y[i] = (i32)x[i];
    bits |= (u64)x[i] + 0x80000000u;
  }
  for (size_t i = 0; bits >> 32 != 0 && i < n; i++) y[i] = x[i];
}

UNARY_FUNCTIONS(DEFINE_UNARY_LOOP)
BINARY_FUNCTIONS(DEFINE_BINARY_LOOP)
SELECTIONS(DEFINE_SELECTION_LOOP)

#define ROWS                                 \
  UNARY_FUNCTIONS(UNARY_LOOP_ROW)            \
  ROW_1(to_int64, floats_to_int64, i64, f32) \
  ROW_1(to_float, int64_to_floats, f32, i64) \
  BINARY_FUNCTIONS(BINARY_LOOP_ROW)          \
  SELECTIONS(SELECTION_LOOP_ROW)             \
  BYTE_FLOATS(BYTE_FLOAT_ROWS)
const struct ortlet_elementwise ortlet_portable_elementwise[] = {ROWS{0}};
