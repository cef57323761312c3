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
  return isnan(x) ? low : clamped((double)rintf(x / scale) + zero, low, low + 255);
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

static double weight(const struct ortlet_low_bit_weights *w, size_t k, size_t column) {
  const size_t bit = k * w->bits, block = k / w->block_size * w->width + column;
  const double level = w->words[bit / 32 * w->width + column] >> bit % 32 & ((1 << w->bits) - 1);
  return (level - (w->zeros ? w->zeros[block] : 1 << (w->bits - 1))) * w->scales[block];
}

static void check_rounded_rows(const struct ortlet_kernels *kernels, const struct ortlet_low_bit_weights *w,
                               size_t depth) {
  struct ortlet_rounded_rows a = {.rows = 1 + random_below(9), .blocks = depth / w->block_size};
  const size_t quads = 8 / w->bits;
  int8_t *values = random_bytes(a.rows * depth);
  float *sums = guarded_floats(a.rows * a.blocks), *y = guarded_floats(a.rows * w->width);
  memset(sums, 0, a.rows * a.blocks * sizeof *sums);
  for (size_t i = 0; i < a.rows * depth; i++) sums[i / w->block_size] += values[i] += values[i] == -128;
  a.values = values, a.sums = sums, a.scales = random_floats(a.rows * a.blocks);

  kernels->integer->multiply_low_bit(w, &a, y);

  for (size_t i = 0; i < a.rows * w->width; i++) {
    double sum = 0;
    for (size_t k = 0; k < depth; k++) {
      const size_t at = i / w->width * depth + k, place = k % (4 * quads);
      sum += values[at - place + place % quads * 4 + place / quads] * weight(w, k, i % w->width) *
             a.scales[at / w->block_size];
    }
    expect_close(i, y[i], sum, 1e-3 * (1 << w->bits));
  }
}

static void check_low_bit_weights(const struct ortlet_kernels *kernels, size_t bits, size_t width, size_t depth) {
  struct ortlet_low_bit_weights w = {.width = width, .bits = bits, .block_size = PICK(size_t, 16, 32, 128)};
  begin_case("%zu bits, %zu x %zu in blocks of %zu", bits, depth, width, w.block_size);
  const size_t blocks = (depth + w.block_size - 1) / w.block_size, first = 16 * random_below(depth / 16);
  w.words = random_bytes(depth * width * bits / 8);
  w.scales = random_floats(blocks * width);
  w.zeros = random_below(2) ? random_floats(blocks * width) : NULL;
  const float *a = random_floats(depth);
  float *expanded = guarded_floats((depth - first) * width), *y = guarded_floats(width);

  kernels->quantized->expand(&w, first, depth - first, expanded);
  kernels->quantized->multiply_row(&w, depth, a, y);

  for (size_t column = 0; column < width; column++) {
    double sum = 0;
    for (size_t k = 0; k < depth; k++) {
      sum += a[k] * weight(&w, k, column);
      if (k >= first)
        expect_close(k, expanded[(k - first) * width + column], weight(&w, k, column), 2e-7 * (1 << bits));
    }
    expect_close(column, y[column], sum, 1e-5 * (1 << bits));
  }
  if (bits >= 4 && depth % w.block_size == 0) check_rounded_rows(kernels, &w, depth);
}

TEST_EACH_SET(low_bit_weights) {
  for (size_t bits = 2; bits <= 8; bits *= 2) {
    for (size_t vectors = 1; vectors <= kernels->gemm.panel_vectors; vectors++) {
      for (size_t depth = 16; depth <= 160; depth += 16)
        check_low_bit_weights(kernels, bits, vectors * kernels->lanes, depth);
    }
  }
}
