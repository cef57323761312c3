/* AVX-512 F, BW, DQ and VL. See simd/vector.h for what each name promises. */
#include <immintrin.h>
#include <stddef.h>
#include <stdint.h>

#define VF32_LANES 16
#define VECTOR_REGISTERS 32
#define DIVIDES_SLOWLY

typedef float vf32 __attribute__((vector_size(64)));
typedef __mmask16 vtail;

static inline vtail vtail_of(size_t n) { return (vtail)((1u << n) - 1); }
static inline vf32 vf32_load_tail(const float *x, vtail tail) { return _mm512_maskz_loadu_ps(tail, x); }
static inline void vf32_store_tail(float *y, vf32 v, vtail tail) { _mm512_mask_storeu_ps(y, tail, v); }

#define VF32_PERMUTE(x, from) _mm512_permutexvar_ps((__m512i)(from), x)
static inline vf32 vf32_splat(float x) { return _mm512_set1_ps(x); }
static inline vf32 vf32_fma(vf32 a, vf32 b, vf32 c) { return _mm512_fmadd_ps(a, b, c); }
static inline vf32 vf32_at_least(vf32 x, vf32 low) { return _mm512_max_ps(low, x); }
static inline vf32 vf32_at_most(vf32 x, vf32 high) { return _mm512_min_ps(high, x); }
static inline vf32 vf32_sqrt(vf32 x) { return _mm512_sqrt_ps(x); }
static inline float vf32_sum(vf32 x) { return _mm512_reduce_add_ps(x); }
static inline void vf32_store_four_sums(float *y, const vf32 x[4]) {
  const __m512 ab = _mm512_unpacklo_ps(x[0], x[1]) + _mm512_unpackhi_ps(x[0], x[1]);
  const __m512 cd = _mm512_unpacklo_ps(x[2], x[3]) + _mm512_unpackhi_ps(x[2], x[3]);
  const __m512 quarters = _mm512_shuffle_ps(ab, cd, 0x44) + _mm512_shuffle_ps(ab, cd, 0xEE);
  const __m256 halves = _mm512_castps512_ps256(quarters) + _mm512_extractf32x8_ps(quarters, 1);
  _mm_storeu_ps(y, _mm256_castps256_ps128(halves) + _mm256_extractf128_ps(halves, 1));
}

#define HAS_PAIRS 1
static inline vf32 vf32_splat_pair(const float *x) {
  double pair;
  __builtin_memcpy(&pair, x, sizeof pair);
  return (vf32)_mm512_set1_pd(pair);
}
static inline void vf32_interleave(vf32 a, vf32 b, vf32 y[2]) {
  y[0] = _mm512_unpacklo_ps(a, b), y[1] = _mm512_unpackhi_ps(a, b);
}
static inline vf32 vf32_add_pairs(const vf32 x[2]) {
  return _mm512_shuffle_ps(x[0], x[1], 0x88) + _mm512_shuffle_ps(x[0], x[1], 0xDD);
}

#define HAS_HALVES 1
static inline vf32 vf32_load_halves(const uint16_t *x) {
  return _mm512_cvtph_ps(_mm256_loadu_si256((const __m256i *)x));
}
static inline void vf32_store_halves(uint16_t *y, vf32 v) { _mm256_storeu_si256((__m256i *)y, _mm512_cvtps_ph(v, 0)); }

#include "simd/vector.h"
