#include "tester.h"
#include "ukernels/support_vectors.h"

TEST_EACH_SET(distances_for_every_remainder_of_rows) {
  const size_t width = ORTLET_DISTANCE_VECTORS * kernels->lanes, stride = width + 3;
  for (size_t rows = 1; rows <= 9; rows++) {
    for (size_t depth = 1; depth <= 5; depth++) {
      begin_case("%zu rows of %zu", rows, depth);
      const float *x = random_floats(rows * depth), *panel = random_floats(depth * width);
      float *y = guarded_floats((rows - 1) * stride + width);
      kernels->support_vectors->squared_distances(rows, depth, x, panel, y, stride);
      for (size_t i = 0; i < rows * width; i++) {
        double sum = 0;
        for (size_t k = 0; k < depth; k++)
          sum += pow((double)x[i / width * depth + k] - panel[k * width + i % width], 2);
        expect_close(i, y[i / width * stride + i % width], sum, 1e-6 * sum);
      }
    }
  }
}

TEST_EACH_SET(a_precise_dot_is_the_same_in_any_order) {
  for (size_t n = 1; n <= 5 * kernels->lanes + 20; n++) {
    begin_case("n=%zu", n);
    const float *a = random_floats(n), *b = random_floats(n);
    double backwards = 0;
    for (size_t i = n; i-- > 0;) backwards += a[i] * b[i];
    expect_close(0, kernels->support_vectors->precise_dot(n, a, b), (float)backwards, 0);
  }
}
