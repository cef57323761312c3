/* The vector header: what microkernels are written in.
 *
 * Arithmetic, comparison and bitwise operators are the compiler's own, and work between a vector and a scalar too.
 * Each instruction set's header defines the rest of the first list, then includes this file for the second.
 *
 *   VF32_LANES, VECTOR_REGISTERS
 *   vf32                                   VF32_LANES floats
 *   vtail, vtail_of(n)                     the first n lanes, for 1 <= n <= VF32_LANES
 *   vf32_load_tail, vf32_store_tail        touch only those lanes' memory; the others load as zero
 *   vf32_splat, vf32_sqrt, vf32_sum
 *   vf32_store_four_sums(y, x)             y[i] = the sum of the lanes of x[i], in one order for all four
 *   vf32_load_halves, vf32_store_halves    of float16, with HAS_HALVES as 1, if there is an instruction for it
 *   vf32_splat_pair(x)                     x[0] and x[1] in turn, with HAS_PAIRS as 1, if narrow products gain by it
 *   vf32_interleave(a, b, y)               with it: two vectors of pairs of a's and b's lanes, in an order that
 *   vf32_add_pairs(y)                      this undoes, as it adds each pair up
 *   vf32_fma(a, b, c)                      a * b + c, rounded once where the processor can
 *   DIVIDES_SLOWLY                         if it does round once, and several of those are quicker than a division
 *   vf32_at_least, vf32_at_most            bound x, keeping a NaN in x; the bound must not be NaN
 */

#if VF32_LANES == 1 && defined(__OPTIMIZE_SIZE__) /* where the scalar kernels are only a reference */
#define ALWAYS_INLINE static inline
#define UNROLL
#elif defined(__clang__) /* which, given a count, may unroll before it knows the bounds, and spill the sums */
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("clang loop unroll(full)")
#else
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 32")
#endif
#define KEEP_ROLLED _Pragma("GCC unroll 1")

/* Makes the compiler step a pointer instead of keeping a register for each multiple of the step. */
#define KEEP_IN_REGISTER(pointer) __asm__("" : "+r"(pointer))

/* Makes a vector be computed here. clang may put it off, and run out of registers for its operands. */
#if defined(__clang__) && defined(__x86_64__)
#define KEEP_IN_ORDER(vector) __asm__ volatile("" : "+v"(vector))
#elif defined(__clang__) && defined(__aarch64__)
#define KEEP_IN_ORDER(vector) __asm__ volatile("" : "+w"(vector))
#else
#define KEEP_IN_ORDER(vector) ((void)0)
#endif

/* vf32_fma into the register of the sum. With every register in use, gcc's other forms of it end in spills. */
ALWAYS_INLINE vf32 vf32_accumulate(vf32 a, vf32 b, vf32 sum) {
#if VF32_LANES == 8 && !defined(__clang__)
  __asm__ volatile("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
  return sum;
#else
  return vf32_fma(a, b, sum);
#endif
}

#if VF32_LANES == 1
typedef int32_t vi32;
#define VCONVERT(x, type) ((type)(x))
#else
typedef int32_t vi32 __attribute__((vector_size(sizeof(vf32))));
#define VCONVERT(x, type) __builtin_convertvector(x, type)
#endif

typedef union {
  vf32 floats;
  vi32 bits;
  float lanes[VF32_LANES];
} vunion;

static inline vi32 vf32_bits(vf32 x) { return (vunion){.floats = x}.bits; }
static inline vf32 vf32_from_bits(vi32 x) { return (vunion){.bits = x}.floats; }

/* Neither needs more than a float's alignment. */
static inline vf32 vf32_load(const float *x) {
  vf32 v;
  __builtin_memcpy(&v, x, sizeof v);
  return v;
}
static inline void vf32_store(float *y, vf32 v) { __builtin_memcpy(y, &v, sizeof v); }

/* Vector v of a row of several, whose last has only the lanes in `tail`. */
ALWAYS_INLINE vf32 vf32_load_part(const float *row, int v, int vectors, vtail tail) {
  return v == vectors - 1 ? vf32_load_tail(row + v * VF32_LANES, tail) : vf32_load(row + v * VF32_LANES);
}

static inline vi32 vi32_lane_numbers(void) {
  static const int32_t numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  vi32 v;
  __builtin_memcpy(&v, numbers, sizeof v);
  return v;
}

/* A permutation gives lane i the value of lane from[i]. With AVX2, that must be in the same half. Adding NEXT_LANE to
 * it is as adding 1 to `from`. */
#ifdef PERMUTES_BYTES
enum { FIRST_LANE = 0x03020100, NEXT_LANE = 0x04040404 };
#else
enum { FIRST_LANE = 0, NEXT_LANE = 1 };
#endif
static inline vi32 vi32_permutation(vi32 from) { return from * NEXT_LANE + FIRST_LANE; }
static inline vf32 vf32_permute(vf32 x, vi32 permutation) {
#ifdef VF32_PERMUTE
  return VF32_PERMUTE(x, permutation);
#else
  const vunion before = {.floats = x};
  vunion after;
  int32_t lanes[VF32_LANES];
  __builtin_memcpy(lanes, &permutation, sizeof lanes);
  UNROLL
  for (int i = 0; i < VF32_LANES; i++) after.lanes[i] = before.lanes[lanes[i]];
  return after.floats;
#endif
}

/* `condition` is the result of a comparison. */
static inline vf32 vf32_select(vi32 condition, vf32 if_true, vf32 if_false) {
#if VF32_LANES == 1
  return condition ? if_true : if_false;
#else
  return vf32_from_bits((condition & vf32_bits(if_true)) | (~condition & vf32_bits(if_false)));
#endif
}

/* Keeps the first n lanes, and gives the others a value that does no harm. */
static inline vf32 vf32_pad(vf32 x, size_t n, float padding) {
  static const float lane_numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return vf32_select(vf32_load(lane_numbers) < (float)n, x, vf32_splat(padding));
}
static inline vf32 vf32_load_padded(const float *x, size_t n, float padding) {
  return vf32_pad(vf32_load_tail(x, vtail_of(n)), n, padding);
}

static inline vf32 vf32_zero(void) { return vf32_splat(0.0f); }
static inline vf32 vf32_abs(vf32 x) { return vf32_from_bits(vf32_bits(x) & INT32_MAX); }
static inline vf32 vf32_copysign(vf32 size, vf32 sign) {
  return vf32_from_bits((vf32_bits(size) & INT32_MAX) | (vf32_bits(sign) & INT32_MIN));
}
static inline vf32 vf32_clamp(vf32 x, vf32 low, vf32 high) { return vf32_at_most(vf32_at_least(x, low), high); }

/* NaN if either is. */
static inline vf32 vf32_max(vf32 a, vf32 b) { return vf32_select(b != b, b, vf32_at_least(a, b)); }
static inline vf32 vf32_min(vf32 a, vf32 b) { return vf32_select(b != b, b, vf32_at_most(a, b)); }

/* To the nearest integer, and ties to even. From 2^23 up, floats have no fraction. The sign goes on last: for AVX-512,
 * clang 19 miscompiles a choice between x and a number with x's sign. */
static inline vf32 vf32_round(vf32 x) {
  const vf32 size = vf32_abs(x);
  return vf32_copysign(vf32_select(size < 0x1p23f, (size + 0x1p23f) - 0x1p23f, size), x);
}
static inline vf32 vf32_floor(vf32 x) {
  const vf32 nearest = vf32_round(x);
  return vf32_select(nearest > x, nearest - 1.0f, nearest);
}

/* Horner's rule, for an array of coefficients that starts with the highest power's. */
#define VF32_POLYNOMIAL(x, coefficients) vf32_horner(x, coefficients, sizeof coefficients / sizeof(float))
ALWAYS_INLINE vf32 vf32_horner(vf32 x, const float *coefficients, int count) {
  vf32 y = vf32_splat(coefficients[0]);
  UNROLL
  for (int i = 1; i < count; i++) y = vf32_fma(y, x, vf32_splat(coefficients[i]));
  return y;
}

/* Combines all the lanes, halving their number each time. */
ALWAYS_INLINE float vf32_fold(vf32 x, vf32 (*combine)(vf32, vf32)) {
  UNROLL
  for (int half = VF32_LANES / 2; half != 0; half /= 2) {
    const vunion before = {.floats = x};
    vunion after = before;
    UNROLL
    for (int i = 0; i < VF32_LANES; i++) after.lanes[i] = before.lanes[i ^ half];
    x = combine(x, after.floats);
  }
  return (vunion){.floats = x}.lanes[0];
}

#include "simd/narrow.h"
