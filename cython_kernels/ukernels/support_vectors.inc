#include "ukernels/support_vectors.h"

enum { DISTANCE_ROWS = 4 };

ALWAYS_INLINE void distances_of_rows(int rows, size_t depth, const float *x, const float *panel, float *y,
                                     size_t y_stride) {
  vf32 sums[DISTANCE_ROWS][ORTLET_DISTANCE_VECTORS] = {0};
  for (size_t k = 0; k < depth; k++, panel += ORTLET_DISTANCE_VECTORS * VF32_LANES) {
    UNROLL
    for (int r = 0; r < rows; r++) {
      UNROLL
      for (int v = 0; v < ORTLET_DISTANCE_VECTORS; v++) {
        const vf32 difference = vf32_load(panel + v * VF32_LANES) - x[r * depth + k];
        sums[r][v] = vf32_fma(difference, difference, sums[r][v]);
      }
    }
  }
  UNROLL
  for (int r = 0; r < rows; r++) {
    UNROLL
    for (int v = 0; v < ORTLET_DISTANCE_VECTORS; v++) vf32_store(y + r * y_stride + v * VF32_LANES, sums[r][v]);
  }
}

static void squared_distances(size_t rows, size_t depth, const float *x, const float *panel, float *y,
                              size_t y_stride) {
  EXPECT(rows <= 1 || y_stride >= ORTLET_DISTANCE_VECTORS * VF32_LANES);
  size_t row = 0;
  for (; row + DISTANCE_ROWS <= rows; row += DISTANCE_ROWS) {
    distances_of_rows(DISTANCE_ROWS, depth, x + row * depth, panel, y + row * y_stride, y_stride);
  }
  for (; row < rows; row++) distances_of_rows(1, depth, x + row * depth, panel, y + row * y_stride, y_stride);
}

static float precise_dot(size_t n, const float *a, const float *b) {
  double sums[VF32_LANES] = {0}, sum = 0;
  size_t i = 0;
  for (; i + VF32_LANES <= n; i += VF32_LANES) {
    _Pragma("omp simd") for (int lane = 0; lane < VF32_LANES; lane++) sums[lane] += a[i + lane] * b[i + lane];
  }
  for (; i < n; i++) sum += a[i] * b[i];
  UNROLL
  for (int lane = 0; lane < VF32_LANES; lane++) sum += sums[lane];
  return sum;
}

static const struct ortlet_support_vector_kernels svm_kernels = {squared_distances, precise_dot};
