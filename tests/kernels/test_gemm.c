#include "tester.h"

enum initial { ZEROS, BIAS, MATRIX, ITSELF };
enum { MAX_RUNS = 3 };

/* Returns the depth. Runs may start before a row's pointer, as a padded patch's do. */
static size_t choose_runs(struct ortlet_run *runs, size_t count) {
  size_t depth = 0;
  ptrdiff_t position = (ptrdiff_t)random_below(5) - 2;
  for (size_t i = 0; i < count; i++) {
    const size_t length = 1 + random_below(10);
    runs[i] = (struct ortlet_run){position, position + length};
    position += length + random_below(3);
    depth += length;
  }
  return depth;
}

static double product(const struct ortlet_gemm *g, size_t row, size_t column) {
  double sum = 0;
  ptrdiff_t at = column;
  for (size_t i = 0; i < g->run_count; i++) {
    for (ptrdiff_t k = g->runs[i].start; k < g->runs[i].stop; k++, at += g->w_stride) {
      sum += (double)g->a[row][k] * g->w[at];
    }
  }
  return sum;
}

static void check_panel(const struct ortlet_kernels *kernels, size_t rows, size_t columns) {
  const enum initial initial = random_below(4);
  const bool has_residual = random_below(2);
  struct ortlet_gemm g = {.rows = rows, .columns = columns, .run_count = 1 + random_below(MAX_RUNS)};
  begin_case("%zu x %zu, %zu runs, initial %d, residual %d", rows, columns, g.run_count, initial, has_residual);

  struct ortlet_run *runs = guarded(g.run_count * sizeof *runs);
  const size_t depth = choose_runs(runs, g.run_count), span = runs[g.run_count - 1].stop - runs[0].start;
  float *a = random_floats(rows * span);
  if (random_below(8) == 0) a[0] = NAN;
  g.runs = runs;
  g.a = guarded(rows * sizeof *g.a);
  for (size_t row = 0; row < rows; row++) g.a[row] = a + (rows - 1 - row) * span - runs[0].start;

  const size_t readable = (columns + kernels->lanes - 1) / kernels->lanes * kernels->lanes;
  g.w_stride = PICK(size_t, readable, readable + 3, columns);
  g.w = random_floats((depth - 1) * g.w_stride + readable);
  g.next_w = guarded(0);
  g.next_bytes = PICK(size_t, 0, 1 << 20);

  g.c_stride = columns + random_below(3);
  const size_t size = (rows - 1) * g.c_stride + columns;
  g.c = random_floats(size);
  const float *before = guarded_copy(g.c, size * sizeof(float));
  g.initial_stride = initial == MATRIX ? columns + 1 : initial == ITSELF ? g.c_stride : 0;
  if (initial != ZEROS) g.initial = initial == ITSELF ? g.c : random_floats((rows - 1) * g.initial_stride + columns);
  if (has_residual) g.residual = random_floats(size);
  g.low = PICK(float, -INFINITY, -0.5f);
  g.high = PICK(float, INFINITY, 0.75f);

  kernels->gemm.multiply(&g);

  const float *start = initial == ITSELF ? before : g.initial;
  for (size_t i = 0; i < size; i++) {
    const size_t row = i / g.c_stride, column = i % g.c_stride;
    if (column >= columns) {
      expect_close(i, g.c[i], before[i], 0);
      continue;
    }
    const double added = (start ? start[row * g.initial_stride + column] : 0.0) + (g.residual ? g.residual[i] : 0.0);
    expect_close(i, g.c[i], clamped(product(&g, row, column) + added, g.low, g.high), 1e-5);
  }
}

TEST_EACH_SET(every_remainder_of_rows_and_columns) {
  for (size_t rows = 1; rows <= kernels->gemm.tile_rows + 3; rows++) {
    for (size_t columns = 1; columns <= kernels->gemm.panel_vectors * kernels->lanes; columns++) {
      for (int variant = 0; variant < 3; variant++) check_panel(kernels, rows, columns);
    }
  }
}

/* Threads and bands divide the rows wherever they like. */
TEST_EACH_SET(a_row_has_the_same_bits_in_any_tile) {
  const size_t rows = kernels->gemm.tile_rows + 7, width = kernels->gemm.panel_vectors * kernels->lanes, depth = 13;
  for (size_t columns = 1; columns <= width; columns++) {
    begin_case("%zu columns", columns);
    const float *a = random_floats(rows * depth), **pointers = guarded(rows * sizeof *pointers);
    for (size_t row = 0; row < rows; row++) pointers[row] = a + row * depth;
    struct ortlet_gemm g = {.rows = rows, .columns = columns, .a = pointers, .low = -INFINITY, .high = INFINITY};
    g.runs = &(struct ortlet_run){0, depth};
    g.run_count = 1;
    g.w = g.next_w = random_floats(depth * width);
    g.w_stride = width;
    g.initial = random_floats(columns);
    g.c_stride = columns;
    const float *together = g.c = guarded_floats(rows * columns);
    kernels->gemm.multiply(&g);

    g.rows = 1;
    g.c = guarded_floats(columns);
    for (size_t row = 0; row < rows; row++, g.a++) {
      kernels->gemm.multiply(&g);
      EXPECT(memcmp(g.c, together + row * columns, columns * sizeof(float)) == 0);
    }
  }
}

TEST_EACH_SET(dot_products_of_every_remainder) {
  for (size_t rows = 1; rows <= 19; rows++) {
    for (size_t depth = 1; depth <= 3 * kernels->lanes; depth++) {
      begin_case("%zu rows of %zu", rows, depth);
      const float *x = random_floats(depth), *w = random_floats(rows * depth);
      float *y = guarded_floats(rows), alone;
      kernels->gemv(rows, depth, x, w, y);
      for (size_t row = 0; row < rows; row++) {
        double sum = 0;
        for (size_t k = 0; k < depth; k++) sum += (double)x[k] * w[row * depth + k];
        expect_close(row, y[row], sum, 1e-5);
        kernels->gemv(1, depth, x, w + row * depth, &alone);
        EXPECT(alone == y[row]);
      }
    }
  }
}
