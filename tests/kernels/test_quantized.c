/* Conversions between floats and bytes, and products with weights of a few bits. */
#include "tester.h"

static void *apply(const struct ortlet_kernels *kernels, const char *name, int last_type, size_t n, const void *x[3],
                   float p, float q) {
  const struct ortlet_elementwise *row = kernels->quantized_elementwise;
  while (strcmp(row->name, name) != 0 || row->operands[x[2] ? 2 : x[1] ? 1 : 0] != last_type) row++;
  void *y = guarded(n * (row->result == TYPE_f32 || row->result == TYPE_i32 ? 4 : 1));
  row->run(n, x, y, (float[]){p, q});
  return y;
}

static int value_of(int type, uint8_t byte) { return type == TYPE_i8 ? (int8_t)byte : byte; }

static double quantized(int type, float x, float scale, int zero) {
  const int low = type == TYPE_i8 ? -128 : 0;
  return isnan(x / scale) ? low : clamped((double)rintf(x / scale) + zero, low, low + 255);
}

static void check_conversions(const struct ortlet_kernels *kernels, int type, size_t n) {
  begin_case("type %d, n=%zu", type, n);
  const float scale = 0.25f, zero = value_of(type, random_below(256));
  float *x = random_floats(n), *scales = random_floats(n);
  const uint8_t *bytes = random_bytes(n);
  for (size_t i = 0; i < n; i++) {
    x[i] = PICK(float, x[i] * 70, x[i] * 70, rintf(x[i] * 300) / 8, rintf(x[i] * 300) / 8, x[i] * 1e12f, INFINITY, NAN);
    scales[i] = PICK(float, scale, 0.3f + scales[i] / 4);
  }

  const char *name = type == TYPE_i8 ? "quantize_int8" : "quantize_uint8";
  const uint8_t *uniform = apply(kernels, name, TYPE_f32, n, (const void *[3]){x}, scale, zero);
  const uint8_t *each = apply(kernels, "quantize", type, n, (const void *[3]){x, scales, bytes}, 0, 0);
  const uint8_t *flipped = apply(kernels, "flip_sign_bit", type, n, (const void *[3]){bytes}, 0, 0);
  const float *floats = apply(kernels, "dequantize", type, n, (const void *[3]){bytes}, scale, zero);
  for (size_t i = 0; i < n; i++) {
    expect_close(i, value_of(type, uniform[i]), quantized(type, x[i], scale, zero), 0);
    expect_close(i, value_of(type, each[i]), quantized(type, x[i], scales[i], value_of(type, bytes[i])), 0);
    expect_close(i, flipped[i], (bytes[i] + 128) % 256, 0);
    expect_close(i, floats[i], (value_of(type, bytes[i]) - zero) * scale, 0);
  }
}

TEST_EACH_SET(conversions) {
  for (size_t n = 0; n <= 8 * kernels->lanes + 40; n++) {
    check_conversions(kernels, TYPE_u8, n);
    check_conversions(kernels, TYPE_i8, n);
  }
}

TEST_EACH_SET(quotients_beside_ties_are_rounded_as_a_division_rounds_them) {
  enum { COUNT = 256 * 5 };
  for (int trial = 0; trial < 300; trial++) {
    const float fraction = PICK(float, 1 + random_below(1 << 23) * 0x1p-23f, 2 - (1 + random_below(4)) * 0x1p-23f);
    const float scale = ldexpf(fraction, PICK(int, -9, -3, 0, -59, 58, -100, 100)) * PICK(float, 1, 1, 1, -1);
    begin_case("scale %a", scale);
    float *x = guarded_floats(COUNT);
    for (int i = 0; i < COUNT; i++) x[i] = (i / 5 - 127.5f) * scale * (1 + (i % 5 - 2) * 0x1p-23f);
    const uint8_t *y = apply(kernels, "quantize_int8", TYPE_f32, COUNT, (const void *[3]){x}, scale, 0);
    for (int i = 0; i < COUNT; i++) expect_close(i, (int8_t)y[i], quantized(TYPE_i8, x[i], scale, 0), 0);
  }
}

TEST_EACH_SET(sums_of_bytes_are_rounded_as_their_floats_are) {
  for (size_t n = 0; n <= 12 * kernels->lanes + 40; n++) {
    begin_case("n=%zu", n);
    struct ortlet_byte_scale scales[3], *const address = scales;
    int types[3];
    for (int i = 0; i < 3; i++) {
      types[i] = PICK(int, TYPE_u8, TYPE_i8);
      const float scale = PICK(float, 0.25f, 0.5f, 0.3f + random_float() / 4, 0.3f + random_float() / 4, 0, 3e38f);
      scales[i] =
          (struct ortlet_byte_scale){scale, value_of(types[i], random_below(256)), types[i] == TYPE_i8 ? 128 : 0};
    }
    float parameters[2] = {0};
    memcpy(parameters, &address, sizeof address);
    const uint8_t *a = random_bytes(n), *b = random_bytes(n);
    uint8_t *y = guarded_copy(a, n);
    const struct ortlet_elementwise *row = kernels->quantized_elementwise;
    while (strcmp(row->name, "add_bytes") != 0) row++;
    row->run(n, (const void *[3]){n % 2 ? a : y, b}, y, parameters);
    for (size_t i = 0; i < n; i++) {
      const float sum = (value_of(types[0], a[i]) - scales[0].zero) * scales[0].scale +
                        (value_of(types[1], b[i]) - scales[1].zero) * scales[1].scale;
      expect_close(i, value_of(types[2], y[i]), quantized(types[2], sum, scales[2].scale, scales[2].zero), 0);
    }
  }
}

TEST_EACH_SET(every_byte_is_found_in_a_table) {
  for (size_t n = 256; n <= 256 + 4 * kernels->lanes; n++) {
    begin_case("n=%zu", n);
    const uint8_t *table = random_bytes(256);
    uint8_t *x = guarded(n), *y = guarded(n);
    for (size_t i = 0; i < n; i++) x[i] = 77 * i + n;
    float parameters[2];
    memcpy(parameters, &table, sizeof table);
    const struct ortlet_elementwise *row = kernels->quantized_elementwise;
    while (strcmp(row->name, "look_up") != 0) row++;
    row->run(n, (const void *[3]){x}, y, parameters);
    for (size_t i = 0; i < n; i++) expect_close(i, y[i], table[x[i]], 0);
  }
}

TEST_EACH_SET(arithmetic_on_sums_wraps) {
  for (size_t n = 0; n <= 3 * kernels->lanes; n++) {
    begin_case("n=%zu", n);
    const uint32_t *a = random_bytes(4 * n), *b = random_bytes(4 * n);
    const void *x[3] = {a, b};
    const uint32_t *sum = apply(kernels, "add", TYPE_i32, n, x, 0, 0);
    const uint32_t *difference = apply(kernels, "sub", TYPE_i32, n, x, 0, 0);
    const uint32_t *product = apply(kernels, "mul", TYPE_i32, n, x, 0, 0);
    for (size_t i = 0; i < n; i++) {
      EXPECT(sum[i] == a[i] + b[i] && difference[i] == a[i] - b[i] && product[i] == a[i] * b[i]);
    }
  }
}

TEST_EACH_SET(whole_floats_become_sums) {
  for (size_t n = 0; n <= 3 * kernels->lanes; n++) {
    begin_case("n=%zu", n);
    float *x = random_floats(n);
    for (size_t i = 0; i < n; i++) x[i] = rintf(x[i] * 0x1p24f);
    const int32_t *y = apply(kernels, "whole_to_int32", TYPE_f32, n, (const void *[3]){x}, 0, 0);
    for (size_t i = 0; i < n; i++) expect_close(i, y[i], x[i], 0);
  }
}

TEST_EACH_SET(a_range_passes_over_nan) {
  for (size_t n = 0; n <= 9 * kernels->lanes; n++) {
    begin_case("n=%zu", n);
    float *x = random_floats(n), range[2] = {0, 0}, low = 0, high = 0;
    for (size_t i = 0; i < n; i++) {
      if (random_below(8) == 0) x[i] = NAN;
      low = fminf(low, x[i]), high = fmaxf(high, x[i]);
    }
    kernels->quantized->widen_range(n, x, range);
    EXPECT(range[0] == low && range[1] == high);
  }
}
