/* Compiled for each REAL, whose rounding decides where the samples lie. */

/* The two pixels around a sample along one axis. Both weights are 0 if it is more than a pixel outside. */
struct TYPED(neighbours) {
  ptrdiff_t pixels[2];
  REAL weights[2];
};

static inline struct TYPED(neighbours) TYPED(neighbours_of)(REAL place, ptrdiff_t extent) {
  const bool is_inside = place >= -1 && place <= extent, is_last = place >= extent - 1;
  const ptrdiff_t first = is_last ? extent - 1 : place > 0 ? (ptrdiff_t)place : 0;
  const REAL past = is_last || place < 0 ? 0 : place - first;
  return (struct TYPED(neighbours)){{first, first + (first < extent - 1)}, {(1 - past) * is_inside, past * is_inside}};
}

static inline REAL TYPED(larger)(REAL a, REAL b) { return ((b > a) | (b != b)) ? b : a; }

static inline void TYPED(add_sample)(const struct ortlet_alignment *job, const REAL *image,
                                     struct TYPED(neighbours) down, struct TYPED(neighbours) across, REAL *y) {
  const ptrdiff_t n = job->channels;
  const REAL *upper = image + down.pixels[0] * job->extents[1] * n,
             *lower = image + down.pixels[1] * job->extents[1] * n;
  const REAL *a = upper + across.pixels[0] * n, *b = upper + across.pixels[1] * n;
  const REAL *c = lower + across.pixels[0] * n, *d = lower + across.pixels[1] * n;
  const REAL wa = down.weights[0] * across.weights[0], wb = down.weights[0] * across.weights[1];
  const REAL wc = down.weights[1] * across.weights[0], wd = down.weights[1] * across.weights[1];
  if (job->maximum) {
#pragma omp simd
    for (ptrdiff_t i = 0; i < n; i++) {
      const REAL above = TYPED(larger)(wa * a[i], wb * b[i]), below = TYPED(larger)(wc * c[i], wd * d[i]);
      y[i] = TYPED(larger)(y[i], TYPED(larger)(above, below));
    }
  } else {
#pragma omp simd
    for (ptrdiff_t i = 0; i < n; i++) y[i] += wa * a[i] + wb * b[i] + wc * c[i] + wd * d[i];
  }
}

enum ortlet_region_fault TYPED(ortlet_align)(const struct ortlet_alignment *job, const REAL *image, const REAL *region,
                                             REAL *y) {
  EXPECT(job->extents[0] > 0 && job->extents[1] > 0 && job->bins[0] > 0 && job->bins[1] > 0 && job->samples >= 0);
  const REAL half = 0.5, shift = job->half_pixel ? half : 0;
  REAL starts[2], sides[2];
  double counts[2];
  for (int axis = 0; axis < 2; axis++) {
    const REAL start = region[1 - axis] * (REAL)job->scale, end = region[3 - axis] * (REAL)job->scale;
    if (!(fabs(start) < 0x1p31 && fabs(end) < 0x1p31)) return ORTLET_REGION_TOO_FAR;
    starts[axis] = start - shift;
    const REAL span = (end - shift) - starts[axis];
    sides[axis] = (job->half_pixel || span > 1 ? span : 1) / job->bins[axis];
    counts[axis] = job->samples ? job->samples : sides[axis] > 0 ? ceil(sides[axis]) : 0;
  }
  if (counts[0] * counts[1] * job->bins[0] * job->bins[1] > ORTLET_MOST_SAMPLES) return ORTLET_REGION_TOO_FINE;
  if (counts[0] * counts[1] == 0) {
    __builtin_memset(y, 0, job->bins[0] * job->bins[1] * job->channels * sizeof(REAL));
    return ORTLET_REGION_DONE;
  }

  const ptrdiff_t down = counts[0], across = counts[1], channels = job->channels;
  const REAL initial = job->maximum ? -INFINITY : 0, divisor = job->maximum ? 1 : down * across;
  for (ptrdiff_t row = 0; row < job->bins[0]; row++) {
    for (ptrdiff_t column = 0; column < job->bins[1]; column++, y += channels) {
      const REAL top = starts[0] + row * sides[0], left = starts[1] + column * sides[1];
#pragma omp simd
      for (ptrdiff_t c = 0; c < channels; c++) y[c] = initial;
      for (ptrdiff_t i = 0; i < down; i++) {
        for (ptrdiff_t j = 0; j < across; j++) {
          TYPED(add_sample)(job, image, TYPED(neighbours_of)(top + (i + half) * sides[0] / down, job->extents[0]),
                            TYPED(neighbours_of)(left + (j + half) * sides[1] / across, job->extents[1]), y);
        }
      }
#pragma omp simd
      for (ptrdiff_t c = 0; c < channels; c++) y[c] /= divisor;
    }
  }
  return ORTLET_REGION_DONE;
}
