#include "tester.h"
#include "ukernels/recurrent.h"

static const float THRESHOLD = 0.25f;

static double softsign(double x) { return x / (1 + fabs(x)); }
static double thresholded_relu(double x) { return x > THRESHOLD ? x : 0; }

static void check_lengths(size_t lanes, ortlet_elementwise_kernel kernel, double (*reference)(double),
                          double tolerance) {
  const float parameters[2] = {THRESHOLD};
  for (size_t n = 1; n <= 5 * lanes + 20; n++) {
    begin_case("n=%zu", n);
    float *x = random_floats(n);
    for (size_t i = 0; i < n; i++) x[i] *= PICK(float, 1, 1, 30, 1e-20f, 1e30f);
    x[random_below(n)] = PICK(float, THRESHOLD, nextafterf(THRESHOLD, 1), 0, NAN, INFINITY, -INFINITY);
    float *y = guarded_floats(n), *in_place = guarded_copy(x, n * sizeof(float));
    kernel(n, (const void *[3]){x}, y, parameters);
    kernel(n, (const void *[3]){in_place}, in_place, parameters);
    for (size_t i = 0; i < n; i++) {
      expect_close(i, y[i], reference(x[i]), tolerance * fabs(reference(x[i])));
      expect_close(i, in_place[i], y[i], 0);
    }
  }
}

TEST_EACH_SET(softsign_is_within_two_roundings) {
  check_lengths(kernels->lanes, kernels->recurrent->softsign, softsign, 2e-7);
}

TEST_EACH_SET(thresholded_relu_keeps_only_what_is_above) {
  check_lengths(kernels->lanes, kernels->recurrent->thresholded_relu, thresholded_relu, 0);
}

TEST_EACH_SET(a_row_has_the_bits_of_the_gemm) {
  const size_t width = kernels->gemm.panel_vectors * kernels->lanes;
  for (size_t columns = 1; columns <= kernels->recurrent->row_panels * width; columns++) {
    const size_t depth = 1 + random_below(9), panels = (columns + width - 1) / width;
    begin_case("%zu x %zu", depth, columns);
    const float *x = random_floats(depth), *w = random_floats(panels * depth * width);
    float *y = random_floats(columns), *expected = guarded_copy(y, columns * sizeof *y);
    kernels->recurrent->accumulate_row(depth, columns, x, w, y);
    const struct ortlet_run run = {0, depth};
    struct ortlet_gemm g = {.rows = 1, .a = &x, .runs = &run, .run_count = 1, .low = -INFINITY, .high = INFINITY};
    for (size_t first = 0; first < columns; first += width) {
      g.columns = columns - first < width ? columns - first : width;
      g.w = w + first * depth, g.w_stride = width, g.initial = g.c = expected + first;
      kernels->gemm.multiply(&g);
    }
    for (size_t i = 0; i < columns; i++) expect_close(i, y[i], expected[i], 0);
  }
}
