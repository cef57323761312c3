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
  size_t row = 0;
  for (; row + DISTANCE_ROWS <= rows; row += DISTANCE_ROWS) {
    distances_of_rows(DISTANCE_ROWS, depth, x + row * depth, panel, y + row * y_stride, y_stride);
  }
  for (; row < rows; row++) distances_of_rows(1, depth, x + row * depth, panel, y + row * y_stride, y_stride);
}

#if VF32_LANES == 1
typedef double vf64;
#else
typedef double vf64 __attribute__((vector_size(2 * sizeof(vf32))));
#endif

static float precise_dot(size_t n, const float *a, const float *b) {
  const size_t whole = n / VF32_LANES * VF32_LANES;
  vf64 sums = {0};
  if (whole < n) {
    const vtail tail = vtail_of(n - whole);
    sums = VCONVERT(vf32_load_tail(a + whole, tail) * vf32_load_tail(b + whole, tail), vf64);
  }
  for (size_t i = 0; i < whole; i += VF32_LANES) sums += VCONVERT(vf32_load(a + i) * vf32_load(b + i), vf64);
  double lanes[VF32_LANES];
  __builtin_memcpy(lanes, &sums, sizeof lanes);
  UNROLL
  for (int half = VF32_LANES / 2; half != 0; half /= 2) {
    UNROLL
    for (int i = 0; i < half; i++) lanes[i] += lanes[i + half];
  }
  return lanes[0];
}

static const struct ortlet_support_vector_kernels svm_kernels = {squared_distances, precise_dot};
