/* Elementwise instructions between floats and the integers that stand for them. int8 is handled as uint8 with its sign
 * bit flipped, and a zero point 128 higher. */

ALWAYS_INLINE vf32 load_bytes_left(const uint8_t *x, ptrdiff_t n, uint8_t flip) {
  if (n >= VF32_LANES) return VCONVERT(vi32_widen(x) ^ flip, vf32);
  const vbytes part = n > 0 ? vbytes_load(x, n) : (vbytes){0};
  return VCONVERT(vi32_widen((const uint8_t *)&part) ^ flip, vf32);
}

#ifndef NARROWS_NAN
#define NARROWS_NAN 0
#endif

/* x / scale as far as `vbytes_narrow` can tell, with NaN as the lowest, and at least -512 if it `is_bounded`. A product
 * with the reciprocal, corrected once by its exact remainder, is the rounded quotient itself (Brisebarre, Muller and
 * Raina, 2004) while nothing underflows. An `inverse` of 0 asks for a division. */
ALWAYS_INLINE vf32 quotient_for_bytes(vf32 x, vf32 scale, float inverse, bool is_bounded) {
#ifdef DIVIDES_SLOWLY
  if (inverse != 0) {
    const vf32 reciprocal = vf32_splat(inverse), bound = scale * 512.0f;
    x = vf32_at_most(vf32_select(x > -bound, x, -bound), bound);
    const vf32 estimate = x * reciprocal;
    return vf32_fma(vf32_fma(-estimate, scale, x), reciprocal, estimate);
  }
#endif
  (void)inverse;
  const vf32 quotient = x / scale, lowest = vf32_splat(-512);
  return is_bounded || !NARROWS_NAN ? vf32_select(quotient > lowest, quotient, lowest) : quotient;
}

/* Up to four vectors. The scales and zero points are operands if `each`, and otherwise the parameters. */
ALWAYS_INLINE void quantize_block(const float *x, const float *scales, const uint8_t *zeros, uint8_t *y, ptrdiff_t at,
                                  ptrdiff_t n, float scale, float inverse, int zero, uint8_t flip, bool each) {
  vf32 values[4];
  UNROLL
  for (int v = 0; v < 4; v++) {
    const ptrdiff_t i = at + v * VF32_LANES, left = n - v * VF32_LANES;
    const vf32 divisor = each ? load_floats_left(scales + i, left) : vf32_splat(scale);
    values[v] = quotient_for_bytes(load_floats_left(x + i, left), divisor, inverse, each);
    if (each) values[v] = vf32_round_small(values[v]) + load_bytes_left(zeros + i, left, flip);
  }
  vbytes_store(y + at, vbytes_in_order(vbytes_narrow(values, zero)) ^ vbytes_splat(flip), n);
}

ALWAYS_INLINE void quantize_all(size_t n, const void **operands, uint8_t *y, const float *parameters, uint8_t flip,
                                bool each) {
  const float *x = operands[0], *scales = each ? operands[1] : NULL, scale = parameters[0];
  const float inverse = !each && scale > 0x1p-60f && scale < 0x1p60f ? 1 / scale : 0;
  const uint8_t *zeros = each ? operands[2] : NULL;
  const int zero = each ? 0 : (int)parameters[1] + flip;
  EXPECT(zero >= 0 && zero <= UINT8_MAX && are_apart(x, n * sizeof *x, y, n));
  size_t i = 0;
  for (; i + VBYTES <= n; i += VBYTES) quantize_block(x, scales, zeros, y, i, VBYTES, scale, inverse, zero, flip, each);
  if (i < n) quantize_block(x, scales, zeros, y, i, n - i, scale, 0, zero, flip, each);
}

static __attribute__((noinline)) void quantize_uniformly(size_t n, const void **x, void *y, const float *parameters,
                                                         uint8_t flip) {
  quantize_all(n, x, y, parameters, flip, false);
}

static __attribute__((noinline)) void quantize_each(size_t n, const void **x, void *y, const float *parameters,
                                                    uint8_t flip) {
  quantize_all(n, x, y, parameters, flip, true);
}

/* Under the bits of 2^23, a byte is the float that much larger. `zero` is that of the flipped byte. */
ALWAYS_INLINE vf32 load_dequantized(const uint8_t *x, float scale, float zero, uint8_t flip) {
  return (vf32_from_bits(vi32_widen(x) ^ (0x4B000000 | flip)) - (0x1p23f + zero)) * scale;
}

static __attribute__((noinline)) void dequantize_bytes(size_t n, const void **operands, void *result,
                                                       const float *parameters, uint8_t flip) {
  const uint8_t *x = operands[0];
  const float scale = parameters[0], zero = (int)parameters[1] + flip;
  float *y = result;
  EXPECT(are_apart(x, n, y, n * sizeof *y));
  size_t i = 0;
  _Pragma("GCC unroll 2") for (; i + VF32_LANES <= n; i += VF32_LANES) {
    vf32_store(y + i, load_dequantized(x + i, scale, zero, flip));
  }
  if (i < n) vf32_store_tail(y + i, (load_bytes_left(x + i, n - i, flip) - zero) * scale, vtail_of(n - i));
}

#define DEFINE_FOR_BOTH_SIGNS(name)                                                                                   \
  static void name##_u8(size_t n, const void **x, void *y, const float *parameters) { name(n, x, y, parameters, 0); } \
  static void name##_i8(size_t n, const void **x, void *y, const float *parameters) {                                 \
    name(n, x, y, parameters, ORTLET_SIGN_BIT);                                                                       \
  }
DEFINE_FOR_BOTH_SIGNS(quantize_uniformly)
DEFINE_FOR_BOTH_SIGNS(quantize_each)
DEFINE_FOR_BOTH_SIGNS(dequantize_bytes)

ALWAYS_INLINE void add_vectors(const uint8_t *a, const uint8_t *b, const struct ortlet_byte_scale of[2], vf32 sums[4]) {
  UNROLL
  for (int v = 0; v < 4; v++) {
    sums[v] = load_dequantized(a + v * VF32_LANES, of[0].scale, of[0].zero + of[0].flip, of[0].flip) +
              load_dequantized(b + v * VF32_LANES, of[1].scale, of[1].zero + of[1].flip, of[1].flip);
  }
}

/* The sums of a block are made while those of the block before are divided. */
__attribute__((noinline)) static void add_blocks(size_t blocks, const uint8_t *a, const uint8_t *b, uint8_t *y,
                                                 const struct ortlet_byte_scale *scales) {
  const struct ortlet_byte_scale of[3] = {scales[0], scales[1], scales[2]};
  vf32 sums[4], quotients[4];
  add_vectors(a, b, of, sums);
  for (size_t i = 0, last = (blocks - 1) * VBYTES; i <= last; i += VBYTES) {
    const size_t next = i < last ? i + VBYTES : last;
    UNROLL
    for (int v = 0; v < 4; v++) quotients[v] = quotient_for_bytes(sums[v], vf32_splat(of[2].scale), 0, false);
    add_vectors(a + next, b + next, of, sums);
    const vbytes narrow = vbytes_in_order(vbytes_narrow(quotients, of[2].zero + of[2].flip));
    vbytes_store(y + i, narrow ^ vbytes_splat(of[2].flip), VBYTES);
  }
}

/* Dequantizes, adds and quantizes. */
static void add_bytes(size_t n, const void **operands, void *result, const float *parameters) {
  const struct ortlet_byte_scale *scales;
  __builtin_memcpy(&scales, parameters, sizeof scales);
  const uint8_t *a = operands[0], *b = operands[1];
  const size_t rest = n % VBYTES, whole = n - rest;
  EXPECT(are_same_or_apart(a, n, result, n) && are_same_or_apart(b, n, result, n));
  if (whole != 0) add_blocks(whole / VBYTES, a, b, result, scales);
  if (rest == 0) return;
  vbytes last[] = {vbytes_load(a + whole, rest), vbytes_load(b + whole, rest)};
  add_blocks(1, (const uint8_t *)last, (const uint8_t *)(last + 1), (uint8_t *)last, scales);
  vbytes_store((uint8_t *)result + whole, last[0], rest);
}

static void flip_sign_bits(size_t n, const void **operands, void *result, const float *parameters) {
  const uint8_t *x = operands[0];
  const vbytes flip = vbytes_splat(ORTLET_SIGN_BIT);
  uint8_t *y = result;
  (void)parameters;
  EXPECT(are_same_or_apart(x, n, y, n));
  for (; n >= VBYTES; n -= VBYTES, x += VBYTES, y += VBYTES) vbytes_store(y, vbytes_load(x, VBYTES) ^ flip, VBYTES);
  if (n != 0) vbytes_store(y, vbytes_load(x, n) ^ flip, n);
}

static void look_up_bytes(size_t n, const void **operands, void *result, const float *parameters) {
  const uint8_t *x = operands[0], *table;
  uint8_t *y = result;
  __builtin_memcpy(&table, parameters, sizeof table);
  EXPECT(are_same_or_apart(x, n, y, n));
#ifdef HAS_TABLE_LOOKUP
  if (n >= VBYTES) {
    const vtable entries = vtable_of(table);
    for (; n >= VBYTES; n -= VBYTES, x += VBYTES, y += VBYTES) {
      vbytes_store(y, vbytes_look_up(&entries, vbytes_load(x, VBYTES)), VBYTES);
    }
  }
#endif
  _Pragma("GCC unroll 4") for (size_t i = 0; i < n; i++) y[i] = table[x[i]];
}

/* Functions of 32-bit lanes, which `map_vectors` moves as floats whatever they hold. */
#define DEFINE_ON_LANES(name, last_operand, expression)                          \
  ALWAYS_INLINE vf32 name##_lanes(vf32 a, vf32 b, vf32 p, vf32 q) {              \
    (void)b, (void)p, (void)q;                                                   \
    return expression;                                                           \
  }                                                                              \
  static void name(size_t n, const void **x, void *y, const float *parameters) { \
    map_vectors(n, x[0], x[last_operand], y, parameters, name##_lanes);          \
  }
DEFINE_ON_LANES(floats_to_sums, 0, vf32_from_bits(VCONVERT(a, vi32)))
DEFINE_ON_LANES(add_sums, 1, vf32_from_bits(vf32_bits(a) + vf32_bits(b)))
DEFINE_ON_LANES(subtract_sums, 1, vf32_from_bits(vf32_bits(a) - vf32_bits(b)))
DEFINE_ON_LANES(multiply_sums, 1, vf32_from_bits(vf32_bits(a) * vf32_bits(b)))

/* clang-format off */
static const struct ortlet_elementwise quantized_elementwise[] = {
    /* saturate(round(x / p) + q), and the same with the scale and zero point as operands. NaN gives the lowest. */
    ROW_1(quantize_uint8, quantize_uniformly_u8, u8, f32)
    ROW_1(quantize_int8, quantize_uniformly_i8, i8, f32)
    ROW_3(quantize, quantize_each_u8, u8, f32, f32, u8)
    ROW_3(quantize, quantize_each_i8, i8, f32, f32, i8)
    /* (x - q) * p, for a whole q */
    ROW_1(dequantize, dequantize_bytes_u8, f32, u8)
    ROW_1(dequantize, dequantize_bytes_i8, f32, i8)
    /* The same of the first operand. The second only keeps the instruction from running before it is ready, so that
     * what waits in memory, such as a residual, is bytes rather than floats. */
    ROW_2(dequantize_along_with, dequantize_bytes_u8, f32, u8)
    ROW_2(dequantize_along_with, dequantize_bytes_i8, f32, i8)
    ROW_1(flip_sign_bit, flip_sign_bits, i8, u8)
    ROW_1(flip_sign_bit, flip_sign_bits, u8, i8)
    /* table[x], of either sign. The parameters hold the table's address, so only the program itself makes this one. */
    ROW_1(look_up, look_up_bytes, u8, u8)
    /* Likewise, with the address of the scales of both operands and the result. */
    ROW_2(add_bytes, add_bytes, u8, u8)
    /* For the corrections that may follow an integer product. Without one, the portable loops will do. */
    WITH_KERNELS_integer_gemm(
        ROW_2(add, add_sums, i32, i32)
        ROW_2(sub, subtract_sums, i32, i32)
        ROW_2(mul, multiply_sums, i32, i32))
    /* Only for whole numbers that fit, which spares it the checks of a cast. */
    ROW_1(whole_to_int32, floats_to_sums, i32, f32)
    {0},
};
/* clang-format on */
