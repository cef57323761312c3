#include "tester.h"
#include "ukernels/regions.h"

enum { HEIGHT = 5, WIDTH = 6 };

static double ramp(double row, double column, ptrdiff_t channel) { return 3 * row - 2 * column + channel; }

/* Bilinear samples of a ramp lie on it, so a bin's mean is the ramp at its centre. */
TEST_ONCE(the_mean_of_a_ramp) {
  for (ptrdiff_t channels = 1; channels <= 9; channels++) {
    begin_case("%td channels", channels);
    const struct ortlet_alignment job = {{HEIGHT, WIDTH}, channels, {2, 3}, channels % 3, 0.5, true, false};
    float *image = guarded_floats(HEIGHT * WIDTH * channels), *y = guarded_floats(6 * channels);
    for (ptrdiff_t i = 0; i < HEIGHT * WIDTH * channels; i++) {
      image[i] = ramp(i / channels / WIDTH, i / channels % WIDTH, i % channels);
    }
    EXPECT(ortlet_align_floats(&job, image, (float[]){1, 1, 10, 9}, y) == ORTLET_REGION_DONE);
    for (ptrdiff_t i = 0; i < 6 * channels; i++) {
      expect_close(i, y[i], ramp(1 + 2 * (i / channels / 3), 0.75 + 1.5 * (i / channels % 3), i % channels), 1e-5);
    }
  }
}

TEST_ONCE(any_region_stays_in_the_image) {
  for (int variant = 0; variant < 400; variant++) {
    begin_case("variant %d", variant);
    const struct ortlet_alignment job = {{HEIGHT, WIDTH}, 3, {2, 2}, 2, 1, variant & 1, variant & 2};
    float region[4], *y = guarded_floats(12);
    bool is_finite = true;
    for (int i = 0; i < 4; i++) {
      region[i] = PICK(float, -1e9f, -2, -1, 0, 2.5f, HEIGHT, WIDTH, WIDTH + 1, 1e9f, NAN, INFINITY);
      is_finite &= isfinite(region[i]) != 0;
    }
    const enum ortlet_region_fault fault = ortlet_align_floats(&job, random_floats(HEIGHT * WIDTH * 3), region, y);
    EXPECT(fault == (is_finite ? ORTLET_REGION_DONE : ORTLET_REGION_TOO_FAR));
    for (int i = 0; is_finite && i < 12; i++) expect_close(i, y[i], 0, 1);
  }
}
