/* Checks the two transforms together, against the convolution that they stand for. */
#include "tester.h"

/* An entry of the weights' matrix, for `side` points. The last is infinity. */
static double weight_factor(size_t side, size_t point, int power) {
  const double *points = side == 8 ? (double[]){0, 1, -1, 2, -2, 0.5, -0.5} : (double[]){0, 1, -1, 0.5, -2};
  if (point == side - 1) return power == (side == 8 ? 4 : 2);
  if (point == 0) return power == 0;
  double factor = pow(points[point], power);
  for (size_t other = 0; other < side - 1; other++) factor /= other == point ? 1 : points[point] - points[other];
  return factor;
}

/* Pixels down and across, of a patch and of the kernel. A line is one column. */
struct patch {
  size_t height, width, taps_down, taps_across;
};

static void multiply_by_weights(struct patch patch, size_t channels, const float *w, float *transformed) {
  for (size_t point = 0; point < patch.height * patch.width; point++) {
    double weight = 0;
    for (size_t tap = 0; tap < patch.taps_down * patch.taps_across; tap++) {
      const double across = patch.width == 1 ? 1 : weight_factor(patch.width, point % patch.width, tap % 3);
      weight += weight_factor(patch.height, point / patch.width, tap / patch.taps_across) * across * w[tap];
    }
    for (size_t channel = 0; channel < channels; channel++) transformed[point * channels + channel] *= weight;
  }
}

static unsigned whole_tile(size_t rows, size_t columns) {
  unsigned pixels = 0;
  for (size_t row = 0; row < rows; row++) pixels |= ((1u << columns) - 1) << (row * ORTLET_TILE_PITCH);
  return pixels;
}

/* Squares get their pixels by way of an offset. */
static void transform_input(const struct ortlet_winograd_kernels *transforms, struct patch patch, size_t channels,
                            const float **pixels, float *transformed) {
  if (patch.width == 1) {
    transforms->line_input(channels, pixels, transformed);
    return;
  }
  const size_t offset = random_below(3) * channels;
  const float *earlier[36];
  for (size_t i = 0; i < patch.height * patch.width; i++) earlier[i] = pixels[i] - offset;
  transforms->input(channels, earlier, offset, transformed);
}

static void check_tile(const struct ortlet_winograd_kernels *transforms, struct patch patch, size_t channels,
                       size_t rows, size_t columns) {
  const size_t points = patch.height * patch.width, taps = patch.taps_down * patch.taps_across;
  begin_case("%zu points, %zu channels, %zu x %zu outputs", points, channels, rows, columns);
  const float **pixels = guarded(points * sizeof *pixels), *w = random_floats(taps);
  for (size_t i = 0; i < points; i++) pixels[i] = random_floats(channels);
  float *products = guarded_floats(points * channels);
  transform_input(transforms, patch, channels, pixels, products);
  multiply_by_weights(patch, channels, w, products);

  struct ortlet_winograd_output p = {.channels = channels, .products = products, .rows = rows, .columns = columns};
  p.row_stride = (columns + random_below(2)) * channels;
  const size_t size = (rows - 1) * p.row_stride + columns * channels;
  p.y = guarded_floats(size);
  if (random_below(2)) p.bias = random_floats(channels);
  if (random_below(2)) p.residual = random_floats(size);
  p.low = PICK(float, -INFINITY, -0.5f);
  p.high = PICK(float, INFINITY, 0.75f);
  unsigned (*const output)(const struct ortlet_winograd_output *) =
      patch.width == 1 ? transforms->line_output : transforms->output;
  output(&p);

  for (size_t i = 0; i < size; i++) {
    const size_t row = i / p.row_stride, column = i % p.row_stride / channels, channel = i % channels;
    if (column >= columns) {
      EXPECT(is_untouched(p.y + i, sizeof(float)));
      continue;
    }
    double sum = (p.bias ? p.bias[channel] : 0.0) + (p.residual ? p.residual[i] : 0.0);
    for (size_t tap = 0; tap < taps; tap++) {
      const size_t pixel = (row + tap / patch.taps_across) * patch.width + column + tap % patch.taps_across;
      sum += (double)w[tap] * pixels[pixel][channel];
    }
    expect_close(i, p.y[i], clamped(sum, p.low, p.high), 3e-5);
  }

  products[random_below(channels)] = PICK(float, NAN, INFINITY, -INFINITY); /* it reaches the first output alone */
  EXPECT(output(&p) == whole_tile(rows, columns));

  const float *sums = random_floats(channels);
  const size_t at = size - channels;
  transforms->replace(&p, at, sums);
  for (size_t i = 0; i < channels; i++) {
    const double sum = (double)sums[i] + (p.bias ? p.bias[i] : 0) + (p.residual ? p.residual[at + i] : 0);
    expect_close(i, p.y[at + i], clamped(sum, p.low, p.high), 1e-6);
  }
}

/* On an even image and with even weights, the outputs that an outlier swamps are just those that do not meet it. */
static void check_outlier(const struct ortlet_winograd_kernels *transforms, struct patch patch, float outlier) {
  enum { CHANNELS = 19 };
  const size_t points = patch.height * patch.width, rows = patch.height + 1 - patch.taps_down,
               columns = patch.width + 1 - patch.taps_across;
  float w[9] = {1, 1, 1, 1, 1, 1, 1, 1, 1}, even[CHANNELS], uneven[CHANNELS], products[36 * CHANNELS], y[16 * CHANNELS];
  for (size_t i = 0; i < CHANNELS; i++) even[i] = uneven[i] = 1;
  for (size_t place = 0; place < points; place++) {
    begin_case("%zu points, with %g at %zu", points, outlier, place);
    const float *pixels[36];
    for (size_t i = 0; i < points; i++) pixels[i] = i == place ? uneven : even;
    uneven[(place + CHANNELS - 1) % CHANNELS] = 1, uneven[place % CHANNELS] = outlier;
    transform_input(transforms, patch, CHANNELS, pixels, products);
    multiply_by_weights(patch, CHANNELS, w, products);
    const struct ortlet_winograd_output p = {CHANNELS, products, rows,
                                             columns,  .y = y,   .row_stride = columns * CHANNELS};
    unsigned apart = 0;
    for (size_t row = 0; row < rows; row++) {
      for (size_t column = 0; column < columns; column++) {
        const bool meets =
            place / patch.width - row < patch.taps_down && place % patch.width - column < patch.taps_across;
        apart |= !meets << (row * ORTLET_TILE_PITCH + column);
      }
    }
    EXPECT((patch.width == 1 ? transforms->line_output : transforms->output)(&p) == (outlier > 10 ? apart : 0));
  }
}

TEST_EACH_SET(an_outlier_swamps_the_outputs_that_do_not_meet_it) {
  for (float outlier = 10; outlier < 1e15f; outlier *= 1000) {
    check_outlier(&kernels->winograd[0], (struct patch){4, 4, 3, 3}, outlier);
    check_outlier(&kernels->winograd[1], (struct patch){6, 6, 3, 3}, outlier);
    check_outlier(&kernels->winograd[0], (struct patch){6, 1, 3, 1}, outlier);
    check_outlier(&kernels->winograd[1], (struct patch){8, 1, 5, 1}, outlier);
  }
}

TEST_EACH_SET(every_partial_square) {
  for (size_t tile = 2; tile <= 4; tile += 2) {
    for (size_t channels = kernels->lanes; channels <= 3 * kernels->lanes; channels++) {
      for (size_t shape = 0; shape < tile * tile; shape++) {
        check_tile(&kernels->winograd[tile / 4], (struct patch){tile + 2, tile + 2, 3, 3}, channels, 1 + shape / tile,
                   1 + shape % tile);
      }
    }
  }
}

TEST_EACH_SET(every_partial_line) {
  for (size_t taps = 3; taps <= 5; taps += 2) {
    for (size_t channels = kernels->lanes; channels <= 3 * kernels->lanes; channels++) {
      for (size_t rows = 1; rows <= 4; rows++) {
        check_tile(&kernels->winograd[taps / 5], (struct patch){taps + 3, 1, taps, 1}, channels, rows, 1);
      }
    }
  }
}
