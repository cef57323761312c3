/* Casts to and from the types of one byte or less that C lacks.
 *
 * A number beyond the type's range saturates, unless the first parameter is set. Then an integer wraps, and a float
 * becomes infinity or NaN if the type has one.
 */
#ifndef ORTLET_UKERNELS_ELEMENTWISE_BYTES_H
#define ORTLET_UKERNELS_ELEMENTWISE_BYTES_H

#include <math.h>
#include <stddef.h>

#include "ukernels/small_floats.h"

/* In formats with no negative zero, its code is the only NaN. */
struct byte_float {
  u8 sign, mantissa_bits, bias, largest, overflow, nan, has_negative_zero;
};

#define BYTE_FLOATS(X)                                \
  X(float8e4m3fn, 0x80, 3, 7, 0x7E, 0x7F, 0x7F, 1)    \
  X(float8e4m3fnuz, 0x80, 3, 8, 0x7F, 0x80, 0x80, 0)  \
  X(float8e5m2, 0x80, 2, 15, 0x7B, 0x7C, 0x7E, 1)     \
  X(float8e5m2fnuz, 0x80, 2, 16, 0x7F, 0x80, 0x80, 0) \
  X(float6e2m3, 0x20, 3, 1, 0x1F, 0x1F, 0x20, 1)      \
  X(float6e3m2, 0x20, 2, 3, 0x1F, 0x1F, 0x20, 1)      \
  X(float4e2m1, 0x08, 1, 1, 0x07, 0x07, 0x08, 1)

__attribute__((noinline)) static void encode_floats(size_t n, const f32 *x, u8 *y, struct byte_float format,
                                                    int saturate) {
  for (size_t i = 0; i < n; i++) {
    const i32 bits = bits_of_float(x[i]) & INT32_MAX;
    i32 code = encode_magnitude(bits, format.mantissa_bits, format.bias);
    if (code > format.largest) code = saturate ? format.largest : format.overflow;
    if (bits > FLOAT_INFINITY_BITS) code = format.nan;
    y[i] = code | (signbit(x[i]) && (code != 0 || format.has_negative_zero) ? format.sign : 0);
  }
}

__attribute__((noinline)) static void decode_floats(size_t n, const u8 *x, f32 *y, struct byte_float format) {
  for (size_t i = 0; i < n; i++) {
    const i32 code = x[i] & (format.sign - 1);
    f32 size = float_of_bits(decode_magnitude(code, format.mantissa_bits, format.bias));
    if (code > format.largest) size = code == format.overflow && code != format.nan ? INFINITY : NAN;
    if (x[i] == format.sign && !format.has_negative_zero) size = NAN;
    y[i] = x[i] & format.sign ? -size : size;
  }
}

#define DEFINE_BYTE_FLOAT(T, ...)                                                      \
  static void encode_##T(size_t n, const void **x, void *y, const float *parameters) { \
    encode_floats(n, x[0], y, (struct byte_float){__VA_ARGS__}, parameters[0] == 0);   \
  }                                                                                    \
  static void decode_##T(size_t n, const void **x, void *y, const float *parameters) { \
    (void)parameters;                                                                  \
    decode_floats(n, x[0], y, (struct byte_float){__VA_ARGS__});                       \
  }
BYTE_FLOATS(DEFINE_BYTE_FLOAT)
#define BYTE_FLOAT_ROWS(T, ...) ROW_1(to_##T, encode_##T, T, f32) ROW_1(to_float, decode_##T, f32, T)

/* float8e8m0 holds the powers of two from 2^-127 to 2^127. `rounding` is 0 for up, 1 for nearest and 2 for down. */
static inline float8e8m0 encode_power(f32 x, int saturate, int rounding) {
  if (!isfinite(x)) return saturate && isinf(x) ? 254 : 255;
  if (fabsf(x) < 0x1p-127f) return saturate ? 0 : 255;
  int exponent;
  const f32 fraction = frexpf(fabsf(x), &exponent);
  const int code = exponent + 126 + (rounding == 0 ? fraction > 0.5f : rounding == 1 && fraction >= 0.75f);
  return saturate && code > 254 ? 254 : code;
}

static inline f32 decode_power(float8e8m0 x) {
  return x == 255 ? NAN : x == 0 ? 0x1p-127f : float_of_bits((u32)x << 23);
}

/* For an integer type whose range is a power of two. */
static inline u8 encode_integer(i64 x, i64 low, i64 high, int saturate) {
  return (saturate && x < low ? low : saturate && x > high ? high : x) & (high - low);
}

#define NARROW_INTEGER(X, T, low, high)                   \
  X(to_##T, T, i64, encode_integer(a, low, high, p == 0)) \
  X(to_int64, i64, T, ((a - (low)) & (high - (low))) + (low))

#define BYTE_CASTS(X)                                                \
  X(to_float8e8m0, float8e8m0, f32, encode_power(a, p == 0, (int)q)) \
  X(to_float, f32, float8e8m0, decode_power(a))                      \
  NARROW_INTEGER(X, int4, -8, 7)                                     \
  NARROW_INTEGER(X, uint4, 0, 15)                                    \
  NARROW_INTEGER(X, int2, -2, 1)                                     \
  NARROW_INTEGER(X, uint2, 0, 3)

#endif
