#include "ukernels/normalize.h"

/* A pass of its own, since the mean of the squares less the square of the mean would cancel. */
static inline float squared_distance(size_t n, const float *x, float center) {
  vf32 total = vf32_zero();
  while (n >= 4 * VF32_LANES) {
    vf32 parts[4] = {vf32_zero(), vf32_zero(), vf32_zero(), vf32_zero()};
    for (size_t i = 0; i < REDUCE_BLOCK && n >= 4 * VF32_LANES; i++, n -= 4 * VF32_LANES) {
      UNROLL
      for (int v = 0; v < 4; v++, x += VF32_LANES) {
        const vf32 distance = vf32_load(x) - center;
        parts[v] = vf32_fma(distance, distance, parts[v]);
      }
    }
    total += (parts[0] + parts[1]) + (parts[2] + parts[3]);
  }
  for (size_t i = 0; i < n; i += VF32_LANES) {
    const vf32 distance = vf32_load_padded(x + i, n - i < VF32_LANES ? n - i : VF32_LANES, center) - center;
    total = vf32_fma(distance, distance, total);
  }
  return vf32_sum(total);
}

ALWAYS_INLINE void rescale_vector(const float *x, float mean, float factor, const float *scale, const float *bias,
                                  float *y, size_t i, vtail tail) {
  vf32 v = (vf32_load_tail(x + i, tail) - mean) * factor;
  if (scale != NULL) v *= vf32_load_tail(scale + i, tail);
  if (bias != NULL) v += vf32_load_tail(bias + i, tail);
  vf32_store_tail(y + i, v, tail);
}

/* Rows go through each stage several at a time, so that one's sums and square root overlap the next one's. */
static void normalize_rows(const struct ortlet_normalization *job, size_t count, const float *x, float *y) {
  EXPECT(job->length >= 1);
  EXPECT(are_same_or_apart(x, count * job->length * sizeof *x, y, count * job->length * sizeof *y));
  enum { GROUP = 4 };
  const size_t n = job->length;
  const float *const scale = job->scale, *const bias = job->bias;
  for (size_t rows; count != 0; count -= rows) {
    float means[GROUP] = {0}, factors[GROUP];
    rows = count < GROUP ? count : GROUP;
    if (job->centered) sum_rows(rows, n, x, means);
    for (size_t row = 0; row < rows; row++) {
      means[row] /= (float)n;
      factors[row] = 1 / __builtin_sqrtf(squared_distance(n, x + row * n, means[row]) / (float)n + job->epsilon);
    }
    for (size_t row = 0; row < rows; row++, x += n, y += n) {
      const float mean = means[row], factor = factors[row];
      size_t i = 0;
      for (; i + VF32_LANES <= n; i += VF32_LANES)
        rescale_vector(x, mean, factor, scale, bias, y, i, vtail_of(VF32_LANES));
      if (i < n) rescale_vector(x, mean, factor, scale, bias, y, i, vtail_of(n - i));
    }
  }
}

static void log_softmax_row(size_t n, const float *x, float *y); /* in softmax.inc */

static const struct ortlet_normalize_kernels normalize_kernels = {normalize_rows, log_softmax_row};
