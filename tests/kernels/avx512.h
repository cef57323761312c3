/* Included first, this makes a processor with AVX2 pass for one with AVX-512 and VNNI. Each intrinsic that the kernels
 * use is done in two halves or lane by lane, and gcc splits the operators of wide vectors by itself. */
#include <immintrin.h>
#include <stdio.h> /* before its assembly is taken away */

#include "isa/target.h"
#include "platform/features.h"

#define ortlet_has(features) ortlet_has((features) & ~(ORTLET_HAS_AVX512 | ORTLET_HAS_AVX512_VNNI))
#undef BEGIN_TARGET
#define BEGIN_TARGET(features) PRAGMA(GCC push_options) PRAGMA(GCC target("avx2,fma,f16c"))

/* The kernels' assembly only steers the compiler, towards registers that are not there. */
#define __asm__(...) (void)0
#define volatile(...) ("")

typedef union {
  __m512 ps;
  __m512d pd;
  __m512i si;
  __m256 ps256[2];
  __m256i si256[2];
  __m128i si128[4];
  float f32[16];
  double f64[8];
  int i32[16];
  signed char i8[64];
  unsigned char u8[64];
} zmm;

/* A vector of the type `form`, whose part i_ is `value`. That reads the operands as x_[0] and so on. */
#define EACH(form, parts, value, ...)                                                        \
  ({                                                                                         \
    const zmm x_[] = {__VA_ARGS__};                                                          \
    zmm y_ = {0};                                                                            \
    for (size_t i_ = 0; i_ < sizeof y_.parts / sizeof *y_.parts; i_++) y_.parts[i_] = value; \
    y_.form;                                                                                 \
  })
#define PS(n) x_[n].ps256[i_]
#define SI(n) x_[n].si256[i_]
#define FLOATS(name, a, b) EACH(ps, ps256, _mm256_##name(PS(0), PS(1)), {.ps = a}, {.ps = b})
#define INTEGERS(name, a, b) EACH(si, si256, _mm256_##name(SI(0), SI(1)), {.si = a}, {.si = b})
#define SHIFT(name, a, count) EACH(si, si256, _mm256_##name(SI(0), count), {.si = a})
#define WIDEN(name, a) EACH(si, si256, _mm256_##name(x_[0].si128[i_]), {.si256 = {a}})
#define LOAD(form, parts, type, mask, x) EACH(form, parts, (mask) >> i_ & 1 ? ((const type *)(x))[i_] : 0, {})
#define STORE(form, parts, type, y, mask, v) \
  (void)EACH(form, parts, (mask) >> i_ & 1 ? ((type *)(y))[i_] = x_[0].parts[i_] : 0, {.form = v})
#define QUAD(j) x_[1].u8[4 * i_ + j] * x_[2].i8[4 * i_ + j]

#define _mm512_abs_epi8(a) EACH(si, si256, _mm256_abs_epi8(SI(0)), {.si = a})
#define _mm512_add_epi16(a, b) INTEGERS(add_epi16, a, b)
#define _mm512_broadcast_i32x4(a) EACH(si, si128, x_[0].si128[0], {.si128 = {a}})
#define _mm512_castps512_ps256(a) _mm512_extractf32x8_ps(a, 0)
#define _mm512_cvtepi8_epi16(a) WIDEN(cvtepi8_epi16, a)
#define _mm512_cvtepu16_epi32(a) WIDEN(cvtepu16_epi32, a)
#define _mm512_cvtepu8_epi16(a) WIDEN(cvtepu8_epi16, a)
#define _mm512_cvtepu8_epi32(a) EACH(si, i32, x_[0].u8[i_], {.si128 = {a}})
#define _mm512_cvtph_ps(a) EACH(ps, ps256, _mm256_cvtph_ps(x_[0].si128[i_]), {.si256 = {a}})
#define _mm512_cvtps_epi32(a) EACH(si, si256, _mm256_cvtps_epi32(PS(0)), {.ps = a})
#define _mm512_cvtps_ph(a, mode) EACH(si256[0], si128, _mm256_cvtps_ph(x_[0].ps256[i_ % 2], mode), {.ps = a})
#define _mm512_dpbusd_epi32(sums, u, s) \
  EACH(si, i32, x_[0].i32[i_] + QUAD(0) + QUAD(1) + QUAD(2) + QUAD(3), {.si = sums}, {.si = u}, {.si = s})
#define _mm512_extractf32x8_ps(a, half) (zmm){.ps = a}.ps256[half]
#define _mm512_fmadd_ps(a, b, c) EACH(ps, ps256, _mm256_fmadd_ps(PS(0), PS(1), PS(2)), {.ps = a}, {.ps = b}, {.ps = c})
#define _mm512_madd_epi16(a, b) INTEGERS(madd_epi16, a, b)
#define _mm512_maddubs_epi16(a, b) INTEGERS(maddubs_epi16, a, b)
#define _mm512_mask_storeu_epi8(y, mask, v) STORE(si, i8, signed char, y, mask, v)
#define _mm512_mask_storeu_ps(y, mask, v) STORE(ps, f32, float, y, mask, v)
#define _mm512_maskz_loadu_epi8(mask, x) LOAD(si, i8, signed char, mask, x)
#define _mm512_maskz_loadu_ps(mask, x) LOAD(ps, f32, float, mask, x)
#define _mm512_max_epu8(a, b) INTEGERS(max_epu8, a, b)
#define _mm512_max_ps(a, b) FLOATS(max_ps, a, b)
#define _mm512_min_epu8(a, b) INTEGERS(min_epu8, a, b)
#define _mm512_min_ps(a, b) FLOATS(min_ps, a, b)
#define _mm512_packs_epi32(a, b) INTEGERS(packs_epi32, a, b)
#define _mm512_packus_epi16(a, b) INTEGERS(packus_epi16, a, b)
#define _mm512_permutexvar_epi32(from, a) EACH(si, i32, x_[1].i32[x_[0].i32[i_] & 15], {.si = from}, {.si = a})
#define _mm512_permutexvar_ps(from, a) (__m512) _mm512_permutexvar_epi32(from, (__m512i)(a))
#define _mm512_reduce_add_ps(a) sum_by_halves((zmm){.ps = a})
#define _mm512_set1_epi16(a) EACH(si, si256, _mm256_set1_epi16(a), {})
#define _mm512_set1_epi8(a) EACH(si, i8, a, {})
#define _mm512_set1_pd(a) EACH(pd, f64, a, {})
#define _mm512_set1_ps(a) EACH(ps, ps256, _mm256_set1_ps(a), {})
#define _mm512_shuffle_epi8(a, b) INTEGERS(shuffle_epi8, a, b)
#define _mm512_shuffle_ps(a, b, order) EACH(ps, ps256, _mm256_shuffle_ps(PS(0), PS(1), order), {.ps = a}, {.ps = b})
#define _mm512_slli_epi16(a, count) SHIFT(slli_epi16, a, count)
#define _mm512_slli_epi32(a, count) SHIFT(slli_epi32, a, count)
#define _mm512_sqrt_ps(a) EACH(ps, ps256, _mm256_sqrt_ps(PS(0)), {.ps = a})
#define _mm512_srai_epi16(a, count) SHIFT(srai_epi16, a, count)
#define _mm512_srli_epi16(a, count) SHIFT(srli_epi16, a, count)
#define _mm512_sub_epi8(a, b) INTEGERS(sub_epi8, a, b)
#define _mm512_unpackhi_epi16(a, b) INTEGERS(unpackhi_epi16, a, b)
#define _mm512_unpackhi_epi8(a, b) INTEGERS(unpackhi_epi8, a, b)
#define _mm512_unpackhi_ps(a, b) FLOATS(unpackhi_ps, a, b)
#define _mm512_unpacklo_epi16(a, b) INTEGERS(unpacklo_epi16, a, b)
#define _mm512_unpacklo_epi8(a, b) INTEGERS(unpacklo_epi8, a, b)
#define _mm512_unpacklo_ps(a, b) FLOATS(unpacklo_ps, a, b)

static inline float sum_by_halves(zmm x) {
  for (int half = 8; half != 0; half /= 2) {
    for (int i = 0; i < half; i++) x.f32[i] += x.f32[i + half];
  }
  return x.f32[0];
}
