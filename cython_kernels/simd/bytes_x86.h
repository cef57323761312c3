/* SSE2, AVX2 and AVX-512, whose instructions differ only in width. See simd/bytes.h for what each name promises. */

#if VF32_LANES == 4
typedef __m128i xbits;
#define X86(name) _mm_##name
static inline vi32 vi32_widen(const uint8_t *x) {
  const xbits zero = _mm_setzero_si128();
  return (vi32)_mm_unpacklo_epi16(_mm_unpacklo_epi8(_mm_loadu_si32(x), zero), zero);
}
static inline vi16 vi16_widen_unsigned(const uint8_t *x) {
  return (vi16)_mm_unpacklo_epi8(_mm_loadu_si64(x), _mm_setzero_si128());
}
static inline vi16 vi16_widen(const int8_t *x) {
  return (vi16)_mm_unpacklo_epi8(_mm_loadu_si64(x), _mm_loadu_si64(x)) >> 8;
}
static inline vbytes vbytes_in_order(vbytes v) { return v; }
#elif VF32_LANES == 8
typedef __m256i xbits;
#define X86(name) _mm256_##name
static inline vi32 vi32_widen(const uint8_t *x) { return (vi32)_mm256_cvtepu8_epi32(_mm_loadu_si64(x)); }
static inline vi16 vi16_widen_unsigned(const uint8_t *x) {
  return (vi16)_mm256_cvtepu8_epi16(_mm_loadu_si128((const void *)x));
}
static inline vi16 vi16_widen(const int8_t *x) { return (vi16)_mm256_cvtepi8_epi16(_mm_loadu_si128((const void *)x)); }
static inline vbytes vbytes_in_order(vbytes v) {
  return (vbytes)_mm256_permutevar8x32_epi32((xbits)v, (xbits)(vi32){0, 4, 1, 5, 2, 6, 3, 7});
}
#else
typedef __m512i xbits;
#define X86(name) _mm512_##name
static inline vi32 vi32_widen(const uint8_t *x) { return (vi32)_mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)x)); }
static inline vi16 vi16_widen_unsigned(const uint8_t *x) {
  return (vi16)_mm512_cvtepu8_epi16(_mm256_loadu_si256((const void *)x));
}
static inline vi16 vi16_widen(const int8_t *x) {
  return (vi16)_mm512_cvtepi8_epi16(_mm256_loadu_si256((const void *)x));
}
static inline vbytes vbytes_in_order(vbytes v) {
  const vi32 sources = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
  return (vbytes)_mm512_permutexvar_epi32((xbits)sources, (xbits)v);
}
#endif

static inline vbytes vbytes_max(vbytes a, vbytes b) { return (vbytes)X86(max_epu8)((xbits)a, (xbits)b); }

ALWAYS_INLINE void vbytes_interleave(const vbytes rows[4], vbytes quads[4]) {
  const xbits a = (xbits)rows[0], b = (xbits)rows[1], c = (xbits)rows[2], d = (xbits)rows[3];
  quads[0] = (vbytes)X86(unpacklo_epi16)(X86(unpacklo_epi8)(a, b), X86(unpacklo_epi8)(c, d));
  quads[1] = (vbytes)X86(unpackhi_epi16)(X86(unpacklo_epi8)(a, b), X86(unpacklo_epi8)(c, d));
  quads[2] = (vbytes)X86(unpacklo_epi16)(X86(unpackhi_epi8)(a, b), X86(unpackhi_epi8)(c, d));
  quads[3] = (vbytes)X86(unpackhi_epi16)(X86(unpackhi_epi8)(a, b), X86(unpackhi_epi8)(c, d));
}

/* Vector v of `vbytes_interleave`, but of two rows, whose unsigned bytes are widened. */
ALWAYS_INLINE vi16 vbytes_pair(vbytes a, vbytes b, int v) {
  const xbits pairs = v < 2 ? X86(unpacklo_epi8)((xbits)a, (xbits)b) : X86(unpackhi_epi8)((xbits)a, (xbits)b);
  return (vi16)(v % 2 == 0 ? X86(unpacklo_epi8)(pairs, (xbits){0}) : X86(unpackhi_epi8)(pairs, (xbits){0}));
}

/* NaN and whatever is out of range convert to the lowest integer, so only the top needs a bound. */
#define NARROWS_NAN 1
ALWAYS_INLINE xbits round_to_words(vf32 a, vf32 b, int zero) {
  const vf32 top = vf32_splat(255);
  const xbits words = X86(packs_epi32)(X86(cvtps_epi32)(vf32_at_most(a, top)), X86(cvtps_epi32)(vf32_at_most(b, top)));
  return X86(add_epi16)(words, X86(set1_epi16)((short)zero));
}

ALWAYS_INLINE vbytes vbytes_narrow(const vf32 x[4], int zero) {
  return (vbytes)X86(packus_epi16)(round_to_words(x[0], x[1], zero), round_to_words(x[2], x[3], zero));
}

#if VF32_LANES > 4
#define HAS_TABLE_LOOKUP

/* pshufb reads 16 entries by an index's low bits, and gives zero if the index is negative. So as 16 is taken off again
 * and again, the parts up to the index's own answer, and each holds only its difference from the one before. */
typedef struct {
  xbits parts[2][8];
} vtable;

ALWAYS_INLINE vtable vtable_of(const uint8_t *entries) {
  const __m128i *parts = (const __m128i *)entries;
  vtable table;
  for (int i = 0; i < 16; i++) {
    const __m128i part = _mm_loadu_si128(parts + i) ^ (i % 8 ? _mm_loadu_si128(parts + i - 1) : _mm_setzero_si128());
#if VF32_LANES == 8
    table.parts[i / 8][i % 8] = _mm256_broadcastsi128_si256(part);
#else
    table.parts[i / 8][i % 8] = _mm512_broadcast_i32x4(part);
#endif
  }
  return table;
}

ALWAYS_INLINE vbytes vbytes_look_up(const vtable *table, vbytes x) {
  xbits index = (xbits)x & X86(set1_epi8)(0x7F), low = {0}, high = {0};
  UNROLL
  for (int i = 0; i < 8; i++, index = X86(sub_epi8)(index, X86(set1_epi8)(16))) {
    low ^= X86(shuffle_epi8)(table->parts[0][i], index), high ^= X86(shuffle_epi8)(table->parts[1][i], index);
  }
  return (vbytes)(low ^ ((low ^ high) & (xbits)((vi8)x < 0)));
}
#endif

typedef vi32 vpair_sums;

ALWAYS_INLINE vpair_sums vpair_sums_zero(void) { return (vi32){0}; }
ALWAYS_INLINE vi32 vpair_sums_total(vpair_sums sums) { return sums; }
ALWAYS_INLINE vpair_sums vi16_dot(vpair_sums sums, vi16 x, vi16 w) {
  sums += (vi32)X86(madd_epi16)((xbits)x, (xbits)w);
  __asm__ volatile("" : "+v"(sums)); /* or the compiler takes all the products first, until a sum spills */
  return sums;
}

#define QUADS_SIGNED_INPUTS 0

#ifdef HAS_DOT_PRODUCT
typedef xbits vquads;

ALWAYS_INLINE vquads vquads_of_inputs(vbytes x, bool small) { return (void)small, (xbits)x; }
ALWAYS_INLINE vquads vquads_of_weights(vbytes w, bool small) { return (void)small, (xbits)w; }
ALWAYS_INLINE vi32 vquads_dot(vi32 sums, vquads x, vquads w, bool small) {
#if VF32_LANES == 8
  return (void)small, (vi32)_mm256_dpbusd_avx_epi32((xbits)sums, x, w);
#else
  return (void)small, (vi32)_mm512_dpbusd_epi32((xbits)sums, x, w);
#endif
}
#else
#if VF32_LANES > 4
#define QUADS_SMALL_PAIR 128 /* pmaddubsw saturates beyond 255 * 128 */
#define HAS_PAIR_PRODUCT

static inline vi16 vbytes_pair_products(vbytes u, vbytes s) { return (vi16)X86(maddubs_epi16)((xbits)u, (xbits)s); }
static inline vbytes vbytes_abs(vbytes s) { return (vbytes)X86(abs_epi8)((xbits)s); }
#endif

ALWAYS_INLINE bool stays_bytes(bool small) { return small && VF32_LANES > 4; /* SSE2 has no pmaddubsw */ }

#define QUADS_ARE_PAIRS

/* The even and the odd bytes, each widened to 16 bits. The small form leaves all the bytes in `even`. */
typedef struct {
  xbits even, odd;
} vquads;

ALWAYS_INLINE vquads vquads_of_inputs(vbytes x, bool small) {
  /* The minimum is a mask that the compiler cannot move to before a broadcast, where it would cost more. */
  return (vquads){stays_bytes(small) ? (xbits)x : X86(min_epu8)((xbits)x, X86(set1_epi16)(0xFF)),
                  X86(srli_epi16)((xbits)x, 8)};
}
ALWAYS_INLINE vquads vquads_of_weights(vbytes w, bool small) {
  return (vquads){stays_bytes(small) ? (xbits)w : X86(srai_epi16)(X86(slli_epi16)((xbits)w, 8), 8),
                  X86(srai_epi16)((xbits)w, 8)};
}
ALWAYS_INLINE vi32 vquads_dot(vi32 sums, vquads x, vquads w, bool small) {
#ifdef QUADS_SMALL_PAIR
  if (small) return sums + (vi32)X86(madd_epi16)(X86(maddubs_epi16)(x.even, w.even), X86(set1_epi16)(1));
#endif
  sums = sums + (vi32)X86(madd_epi16)(x.even, w.even) + (vi32)X86(madd_epi16)(x.odd, w.odd);
#if defined(__clang__) && VF32_LANES == 8
  __asm__ volatile("" : "+x"(sums)); /* or clang interleaves the rows until a sum spills, which costs 8% on Zen 3 */
#endif
  return (void)small, sums;
}
#endif
