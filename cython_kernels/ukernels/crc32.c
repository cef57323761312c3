#include "ukernels/crc32.h"

#include <string.h>

#include "isa/target.h"
#include "platform/features.h"

#if defined(__x86_64__)
#include <wmmintrin.h>

BEGIN_TARGET("pclmul")
/* Bits are coefficients, highest power first, so POWER_k is x^k modulo the polynomial, reflected and doubled. */
static const uint64_t POLYNOMIAL = 0x1db710641, RECIPROCAL = 0x1f7011641, POWER_64 = 0x163cd6124,
                      POWER_96 = 0x0ccaa009e, POWER_160 = 0x1751997d0, POWER_480 = 0x1c6e41596, POWER_544 = 0x154442bd4;

/* `next` plus something congruent to x shifted up to it. */
static inline __m128i fold(__m128i x, __m128i powers, __m128i next) {
  return _mm_clmulepi64_si128(x, powers, 0x00) ^ _mm_clmulepi64_si128(x, powers, 0x11) ^ next;
}

static inline uint64_t multiply_low_word(uint64_t x, uint64_t factor) {
  return _mm_cvtsi128_si64(_mm_clmulepi64_si128(_mm_cvtsi32_si128(x), _mm_cvtsi64_si128(factor), 0x00));
}

/* Down to 96 bits, then 64, then by Barrett's method to 32. */
static inline uint32_t remainder_of(__m128i x) {
  x = _mm_clmulepi64_si128(x, _mm_cvtsi64_si128(POWER_96), 0x00) ^ _mm_srli_si128(x, 8);
  const uint64_t y = multiply_low_word(_mm_cvtsi128_si64(x), POWER_64) ^ _mm_cvtsi128_si64(_mm_srli_si128(x, 4));
  return (y ^ multiply_low_word(multiply_low_word(y, RECIPROCAL), POLYNOMIAL)) >> 32;
}

static uint32_t crc32_by_folding(uint32_t crc, const void *data, size_t n) {
  const uint8_t *bytes = data;
  crc = ~crc;
  if (n >= 64) {
    const __m128i by_four = _mm_set_epi64x(POWER_480, POWER_544), by_one = _mm_set_epi64x(POWER_96, POWER_160);
    const __m128i_u *x = data;
    __m128i a = x[0] ^ _mm_cvtsi32_si128(crc), b = x[1], c = x[2], d = x[3];
    for (x += 4, n -= 64; n >= 64; x += 4, n -= 64) {
      a = fold(a, by_four, x[0]), b = fold(b, by_four, x[1]), c = fold(c, by_four, x[2]), d = fold(d, by_four, x[3]);
    }
    crc = remainder_of(fold(fold(fold(a, by_one, b), by_one, c), by_one, d));
    bytes = (const uint8_t *)x;
  }
  for (; n != 0; n--) {
    crc ^= *bytes++;
    for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? POLYNOMIAL >> 1 : 0);
  }
  return ~crc;
}
END_TARGET

ortlet_crc32_kernel ortlet_choose_crc32(void) { return ortlet_has(ORTLET_HAS_PCLMULQDQ) ? crc32_by_folding : NULL; }

#elif defined(__aarch64__)
static uint32_t crc32_by_instruction(uint32_t crc, const void *data, size_t n) {
  const uint8_t *bytes = data;
  crc = ~crc;
  /* In assembly, since compilers disagree on how to enable the intrinsics for one function. */
  for (uint64_t word; n >= sizeof word; n -= sizeof word, bytes += sizeof word) {
    memcpy(&word, bytes, sizeof word);
    __asm__(".arch_extension crc\n crc32x %w0, %w0, %x1" : "+r"(crc) : "r"(word));
  }
  for (; n != 0; n--) __asm__(".arch_extension crc\n crc32b %w0, %w0, %w1" : "+r"(crc) : "r"(*bytes++));
  return ~crc;
}

ortlet_crc32_kernel ortlet_choose_crc32(void) { return ortlet_has(ORTLET_HAS_CRC32) ? crc32_by_instruction : NULL; }

#else
ortlet_crc32_kernel ortlet_choose_crc32(void) { return NULL; }
#endif
