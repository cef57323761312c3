#include "tester.h"
#include "ukernels/planes.h"

enum job { MAXIMUM, SUM, WEIGHTED };

static double reference(const struct ortlet_plane_window *p, enum job job, ptrdiff_t output) {
  double result = job == MAXIMUM ? -INFINITY : 0;
  for (ptrdiff_t i = 0; i < p->down.size; i++) {
    for (ptrdiff_t j = 0; j < p->across.size; j++) {
      const ptrdiff_t row =
          (p->row + output / p->output_width) * p->down.stride - p->down.padding + i * p->down.dilation;
      const ptrdiff_t column = output % p->output_width * p->across.stride - p->across.padding + j * p->across.dilation;
      if (row < 0 || row >= p->height || column < 0 || column >= p->width) continue;
      const double x = p->x[row * p->width + column];
      if (job == MAXIMUM) {
        result = x > result || isnan(x) ? x : result;
      } else {
        result += job == SUM ? x : x * p->w[i * p->across.size + j];
      }
    }
  }
  return result;
}

static struct ortlet_window_axis random_axis(void) {
  return (struct ortlet_window_axis){1 + random_below(6), PICK(int, 1, 1, 2, 2, 3, 5), PICK(int, 1, 1, 2, 3, 7),
                                     random_below(6)};
}

TEST_EACH_SET(rows_of_every_width) {
  const ortlet_plane_kernel by_job[] = {kernels->planes->maximum, kernels->planes->sum, kernels->planes->weighted};
  for (size_t width = 1; width <= 6 * kernels->lanes + 1; width++) {
    for (int variant = 0; variant < 45; variant++) {
      const enum job job = variant % 3;
      struct ortlet_plane_window p = {.down = random_axis(), .across = random_axis(), .output_width = width};
      p.height = 1 + random_below(8);
      p.width = 1 + random_below(width * p.across.stride + p.across.size * p.across.dilation);
      p.row = random_below(3), p.rows = PICK(int, 1, 1, 2, 3, 5, ORTLET_PLANE_ROWS);
      begin_case("job %d, %td x %td, row %td of width %zu, variant %d", job, p.height, p.width, p.row, width, variant);
      float *x = random_floats(p.height * p.width);
      for (int i = random_below(3); i > 0; i--) {
        x[random_below(p.height * p.width)] = PICK(float, NAN, INFINITY, -INFINITY);
      }
      p.x = x;
      p.w = job == WEIGHTED ? random_floats(p.down.size * p.across.size) : NULL;
      p.y = guarded_floats(p.rows * width);
      p.scratch = guarded_floats(ortlet_plane_scratch(&p));
      by_job[job](&p);
      for (size_t i = 0; i < p.rows * width; i++) {
        expect_close(i, p.y[i], reference(&p, job, i), job == MAXIMUM ? 0 : 1e-5);
      }
    }
  }
}
