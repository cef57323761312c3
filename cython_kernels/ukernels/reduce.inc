#include "ukernels/reduce_loops.h"

typedef vf32 (*combiner)(vf32, vf32);

static inline vf32 vf32_add(vf32 a, vf32 b) { return a + b; }
static inline vf32 vf32_mul(vf32 a, vf32 b) { return a * b; }

/* Terms are combined in blocks of this many, and then the blocks are, which keeps a long sum accurate. */
enum { REDUCE_BLOCK = 128 };

ALWAYS_INLINE float reduce_row(size_t n, const float *x, combiner combine, float identity) {
  const vf32 nothing = vf32_splat(identity);
  vf32 total = nothing;
  while (n >= 4 * VF32_LANES) {
    vf32 parts[4] = {nothing, nothing, nothing, nothing};
    for (size_t i = 0; i < REDUCE_BLOCK && n >= 4 * VF32_LANES; i++, n -= 4 * VF32_LANES) {
      UNROLL
      for (int v = 0; v < 4; v++, x += VF32_LANES) parts[v] = combine(parts[v], vf32_load(x));
    }
    total = combine(total, combine(combine(parts[0], parts[1]), combine(parts[2], parts[3])));
  }
  for (; n >= VF32_LANES; n -= VF32_LANES, x += VF32_LANES) total = combine(total, vf32_load(x));
  if (n != 0) total = combine(total, vf32_load_padded(x, n, identity));
  return vf32_fold(total, combine);
}

/* What is combined: the elements, or the squares of their distances from a center for each column. */
struct reduction {
  combiner combine;
  float identity;
  bool is_centered;
};

/* Adds one block of rows to y, for up to four vectors of columns. */
ALWAYS_INLINE void reduce_block(size_t n, const float *x, size_t stride, const float *centers, float *y, int vectors,
                                vtail tail, struct reduction how) {
  vf32 parts[4], center[4];
  UNROLL
  for (int v = 0; v < vectors; v++) {
    parts[v] = vf32_splat(how.identity);
    if (how.is_centered) center[v] = vf32_load_part(centers, v, vectors, tail);
  }
  for (; n != 0; n--, x += stride) {
    UNROLL
    for (int v = 0; v < vectors; v++) {
      /* Long rows lie too far apart for the processor to foresee their next columns. */
      if (VF32_LANES >= 8 && vectors > 1 && v * VF32_LANES % 16 == 0)
        __builtin_prefetch((const void *)((uintptr_t)x + (v + vectors) * sizeof(vf32)), 0, 2);
      const vf32 value = vf32_load_part(x, v, vectors, tail);
      parts[v] =
          how.is_centered ? vf32_fma(value - center[v], value - center[v], parts[v]) : how.combine(parts[v], value);
    }
  }
  UNROLL
  for (int v = 0; v < vectors; v++) {
    vf32_store_tail(y + v * VF32_LANES, how.combine(vf32_load_part(y, v, vectors, tail), parts[v]), tail);
  }
}

/* `centers` is read only if the reduction is centered. */
ALWAYS_INLINE void reduce_columns(size_t count, size_t n, const float *x, size_t stride, const float *centers, float *y,
                                  struct reduction how) {
  EXPECT(n <= 1 || stride >= count);
  EXPECT(n == 0 || are_apart(x, count * sizeof *x, y, count * sizeof *y));
  for (size_t i = 0; i < count; i++) y[i] = how.identity;
  for (size_t row = 0; row < n; row += REDUCE_BLOCK) {
    const size_t rows = n - row < REDUCE_BLOCK ? n - row : REDUCE_BLOCK;
    const float *block = x + row * stride;
    size_t i = 0;
    for (; i + 4 * VF32_LANES <= count; i += 4 * VF32_LANES) {
      reduce_block(rows, block + i, stride, centers + i, y + i, 4, vtail_of(VF32_LANES), how);
    }
    for (; i < count; i += VF32_LANES) {
      const vtail tail = vtail_of(count - i < VF32_LANES ? count - i : VF32_LANES);
      reduce_block(rows, block + i, stride, centers + i, y + i, 1, tail, how);
    }
  }
}

static void sum_deviations(size_t count, size_t n, const float *x, const float *centers, float *y) {
  reduce_columns(count, n, x, count, centers, y, (struct reduction){vf32_add, 0, true});
}

#define REDUCTIONS(X)                 \
  X(sum, vf32_add, 0.0f)              \
  X(product, vf32_mul, 1.0f)          \
  X(max, vf32_max, -__builtin_inff()) \
  X(min, vf32_min, __builtin_inff())

#define DEFINE_REDUCTION(name, combine, identity)                                                                    \
  static void name##_rows(size_t count, size_t n, const void *x, void *y) {                                          \
    EXPECT(are_apart(x, count * n * sizeof(float), y, count * sizeof(float)));                                       \
    for (size_t i = 0; i < count; i++) ((float *)y)[i] = reduce_row(n, (const float *)x + i * n, combine, identity); \
  }                                                                                                                  \
  static void name##_columns(size_t count, size_t n, const void *x, size_t stride, void *y) {                        \
    reduce_columns(count, n, x, stride, y, y, (struct reduction){combine, identity});                                \
  }
REDUCTIONS(DEFINE_REDUCTION)

/* Minding NaN takes too many of the baseline's instructions. */
#define DOUBLE_EXTREMES(X) EXTREMES(X, f64, -__builtin_inf(), __builtin_inf())
DOUBLE_EXTREMES(DEFINE_REDUCTION_LOOP)

#define REDUCTION_ROW(name, combine, identity) \
  WITH_KERNELS_reduce_##name({#name, TYPE_f32, name##_rows, name##_columns}, )
static const struct ortlet_reduction reduction_table[] = {REDUCTIONS(REDUCTION_ROW)
                                                              DOUBLE_EXTREMES(REDUCTION_LOOP_ROW){0}};
