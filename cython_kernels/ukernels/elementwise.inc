#include "simd/error_function.h"
#include "simd/logarithm.h"
#include "simd/trigonometry.h"
#include "ukernels/elementwise_loops.h"
#include "ukernels/small_floats.h"

/* Each line gives a function of the vectors a and b, with the parameters p and q. */
#define UNARY_FUNCTIONS(X)                                                      \
  X(abs, vf32_abs(a))                                                           \
  X(neg, -a)                                                                    \
  X(sqrt, vf32_sqrt(a))                                                         \
  X(half_power, vf32_sqrt(vf32_select(a == -__builtin_inff(), -a, a + 0.0f)))   \
  X(reciprocal, 1.0f / a)                                                       \
  X(round, vf32_round(a))                                                       \
  X(exp, vf32_exp(a))                                                           \
  X(sigmoid, vf32_sigmoid(a))                                                   \
  X(tanh, vf32_tanh(a))                                                         \
  X(erf, vf32_erf(a))                                                           \
  X(gelu, vf32_gelu(a))                                                         \
  X(tanh_gelu, vf32_tanh_gelu(a))                                               \
  X(swish, a / vf32_one_plus_exp(a * -p))                                       \
  X(clamp, vf32_clamp(a, p, q))                                                 \
  X(affine, vf32_fma(a, p, q))                                                  \
  X(scale_shift, (a * p + q))                                                   \
  X(leaky_relu, vf32_select(a < 0.0f, (a * p), a))                              \
  X(hard_sigmoid, vf32_clamp(vf32_fma(a, p, q), vf32_zero(), vf32_splat(1.0f))) \
  X(hard_swish, (a * vf32_clamp(vf32_fma(a, p, q), vf32_zero(), vf32_splat(1.0f))))

/* Models spend little time in these, so their loops are built for size. */
#define COMPACT_FUNCTIONS(X)                                                      \
  X(sign, vf32_copysign(vf32_select(vf32_abs(a) > 0.0f, vf32_splat(1.0f), a), a)) \
  X(floor, vf32_floor(a))                                                         \
  X(ceil, -vf32_floor(-a))                                                        \
  X(expm1, vf32_unbounded_expm1(a))                                               \
  X(log, vf32_log(a))                                                             \
  X(log1p, vf32_log1p(a))                                                         \
  X(elu, (q * vf32_select(a > 0.0f, a, p * vf32_expm1(a))))                       \
  X(softplus, vf32_softplus(a))                                                   \
  X(mish, vf32_mish(a))                                                           \
  X(sin, vf32_sin(a))                                                             \
  X(cos, vf32_cos(a))                                                             \
  X(tan, vf32_tan(a))                                                             \
  X(asin, vf32_asin(a))                                                           \
  X(acos, vf32_acos(a))                                                           \
  X(atan, vf32_atan(a))                                                           \
  X(sinh, vf32_sinh(a))                                                           \
  X(cosh, vf32_cosh(a))                                                           \
  X(asinh, vf32_asinh(a))                                                         \
  X(acosh, vf32_acosh(a))                                                         \
  X(atanh, vf32_atanh(a))

#define BINARY_FUNCTIONS(X) \
  X(add, a + b)             \
  X(sub, a - b)             \
  X(mul, (a * b))           \
  X(div, a / b)             \
  X(max, vf32_max(a, b))    \
  X(min, vf32_min(a, b))    \
  X(prelu, vf32_select(a < 0.0f, (a * b), a))

/* C leaves a float outside the integer's range undefined. Here it saturates, and NaN gives 0. */
static inline i32 truncated_float(f32 a) {
  const i32 fitting = (i32)float_of_bits(-(__builtin_fabsf(a) < 0x1p31f) & bits_of_float(a));
  return fitting | (-(a >= 0x1p31f) & INT32_MAX) | (-(a <= -0x1p31f) & INT32_MIN);
}

/* A double divides these exactly. A zero divisor gives 0, and the smallest integer over -1 wraps. */
static inline i32 integer_quotient(i32 a, i32 b) {
  const i32 is_zero = -(b == 0), negates = -(b == -1), is_one = is_zero | negates;
  const i32 quotient = (i32)((f64)a / (f64)((b & ~is_one) | (is_one & 1)));
  return ((quotient ^ negates) - negates) & ~is_zero;
}

/* Functions that mix types, which the vector header cannot say. See elementwise_loops.h. */
#define UNARY_LOOPS(X)                           \
  X(not, boolean, boolean, a == 0)               \
  X(to_bool, boolean, f32, a != 0)               \
  X(to_float, f32, boolean, a < 1 ? a : 1)       \
  X(to_float, f32, u8, a)                        \
  X(to_float, f32, i8, a)                        \
  X(to_float, f32, i32, a)                       \
  X(to_float, f32, bfloat16, decode_bfloat16(a)) \
  X(to_int32, i32, f32, truncated_float(a))      \
  X(to_uint8, u8, f32, truncated_float(a))       \
  X(to_bfloat16, bfloat16, f32, encode_bfloat16(a))

#define BINARY_LOOPS(X)                         \
  COMPARISONS(X, f32)                           \
  COMPARISONS(X, i64)                           \
  X(equal, boolean, i32, a == b)                \
  X(div, i32, i32, integer_quotient(a, b))      \
  X(and, boolean, boolean, (a != 0) & (b != 0)) \
  X(or, boolean, boolean, (a | b) != 0)         \
  X(xor, boolean, boolean, (a != 0) ^ (b != 0))

typedef vf32 (*vector_function)(vf32 a, vf32 b, vf32 p, vf32 q);

/* The last vector goes through the same code as the others, so a result does not depend on how the work was split. */
ALWAYS_INLINE void map_vectors(size_t n, const float *a, const float *b, float *y, const float *parameters,
                               vector_function function) {
  EXPECT(are_same_or_apart(a, n * sizeof *a, y, n * sizeof *y) &&
         are_same_or_apart(b, n * sizeof *b, y, n * sizeof *y));
  const vf32 p = vf32_splat(parameters[0]), q = vf32_splat(parameters[1]);
  size_t i = 0;
  _Pragma("GCC unroll 2") for (; i + VF32_LANES <= n; i += VF32_LANES) {
    vf32_store(y + i, function(vf32_load(a + i), vf32_load(b + i), p, q));
  }
  if (VF32_LANES > 1 && i < n) {
    const vtail tail = vtail_of(n - i);
    vf32_store_tail(y + i, function(vf32_load_tail(a + i, tail), vf32_load_tail(b + i, tail), p, q), tail);
  }
}

/* One loop for them all, at the price of a call for each vector. */
__attribute__((noinline)) static void map_compactly(size_t n, const float *a, const float *b, float *y,
                                                    const float *parameters, vector_function function) {
  map_vectors(n, a, b, y, parameters, function);
}

#define DEFINE_FUNCTION(name, expression, last_operand, loop)                                                   \
  __attribute__((flatten)) static inline vf32 apply_##name(vf32 a, vf32 b, vf32 p, vf32 q) {                    \
    (void)b, (void)p, (void)q;                                                                                  \
    return expression;                                                                                          \
  }                                                                                                             \
  __attribute__((flatten)) static void map_##name(size_t n, const void **x, void *y, const float *parameters) { \
    loop(n, x[0], x[last_operand], y, parameters, apply_##name);                                                \
  }
#define DEFINE_UNARY(name, expression) DEFINE_FUNCTION(name, expression, 0, map_vectors)
#define DEFINE_COMPACT(name, expression) DEFINE_FUNCTION(name, expression, 0, map_compactly)
#define DEFINE_BINARY(name, expression) DEFINE_FUNCTION(name, expression, 1, map_vectors)
UNARY_FUNCTIONS(DEFINE_UNARY)
COMPACT_FUNCTIONS(DEFINE_COMPACT)
BINARY_FUNCTIONS(DEFINE_BINARY)
UNARY_LOOPS(DEFINE_UNARY_LOOP)
BINARY_LOOPS(DEFINE_BINARY_LOOP)
DEFINE_SELECTION_LOOP(f32)
DEFINE_SELECTION_LOOP(i64)

#define HALF_LOOPS(X) X(to_float, f32, float16, decode_float16(a)) X(to_float16, float16, f32, encode_float16(a))
#if HAS_HALVES
static void loop_to_float_float16(size_t n, const void **operands, void *result, const float *parameters) {
  (void)parameters;
  const float16 *x = operands[0];
  float *y = result;
  for (; n >= VF32_LANES; n -= VF32_LANES, x += VF32_LANES, y += VF32_LANES) vf32_store(y, vf32_load_halves(x));
  if (n == 0) return;
  float16 last[VF32_LANES] = {0};
  __builtin_memcpy(last, x, n * sizeof *x);
  vf32_store_tail(y, vf32_load_halves(last), vtail_of(n));
}

/* As `encode_float16` has it, a NaN keeps only its sign. */
static inline vf32 plain_nans(vf32 x) {
  return vf32_select(x != x, vf32_copysign(vf32_splat(__builtin_nanf("")), x), x);
}

static void loop_to_float16_f32(size_t n, const void **operands, void *result, const float *parameters) {
  (void)parameters;
  const float *x = operands[0];
  float16 *y = result, last[VF32_LANES];
  for (; n >= VF32_LANES; n -= VF32_LANES, x += VF32_LANES, y += VF32_LANES)
    vf32_store_halves(y, plain_nans(vf32_load(x)));
  if (n == 0) return;
  vf32_store_halves(last, plain_nans(vf32_load_tail(x, vtail_of(n))));
  __builtin_memcpy(y, last, n * sizeof *y);
}
#else
HALF_LOOPS(DEFINE_UNARY_LOOP)
#endif

#define UNARY_ROW(name, expression) ROW_1(name, map_##name, f32, f32)
#define BINARY_ROW(name, expression) ROW_2(name, map_##name, f32, f32)
#define ELEMENTWISE_ROWS                     \
  UNARY_FUNCTIONS(UNARY_ROW)                 \
  COMPACT_FUNCTIONS(UNARY_ROW)               \
  BINARY_FUNCTIONS(BINARY_ROW)               \
  HALF_LOOPS(UNARY_LOOP_ROW)                 \
  UNARY_LOOPS(UNARY_LOOP_ROW)                \
  ROW_1(to_int8, loop_to_uint8_f32, i8, f32) \
  BINARY_LOOPS(BINARY_LOOP_ROW)              \
  SELECTION_LOOP_ROW(f32)                    \
  SELECTION_LOOP_ROW(i64)
static const struct ortlet_elementwise elementwise_table[] = {ELEMENTWISE_ROWS{0}};
