/* The circular functions, to about 3 units in the last place. Each polynomial is a minimax fit. */
#ifndef ORTLET_SIMD_TRIGONOMETRY_H
#define ORTLET_SIMD_TRIGONOMETRY_H

#include <math.h>

/* sin(x + quarters pi / 2), for |x| <= 8192. */
static inline vf32 vf32_turned_sin(vf32 x, int quarters) {
  /* (sin(r) / r - 1) / r^2 and cos(r), in r^2, for |r| <= 0.8, to a relative 5.2e-9. */
  static const float sine[] = {-0.000195052402f, 0.00833209045f, -0.166666538f};
  static const float cosine[] = {2.43677023e-05f, -0.00138865097f, 0.0416666158f, -0.5f, 1.0f};
  /* pi / 2 in parts. All but the last have at most 11 bits, so that their products with n are exact. */
  static const float parts[] = {0x1.92p0f, 0x1.FB4p-12f, 0x1.444p-24f, 0x1.68C234p-39f};
  const vf32 shifted = vf32_fma(x, vf32_splat(0x1.45F306p-1f /* 2 / pi */), vf32_splat(0x1.8p23f));
  const vf32 n = shifted - 0x1.8p23f;
  vf32 r = x;
  UNROLL
  for (int i = 0; i < 4; i++) r = vf32_fma(n, vf32_splat(-parts[i]), r);
  const vi32 quadrant = vf32_bits(shifted) + quarters;
  const vf32 square = r * r, even = r * vf32_fma(square, VF32_POLYNOMIAL(square, sine), vf32_splat(1.0f));
  const vf32 y = vf32_select((quadrant & 1) != 0, VF32_POLYNOMIAL(square, cosine), even);
  return vf32_select((quadrant & 2) != 0, -y, y);
}

/* y, with the C library's answer in the lanes where x is too large for vf32_turned_sin. */
static inline vf32 vf32_mend_large_angles(vf32 x, vf32 y, float (*function)(float)) {
  if (__builtin_expect(vf32_sum(vf32_select(vf32_abs(x) > 8192.0f, vf32_splat(1.0f), vf32_zero())) == 0, 1)) return y;
  vunion angles = {.floats = x}, results = {.floats = y};
  for (int i = 0; i < VF32_LANES; i++) {
    if (__builtin_fabsf(angles.lanes[i]) > 8192.0f) results.lanes[i] = function(angles.lanes[i]);
  }
  return results.floats;
}

static inline vf32 vf32_sin(vf32 x) { return vf32_mend_large_angles(x, vf32_turned_sin(x, 0), sinf); }
static inline vf32 vf32_cos(vf32 x) { return vf32_mend_large_angles(x, vf32_turned_sin(x, 1), cosf); }
static inline vf32 vf32_tan(vf32 x) {
  return vf32_mend_large_angles(x, vf32_turned_sin(x, 0) / vf32_turned_sin(x, 1), tanf);
}

static inline vf32 vf32_atan(vf32 x) {
  /* (atan(t) / t - 1) / t^2 in t^2, for t <= 1, to a relative 1.9e-8. */
  static const float fit[] = {0.00292069092f, -0.0163679235f, 0.0432118513f, -0.0755221397f,
                              0.106660046f,   -0.142110556f,  0.199937731f,  -0.333331525f};
  const vf32 a = vf32_abs(x), t = vf32_select(a > 1.0f, 1.0f / a, a), square = t * t;
  const vf32 angle = vf32_fma(t * square, VF32_POLYNOMIAL(square, fit), t);
  return vf32_copysign(vf32_select(a > 1.0f, 0x1.921FB6p0f /* pi / 2 */ - angle, angle), x);
}

static inline vf32 vf32_asin(vf32 x) { return vf32_atan(x / vf32_sqrt((1.0f - x) * (1.0f + x))); }

static inline vf32 vf32_acos(vf32 x) {
  /* acos(a) / sqrt(1 - a), for 0 <= a <= 1, to a relative 3.8e-8. */
  static const float fit[] = {0.000709177926f, -0.00407380518f, 0.0111908549f, -0.0208663829f, 0.0326368995f,
                              -0.0506105274f,  0.0890322924f,   -0.214601263f, 1.57079637f};
  const vf32 a = vf32_abs(x), angle = vf32_sqrt(1.0f - a) * VF32_POLYNOMIAL(a, fit);
  return vf32_select(x < 0.0f, 0x1.921FB6p1f /* pi */ - angle, angle);
}

#endif
