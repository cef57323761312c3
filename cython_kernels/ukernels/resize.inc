#include "ukernels/resize.h"

/* Each output is a blend of whole rows, with vectors along them. */
ALWAYS_INLINE void resample_rows(const struct ortlet_resample r, size_t taps) {
  const size_t whole = (r.columns - 1) / VF32_LANES * VF32_LANES;
  const vtail tail = vtail_of(r.columns - whole);
  const float *const weights = r.weights, *const x = r.x;
  float *y = r.y;
  for (size_t i = 0; i < r.count; i++, y += r.columns) {
    for (size_t c = 0; c < whole; c += VF32_LANES) {
      vf32 sum = vf32_zero();
      for (size_t t = 0, at = i; t < taps; t++, at += r.table_stride) {
        sum = vf32_fma(vf32_splat(weights[at]), vf32_load(x + r.sources[at] * r.columns + c), sum);
      }
      vf32_store(y + c, sum);
    }
    vf32 sum = vf32_zero();
    for (size_t t = 0, at = i; t < taps; t++, at += r.table_stride) {
      sum = vf32_fma(vf32_splat(weights[at]), vf32_load_tail(x + r.sources[at] * r.columns + whole, tail), sum);
    }
    vf32_store_tail(y + whole, sum, tail);
  }
}

/* Surplus lanes take the first element again. */
ALWAYS_INLINE vf32 gather_lanes(const float *x, const int32_t *sources, size_t n) {
  vunion gathered;
  UNROLL
  for (size_t lane = 0; lane < VF32_LANES; lane++) gathered.lanes[lane] = x[sources[lane < n ? lane : 0]];
  return gathered.floats;
}

ALWAYS_INLINE void resample_lanes(const struct ortlet_resample r, size_t i, size_t n) {
  const vtail tail = vtail_of(n);
  vf32 sum = vf32_zero();
  for (size_t t = 0, at = i; t < r.taps; t++, at += r.table_stride) {
    sum = vf32_fma(vf32_load_tail((const float *)r.weights + at, tail), gather_lanes(r.x, r.sources + at, n), sum);
  }
  vf32_store_tail((float *)r.y + i, sum, tail);
}

/* Rows of one element: the vectors go along the outputs instead. */
static void resample_elements(const struct ortlet_resample r) {
  size_t i = 0;
  for (; i + VF32_LANES <= r.count; i += VF32_LANES) resample_lanes(r, i, VF32_LANES);
  if (i < r.count) resample_lanes(r, i, r.count - i);
}

static void resample(const struct ortlet_resample *r) {
  EXPECT(is_resampling(r));
  if (r->columns == 1) {
    resample_elements(*r);
  } else if (r->taps == 2) {
    resample_rows(*r, 2);
  } else {
    resample_rows(*r, r->taps);
  }
}

static const struct ortlet_resize_kernels resize_kernels = {resample};
