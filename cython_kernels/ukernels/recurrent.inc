#include "ukernels/recurrent.h"

DEFINE_COMPACT(softsign, a / (1.0f + vf32_abs(a)))
DEFINE_COMPACT(thresholded_relu, vf32_select(a > p, a, vf32_zero()))

/* One row of one panel has too few sums to hide the latency of adding to them. */
enum { ROW_PANELS = (8 + PANEL_VECTORS - 1) / PANEL_VECTORS };

static void accumulate_row(size_t depth, size_t columns, const float *x, const float *w, float *y) {
  enum { rows = ROW_PANELS, vectors = PANEL_VECTORS, WIDTH = PANEL_VECTORS * VF32_LANES };
  EXPECT(columns >= 1 && columns <= ROW_PANELS * WIDTH);
  float staged[ROW_PANELS * WIDTH];
  float *const whole = columns == ROW_PANELS * WIDTH ? y : __builtin_memset(staged, 0, sizeof staged);
  if (whole != y) __builtin_memcpy(whole, y, columns * sizeof *y);
  const float *panels[ROW_PANELS];
  vf32 sums[ROW_PANELS][PANEL_VECTORS];
  UNROLL
  for (size_t p = 0; p < ROW_PANELS; p++) panels[p] = p * WIDTH < columns ? w + p * depth * WIDTH : w;
  FOR_TILE(p, v) sums[p][v] = vf32_load(whole + p * WIDTH + v * VF32_LANES);
  for (size_t k = 0; k < depth; k++) {
    FOR_TILE(p, v)
    sums[p][v] = vf32_fma(vf32_splat(x[k]), vf32_load(panels[p] + k * WIDTH + v * VF32_LANES), sums[p][v]);
  }
  FOR_TILE(p, v) vf32_store(whole + p * WIDTH + v * VF32_LANES, sums[p][v]);
  if (whole != y) __builtin_memcpy(y, whole, columns * sizeof *y);
}

static const struct ortlet_recurrent_kernels recurrent_kernels = {map_softsign, map_thresholded_relu, accumulate_row,
                                                                  ROW_PANELS};
