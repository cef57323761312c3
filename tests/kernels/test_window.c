#include "tester.h"

enum job { MAXIMUM, SUM, DEPTHWISE };

static ptrdiff_t position(struct ortlet_window_axis slide, ptrdiff_t output, ptrdiff_t tap) {
  return output * slide.stride - slide.padding + tap * slide.dilation;
}

static double reference(const struct ortlet_window *p, enum job job, ptrdiff_t lanes, ptrdiff_t index) {
  const ptrdiff_t channel = index % p->channels, pixel = index / p->channels;
  double result = job == MAXIMUM ? -INFINITY : p->bias ? p->bias[channel] : 0;
  for (ptrdiff_t i = 0; i < p->down.size; i++) {
    for (ptrdiff_t j = 0; j < p->across.size; j++) {
      const ptrdiff_t row = position(p->down, p->first_row + pixel / p->output_width, i);
      const ptrdiff_t column = position(p->across, pixel % p->output_width, j);
      if (row < 0 || row >= p->height || column < 0 || column >= p->width) continue;
      const double x = p->x[(row * p->width + column) * p->channels + channel];
      const ptrdiff_t tap = (channel / lanes * p->down.size + i) * p->across.size + j;
      if (job == MAXIMUM) {
        result = x > result || isnan(x) ? x : result;
      } else {
        result += job == SUM ? x : x * p->w[tap * lanes + channel % lanes];
      }
    }
  }
  return clamped(result, p->low, p->high);
}

/* Only the rows that the window passes over exist, as in a pipeline's band. */
static const float *random_band(const struct ortlet_window *p) {
  const ptrdiff_t first = clamped(position(p->down, p->first_row, 0), 0, p->height);
  const ptrdiff_t stop = clamped(position(p->down, p->stop_row - 1, p->down.size - 1) + 1, first, p->height);
  const size_t size = (stop - first) * p->width * p->channels;
  float *band = random_floats(size);
  if (size != 0 && random_below(4) == 0) band[random_below(size)] = PICK(float, NAN, INFINITY, -INFINITY);
  return band - first * p->width * p->channels;
}

static void check(const struct ortlet_kernels *kernels, ortlet_window_kernel kernel, enum job job,
                  struct ortlet_window p) {
  const ptrdiff_t lanes = kernels->lanes;
  p.height = 1 + random_below(8);
  p.width = 1 + random_below(p.output_width * p.across.stride + p.across.size);
  p.first_row = random_below(3);
  p.stop_row = p.first_row + 1 + random_below(3);
  p.low = PICK(float, -INFINITY, -0.5f);
  p.high = PICK(float, INFINITY, 0.75f);
  begin_case("job %d, %td x %td x %td, rows %td to %td of width %td, down %td %td %td %td, across %td %td %td %td", job,
             p.height, p.width, p.channels, p.first_row, p.stop_row, p.output_width, p.down.size, p.down.stride,
             p.down.dilation, p.down.padding, p.across.size, p.across.stride, p.across.dilation, p.across.padding);
  p.x = random_band(&p);
  if (job == DEPTHWISE) p.w = random_floats((p.channels + lanes - 1) / lanes * lanes * p.down.size * p.across.size);
  if (job != MAXIMUM && random_below(2)) p.bias = random_floats(p.channels);
  const ptrdiff_t row_size = p.output_width * p.channels, size = (p.stop_row - p.first_row) * row_size;
  float *y = guarded_floats(size), *by_rows = guarded_floats(size);

  p.y = y - p.first_row * row_size;
  kernel(&p);
  for (ptrdiff_t i = 0; i < size; i++) expect_close(i, y[i], reference(&p, job, lanes, i), job == MAXIMUM ? 0 : 1e-5);

  p.y = by_rows - p.first_row * row_size;
  for (const ptrdiff_t stop = p.stop_row; p.first_row < stop; p.first_row++) {
    p.stop_row = p.first_row + 1;
    kernel(&p);
  }
  for (ptrdiff_t i = 0; i < size; i++) expect_close(i, by_rows[i], y[i], 0);
}

static struct ortlet_window_axis random_slide(void) {
  return (struct ortlet_window_axis){1 + random_below(5), 1 + random_below(3), PICK(int, 1, 1, 2, 3), random_below(5)};
}

TEST_EACH_SET(general_kernels) {
  const ortlet_window_kernel by_job[] = {kernels->window.maximum, kernels->window.sum, kernels->window.depthwise};
  for (size_t channels = 1; channels <= 5 * kernels->lanes + 1; channels++) {
    for (int variant = 0; variant < 24; variant++) {
      struct ortlet_window p = {.channels = channels, .down = random_slide(), .across = random_slide()};
      p.output_width = 1 + random_below(5);
      check(kernels, by_job[variant % 3], variant % 3, p);
    }
  }
}

TEST_EACH_SET(sliding_kernels) {
  for (size_t channels = 1; channels <= 2 * kernels->lanes + 1; channels++) {
    for (ptrdiff_t width = 1; width <= 16; width++) {
      for (int variant = 0; variant < 10; variant++) {
        const int index = variant % 5, stride = 1 + index % 2;
        struct ortlet_window p = {.channels = channels, .output_width = width, .down = random_slide()};
        p.down.dilation = 1;
        p.across = (struct ortlet_window_axis){index + 4 - stride, stride, 1, PICK(int, 0, 1, 1, 2, 2, 3, 6, 40)};
        check(kernels, kernels->window.sliding[index], DEPTHWISE, p);
      }
    }
  }
}
