#include "tester.h"

static size_t size_of(int type) { return type == TYPE_u8 ? 1 : type == TYPE_f32 || type == TYPE_i32 ? 4 : 8; }
static bool is_float(int type) { return type == TYPE_f32 || type == TYPE_f64; }
static bool is_named(const struct ortlet_reduction *r, const char *name) { return strcmp(r->name, name) == 0; }

static double float_at(int type, const void *x, size_t i) {
  return type == TYPE_f32 ? ((const f32 *)x)[i] : ((const f64 *)x)[i];
}

/* Factors stay near 1, and the terms of a maximum below 0, where a padding of zeros would show. */
static void *random_terms(const struct ortlet_reduction *r, size_t n) {
  if (!is_float(r->type)) return random_bytes(n * size_of(r->type));
  void *x = guarded(n * size_of(r->type));
  const size_t special = random_below(4 * n);
  for (size_t i = 0; i < n; i++) {
    const float usual = (is_named(r, "max") ? -1 : 1) + random_float() / 16;
    const float term = i == special ? PICK(float, NAN, INFINITY, -INFINITY) : usual;
    if (r->type == TYPE_f32) {
      ((f32 *)x)[i] = term;
    } else {
      ((f64 *)x)[i] = term;
    }
  }
  return x;
}

#define DEFINE_REFERENCE(T, lowest, highest)                                                                       \
  static T reference_##T(const struct ortlet_reduction *r, size_t n, const void *x, size_t first, size_t stride) { \
    T sum = 0, product = 1, max = lowest, min = highest;                                                           \
    for (size_t i = first; n != 0; n--, i += stride) {                                                             \
      const T term = r->type == TYPE_f32 ? (T)((const f32 *)x)[i] : ((const T *)x)[i];                             \
      sum += term;                                                                                                 \
      product *= term;                                                                                             \
      if (term > max || term != term) max = term;                                                                  \
      if (term < min || term != term) min = term;                                                                  \
    }                                                                                                              \
    EXPECT(is_named(r, "sum") || is_named(r, "product") || is_named(r, "max") || is_named(r, "min"));              \
    return is_named(r, "sum") ? sum : is_named(r, "product") ? product : is_named(r, "max") ? max : min;           \
  }
DEFINE_REFERENCE(f64, -INFINITY, INFINITY)
DEFINE_REFERENCE(i64, INT64_MIN, INT64_MAX)
DEFINE_REFERENCE(u64, 0, UINT64_MAX)
DEFINE_REFERENCE(i32, INT32_MIN, INT32_MAX)
DEFINE_REFERENCE(u8, 0, UINT8_MAX)

/* Result i combines n terms from x[i * step], `stride` apart. */
static void check_results(const struct ortlet_reduction *r, size_t count, size_t n, const void *x, size_t step,
                          size_t stride, const void *y) {
  for (size_t i = 0; i < count; i++) {
    if (is_float(r->type)) {
      const double expected = reference_f64(r, n, x, i * step, stride);
      expect_close(i, float_at(r->type, y, i), expected, fabs(expected) * (r->type == TYPE_f32 ? 2e-5 : 1e-13));
    } else if (r->type == TYPE_u8) {
      EXPECT(((const u8 *)y)[i] == reference_u8(r, n, x, i * step, stride));
    } else if (r->type == TYPE_i32) {
      EXPECT(((const i32 *)y)[i] == reference_i32(r, n, x, i * step, stride));
    } else if (r->type == TYPE_i64) {
      EXPECT(((const i64 *)y)[i] == reference_i64(r, n, x, i * step, stride));
    } else {
      EXPECT(r->type == TYPE_u64 && ((const u64 *)y)[i] == reference_u64(r, n, x, i * step, stride));
    }
  }
}

static void check_rows(const struct ortlet_reduction *r, size_t count, size_t n) {
  begin_case("%s of type %d, %zu rows of %zu", r->name, r->type, count, n);
  void *x = random_terms(r, count * n), *y = guarded(count * size_of(r->type));
  r->rows(count, n, x, y);
  check_results(r, count, n, x, n, 1, y);
}

static void check_columns(const struct ortlet_reduction *r, size_t count, size_t n) {
  const size_t stride = count + random_below(3), itemsize = size_of(r->type);
  begin_case("%s of type %d, %zu columns of %zu, stride %zu", r->name, r->type, count, n, stride);
  char *x = random_terms(r, n == 0 ? 0 : (n - 1) * stride + count), *y = guarded(count * itemsize);
  r->columns(count, n, x, stride, y);
  check_results(r, count, n, x, 1, stride, y);

  /* Threads divide the columns between them. */
  char *in_parts = guarded(count * itemsize);
  const size_t split = random_below(count + 1);
  r->columns(split, n, x, stride, in_parts);
  r->columns(count - split, n, x + split * itemsize, stride, in_parts + split * itemsize);
  if (!is_float(r->type)) EXPECT(memcmp(y, in_parts, count * itemsize) == 0);
  for (size_t i = 0; i < count && is_float(r->type); i++) {
    expect_close(i, float_at(r->type, in_parts, i), float_at(r->type, y, i), 0);
  }
}

static void check_table(const struct ortlet_reduction *table, size_t lanes) {
  const size_t heights[] = {0, 1, 2, 7, 128, 129};
  for (const struct ortlet_reduction *r = table; r->name != NULL; r++) {
    for (size_t n = 0; n <= 9 * lanes; n++) check_rows(r, 3, n);
    for (size_t n = 512 * lanes - 1; n <= 517 * lanes; n += lanes) check_rows(r, 1, n);
    for (size_t count = 1; count <= 5 * lanes + 1; count++) {
      for (size_t i = 0; i < COUNT(heights); i++) check_columns(r, count, heights[i]);
    }
  }
}

TEST_EACH_SET(floats) { check_table(kernels->reductions, kernels->lanes); }
TEST_ONCE(other_types) { check_table(ortlet_portable_reductions, 32); }

/* One running total would be wrong in the third digit. */
TEST_EACH_SET(a_long_sum_stays_accurate) {
  const size_t n = 250000;
  begin_case("%zu terms", n);
  const struct ortlet_reduction *sum = kernels->reductions;
  while (!is_named(sum, "sum")) sum++;
  float *x = guarded_floats(n), *y = guarded_floats(2);
  for (size_t i = 0; i < n; i++) x[i] = 0.1f;
  sum->rows(1, n, x, y);
  sum->columns(1, n, x, 1, y + 1);
  for (size_t i = 0; i < 2; i++) expect_close(i, y[i], n * 0.1, n * 0.1 * 5e-5);
}

TEST_EACH_SET(deviations) {
  for (size_t count = 0; count <= 5 * kernels->lanes + 1; count++) {
    const size_t n = PICK(size_t, 0, 1, 7, 129);
    begin_case("%zu columns of %zu", count, n);
    const float *x = random_floats(count * n), *centers = random_floats(count);
    float *y = guarded_floats(count);
    kernels->sum_deviations(count, n, x, centers, y);
    for (size_t i = 0; i < count; i++) {
      double expected = 0;
      for (size_t j = 0; j < n; j++) expected += pow((double)x[j * count + i] - centers[i], 2);
      expect_close(i, y[i], expected, 2e-6 * expected);
    }
  }
}
