/* A maximum or a sum is separable: the rows under the window are combined into one line, and the window then slides
 * along that. Weights need a line for each row. */
#include "ukernels/planes.h"

ALWAYS_INLINE float plane_identity(enum window_job job) { return job == WINDOW_MAXIMUM ? -__builtin_inff() : 0; }

ALWAYS_INLINE void combine_vectors(const float *x, ptrdiff_t rows, ptrdiff_t pitch, float *line, int vectors,
                                   vtail tail, enum window_job job) {
  vf32 results[4];
  UNROLL
  for (int v = 0; v < vectors; v++) results[v] = vf32_load_part(x, v, vectors, tail);
  for (ptrdiff_t i = 1; i < rows; i++) {
    UNROLL
    for (int v = 0; v < vectors; v++) {
      const vf32 value = vf32_load_part(x + i * pitch, v, vectors, tail);
      results[v] = job == WINDOW_MAXIMUM ? vf32_max(results[v], value) : results[v] + value;
    }
  }
  UNROLL
  for (int v = 0; v < vectors; v++) vf32_store_tail(line + v * VF32_LANES, results[v], tail);
}

ALWAYS_INLINE void combine_rows(const float *x, ptrdiff_t rows, ptrdiff_t pitch, ptrdiff_t n, float *line,
                                enum window_job job) {
  ptrdiff_t i = 0;
  for (; i + 4 * VF32_LANES <= n; i += 4 * VF32_LANES) {
    combine_vectors(x + i, rows, pitch, line + i, 4, vtail_of(VF32_LANES), job);
  }
  for (; i < n; i += VF32_LANES) {
    if (n >= VF32_LANES && i > n - VF32_LANES) i = n - VF32_LANES; /* an overlap is quicker than a partial vector */
    combine_vectors(x + i, rows, pitch, line + i, 1, tail_of_channels(n - i), job);
  }
}

/* phases[phase][i] = line[i * stride + phase], so that a tap of neighbouring outputs is a run again. */
static void split_phases(const float *restrict line, ptrdiff_t n, ptrdiff_t stride, float *restrict phases) {
  if (stride == 2) {
    _Pragma("omp simd") for (ptrdiff_t i = 0; i < n; i++) {
      phases[i] = line[2 * i];
      phases[n + i] = line[2 * i + 1];
    }
    return;
  }
  for (ptrdiff_t phase = 0; phase < stride; phase++) {
    for (ptrdiff_t i = 0; i < n; i++) phases[phase * n + i] = line[i * stride + phase];
  }
}

/* How to get from one tap to the next among the phases: `step` floats on, and `wrap` back on passing `end`. */
struct tap_walk {
  ptrdiff_t size, step, end, wrap;
};

/* Up to four vectors of outputs. The last vector has the lanes in `tail`. */
ALWAYS_INLINE void slide_vectors(const float *phases, struct tap_walk walk, const float *w, bool adds, float *y,
                                 int vectors, vtail tail, enum window_job job) {
  vf32 results[4];
  UNROLL
  for (int v = 0; v < vectors; v++) {
    results[v] = adds ? vf32_load_part(y, v, vectors, tail) : vf32_splat(plane_identity(job));
  }
  for (ptrdiff_t j = 0, at = 0; j < walk.size; j++, at += walk.step) {
    if (at >= walk.end) at -= walk.wrap;
    UNROLL
    for (int v = 0; v < vectors; v++) {
      const vf32 value = vf32_load(phases + at + v * VF32_LANES);
      results[v] = job == WINDOW_MAXIMUM ? vf32_max(results[v], value)
                   : job == WINDOW_SUM   ? results[v] + value
                                         : vf32_fma(value, vf32_splat(w[j]), results[v]);
    }
  }
  UNROLL
  for (int v = 0; v < vectors; v++) {
    vf32_store_tail(y + v * VF32_LANES, results[v], v == vectors - 1 ? tail : vtail_of(VF32_LANES));
  }
}

ALWAYS_INLINE void slide_line(const float *phases, struct tap_walk walk, const float *w, bool adds, ptrdiff_t n,
                              float *y, enum window_job job) {
  ptrdiff_t i = 0;
  for (; i + 4 * VF32_LANES <= n; i += 4 * VF32_LANES) {
    slide_vectors(phases + i, walk, w, adds, y + i, 4, vtail_of(VF32_LANES), job);
  }
  for (; i < n; i += VF32_LANES) {
    if (!adds && n >= VF32_LANES && i > n - VF32_LANES) i = n - VF32_LANES;
    slide_vectors(phases + i, walk, w, adds, y + i, 1, tail_of_channels(n - i), job);
  }
}

static void fill_floats(float *y, ptrdiff_t n, float value) {
  _Pragma("omp simd") for (ptrdiff_t i = 0; i < n; i++) y[i] = value;
}

/* The lines of all the rows are made before any is read, since a load that straddles two fresh stores waits for both.
 */
ALWAYS_INLINE void plane_rows(const struct ortlet_plane_window *arguments, enum window_job job) {
  const struct ortlet_plane_window p = *arguments; /* a copy, which stores to y cannot change */
  EXPECT(is_window_axis(p.down) && is_window_axis(p.across) && p.row >= 0 && p.output_width >= 1);
  EXPECT((job == WINDOW_WEIGHTED) == (p.w != NULL) && p.rows >= 1 && p.rows <= ORTLET_PLANE_ROWS);
  const ptrdiff_t stride = p.across.stride, strides = ortlet_plane_strides(&p), length = strides * stride;
  const ptrdiff_t before = p.across.padding, inside = length - before < p.width ? length - before : p.width;
  const ptrdiff_t pitch = p.down.dilation * p.width;
  const struct tap_walk walk = {p.across.size, p.across.dilation % stride * strides + p.across.dilation / stride,
                                length, length - 1};
  float *const lines = p.scratch, *const phases = stride > 1 ? lines + p.rows * length : lines;
  fill_floats(phases + p.rows * length, 4 * VF32_LANES, 0);

  struct taps under[ORTLET_PLANE_ROWS];
  for (ptrdiff_t r = 0; r < p.rows; r++) {
    under[r] = inside > 0 ? taps_inside(&p.down, p.row + r, p.height) : (struct taps){0};
    if (under[r].first == under[r].stop) {
      fill_floats(p.y + r * p.output_width, p.output_width, plane_identity(job));
    } else {
      fill_floats(lines + r * length, before, plane_identity(job));
      fill_floats(lines + r * length + before + inside, length - before - inside, plane_identity(job));
    }
  }
  for (ptrdiff_t i = 0; i < (job == WINDOW_WEIGHTED ? p.down.size : 1); i++) {
#define FOR_ROWS(r)                      \
  for (ptrdiff_t r = 0; r < p.rows; r++) \
    if (i < under[r].stop - under[r].first)
    FOR_ROWS(r) {
      const ptrdiff_t count = job == WINDOW_WEIGHTED ? 1 : under[r].stop - under[r].first;
      combine_rows(p.x + under[r].position * p.width + i * pitch, count, pitch, inside, lines + r * length + before,
                   job);
    }
    if (stride > 1) FOR_ROWS(r) split_phases(lines + r * length, strides, stride, phases + r * length);
    FOR_ROWS(r) {
      const float *w = job == WINDOW_WEIGHTED ? p.w + (under[r].first + i) * p.across.size : NULL;
      slide_line(phases + r * length, walk, w, i > 0, p.output_width, p.y + r * p.output_width, job);
    }
#undef FOR_ROWS
  }
}

static void plane_maximum(const struct ortlet_plane_window *p) { plane_rows(p, WINDOW_MAXIMUM); }
static void plane_sum(const struct ortlet_plane_window *p) { plane_rows(p, WINDOW_SUM); }
static void plane_weighted(const struct ortlet_plane_window *p) { plane_rows(p, WINDOW_WEIGHTED); }

static const struct ortlet_plane_kernels plane_kernels = {plane_maximum, plane_sum, plane_weighted};
