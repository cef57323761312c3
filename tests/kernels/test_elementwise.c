/* What every row of the elementwise tables must do, whatever its function; then the vector functions against libm. */
#include "tester.h"

static const float parameters[2] = {0.25f, 0.5f};

static size_t size_of(int type) {
  if (type == TYPE_f64 || type == TYPE_i64 || type == TYPE_u64 || type == TYPE_string) return 8;
  if (type == TYPE_f32 || type == TYPE_i32 || type == TYPE_u32) return 4;
  return type == TYPE_i16 || type == TYPE_u16 || type == TYPE_float16 || type == TYPE_bfloat16 ? 2 : 1;
}

static float awkward_float(void) {
  if (random_below(8) == 0) return PICK(float, 0, -0.0f, 1, -1, 0.5f, 2.5f, INFINITY, -INFINITY, NAN);
  return random_float() * PICK(float, 1, 1, 4, 4, 20, 100, 1e-3f, 1e-12f, 1e12f);
}

static void *random_operand(int type, size_t n) {
  void *x = random_bytes(n * size_of(type));
  for (size_t i = 0; i < n; i++) {
    if (type == TYPE_f32) ((f32 *)x)[i] = awkward_float();
    if (type == TYPE_f64) ((f64 *)x)[i] = awkward_float();
    if (type == TYPE_boolean) ((boolean *)x)[i] = PICK(boolean, 0, 0, 1, 2, 255);
    if (type == TYPE_i64 || type == TYPE_u64) ((i64 *)x)[i] = PICK(i64, ((i64 *)x)[i], 0, -1, 3, 64, INT64_MIN);
  }
  return x;
}

/* Names the case, and makes its operands. Those that the function lacks cannot be read. */
static void begin_row(const struct ortlet_elementwise *row, size_t n, const void *x[3]) {
  begin_case("%s of type %d, n=%zu", row->name, row->operands[0], n);
  for (int k = 0; k < 3; k++) x[k] = row->operands[k] ? random_operand(row->operands[k], n) : NULL;
}

static void *apply(const struct ortlet_elementwise *row, size_t n, const void **x) {
  void *y = guarded(n * size_of(row->result));
  row->run(n, x, y, parameters);
  return y;
}

/* Which NaN comes out is left to the compiler. */
static void expect_same(int type, size_t n, const char *actual, const char *expected) {
  for (size_t i = 0; i < n; i++) {
    if (type == TYPE_f32 && isnan(((f32 *)actual)[i]) && isnan(((f32 *)expected)[i])) continue;
    if (type == TYPE_f64 && isnan(((f64 *)actual)[i]) && isnan(((f64 *)expected)[i])) continue;
    const size_t at = i * size_of(type);
    if (memcmp(actual + at, expected + at, size_of(type)) != 0) fail("element %zu differs", i);
  }
}

static void check_row(const struct ortlet_elementwise *row, size_t n) {
  const void *x[3];
  begin_row(row, n, x);
  const size_t itemsize = size_of(row->result), split = random_below(n + 1);
  const char *y = apply(row, n, x);
  for (size_t i = 0; i < n && row->result == TYPE_boolean; i++) EXPECT(y[i] == 0 || y[i] == 1);

  /* These start as other bytes than y did, so an element that is never written shows too. */
  char *in_parts = memset(guarded(n * itemsize), 0, n * itemsize);
  const void *rest[3] = {0};
  for (int k = 0; k < 3 && x[k]; k++) rest[k] = (const char *)x[k] + split * size_of(row->operands[k]);
  row->run(n - split, rest, in_parts + split * itemsize, parameters);
  row->run(split, x, in_parts, parameters);
  expect_same(row->result, n, in_parts, y);

  for (int k = 0; k < 3 && x[k]; k++) {
    if (size_of(row->operands[k]) != itemsize) continue;
    const void *operands[3] = {x[0], x[1], x[2]};
    char *in_place = guarded_copy(x[k], n * itemsize);
    operands[k] = in_place;
    row->run(n, operands, in_place, parameters);
    expect_same(row->result, n, in_place, y);
  }
}

/* Loops that the compiler vectorizes may take four times as many bytes as floats in a step. */
static void check_table(const struct ortlet_elementwise *table, size_t lanes) {
  for (const struct ortlet_elementwise *row = table; row->name != NULL; row++) {
    /* The parameters of these are an address: see test_quantized.c. */
    if (strcmp(row->name, "look_up") == 0 || strcmp(row->name, "add_bytes") == 0) continue;
    for (size_t n = 0; n <= 3 * lanes + 1; n++) check_row(row, n);
    check_row(row, 11 * lanes - 1);
  }
}

TEST_EACH_SET(vector_rows_keep_the_contract) {
  check_table(kernels->elementwise, kernels->lanes);
  check_table(kernels->quantized_elementwise, kernels->lanes);
}
TEST_ONCE(portable_rows_keep_the_contract) { check_table(ortlet_portable_elementwise, 4); }

TEST_EACH_SET(close_to_scalar) {
  const size_t n = 500;
  const struct ortlet_elementwise *scalar = ortlet_kernels_scalar.elementwise;
  for (const struct ortlet_elementwise *row = kernels->elementwise; row->name != NULL; row++, scalar++) {
    const void *x[3];
    begin_row(row, n, x);
    EXPECT(strcmp(row->name, scalar->name) == 0);
    const void *actual = apply(row, n, x), *expected = apply(scalar, n, x);
    if (row->result != TYPE_f32) expect_same(row->result, n, actual, expected);
    for (size_t i = 0; i < n && row->result == TYPE_f32; i++) {
      const float wanted = ((const f32 *)expected)[i];
      expect_close(i, ((const f32 *)actual)[i], wanted, 1e-5 * fabs(wanted) + 2e-7);
    }
  }
}

/* A name, the error allowed in units in the last place and absolutely, and the function of a, b, p and q. */
#define REFERENCES(X)                                                                    \
  X(abs, 0, 0, fabs(a))                                                                  \
  X(neg, 0, 0, -a)                                                                       \
  X(half_power, 0, 0, a == -INFINITY ? INFINITY : sqrt(a + 0))                           \
  X(sqrt, 0, 0, sqrt(a))                                                                 \
  X(reciprocal, 0, 0, 1 / a)                                                             \
  X(exp, 2, 2e-38, exp(a))                                                               \
  X(sigmoid, 3, 2e-38, 1 / (1 + exp(-a)))                                                \
  X(tanh, 3, 0, tanh(a))                                                                 \
  X(clamp, 0, 0, clamped(a, p, q))                                                       \
  X(scale_shift, 1, 0, ((float)(a * p) + q))                                             \
  X(affine, 1, 0, (a * p + q))                                                           \
  X(leaky_relu, 0, 0, a < 0 ? (a * p) : a)                                               \
  X(hard_sigmoid, 1, 0, clamped((a * p + q), 0, 1))                                      \
  X(hard_swish, 2, 0, (a * clamped((a * p + q), 0, 1)))                                  \
  X(sign, 0, 0, a > 0 ? 1 : a < 0 ? -1 : a)                                              \
  X(round, 0, 0, nearbyint(a))                                                           \
  X(floor, 0, 0, floor(a))                                                               \
  X(ceil, 0, 0, ceil(a))                                                                 \
  X(expm1, 2, 0, expm1(a))                                                               \
  X(log, 2, 0, log(a))                                                                   \
  X(log1p, 2, 0, log1p(a))                                                               \
  X(erf, 2, 0, erf(a))                                                                   \
  X(gelu, 2, 3e-7, a / 2 * erfc(-a / sqrt(2)))                                           \
  X(tanh_gelu, 2, 1e-7, a / 2 * (1 + tanh(sqrt(2 / M_PI) * (a + 0.044715 * pow(a, 3))))) \
  X(swish, 4, 0, a / (1 + exp(-p * a)))                                                  \
  X(elu, 2, 0, (q * (a > 0 ? a : p * expm1(a))))                                         \
  X(softplus, 3, 2e-38, a > 40 ? a : log1p(exp(a)))                                      \
  X(mish, 5, 1e-35, (a * tanh(log1p(exp(a)))))                                           \
  X(sin, 3, 0, sin(a))                                                                   \
  X(cos, 3, 0, cos(a))                                                                   \
  X(tan, 4, 0, tan(a))                                                                   \
  X(asin, 4, 0, asin(a))                                                                 \
  X(acos, 4, 0, acos(a))                                                                 \
  X(atan, 2, 0, atan(a))                                                                 \
  X(sinh, 4, 0, sinh(a))                                                                 \
  X(cosh, 4, 0, cosh(a))                                                                 \
  X(asinh, 4, 0, asinh(a))                                                               \
  X(acosh, 4, 0, acosh(a))                                                               \
  X(atanh, 3, 0, atanh(a))                                                               \
  X(prelu, 0, 0, a < 0 ? (a * b) : a)                                                    \
  X(add, 0, 0, a + b)                                                                    \
  X(sub, 0, 0, a - b)                                                                    \
  X(mul, 0, 0, (a * b))                                                                  \
  X(div, 0, 0, a / b)                                                                    \
  X(max, 0, 0, isnan(a) || isnan(b) ? NAN : fmax(a, b))                                  \
  X(min, 0, 0, isnan(a) || isnan(b) ? NAN : fmin(a, b))

#define DEFINE_REFERENCE(name, ulps, absolute, expression) \
  static double reference_##name(double a, double b, double p, double q) { return expression; }
REFERENCES(DEFINE_REFERENCE)

#define REFERENCE_ROW(name, ulps, absolute, expression) {#name, ulps, absolute, reference_##name},
static const struct reference {
  const char *name;
  double ulps, absolute;
  double (*function)(double a, double b, double p, double q);
} references[] = {REFERENCES(REFERENCE_ROW)};

TEST_EACH_SET(close_to_libm) {
  const size_t n = 2000;
  for (const struct reference *reference = references; reference < references + COUNT(references); reference++) {
    const struct ortlet_elementwise *row = kernels->elementwise;
    while (strcmp(row->name, reference->name) != 0) row++;
    const void *x[3];
    begin_row(row, n, x);
    const float *a = x[0], *b = x[1] ? x[1] : a, *y = apply(row, n, x);
    for (size_t i = 0; i < n; i++) {
      const float expected = reference->function(a[i], b[i], parameters[0], parameters[1]);
      expect_close(i, y[i], expected, reference->ulps * 0x1p-23 * fabs(expected) + reference->absolute);
    }
  }
}
