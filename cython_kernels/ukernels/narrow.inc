enum { WIDEST_PANEL = PANEL_VECTORS * VF32_LANES, WIDENING_ROWS = MOST_ROWS(PANEL_VECTORS) };
enum { WEIGHTS_AHEAD = 1024 }; /* are fetched */

ALWAYS_INLINE vf32 load_narrow(const uint16_t *x, bool is_bfloat16) {
  return is_bfloat16 ? vf32_load_bfloat16(x) : vf32_load_halves(x);
}

/* Adds to `sums` the products of some rows with a widest panel. Several rows leave the panel behind in `wide`, so the
 * multiplications hide the work of widening it. */
ALWAYS_INLINE void accumulate_widening(const struct ortlet_gemm *g, const uint16_t *w, float *wide, vf32 *sums,
                                       int rows, bool is_bfloat16) {
  enum { vectors = PANEL_VECTORS };
  const float *a[WIDENING_ROWS];
  vf32 tile[WIDENING_ROWS][PANEL_VECTORS];
  UNROLL
  for (int r = 0; r < rows; r++) a[r] = g->a[(size_t)r < g->rows ? r : 0];
  FOR_TILE(r, v) tile[r][v] = sums[r * vectors + v];
  for (const struct ortlet_run *run = g->runs, *end = run + g->run_count; run != end; run++) {
    for (ptrdiff_t k = run->start, stop = run->stop; k != stop; k++, w += WIDEST_PANEL, wide += WIDEST_PANEL) {
      vf32 weights[PANEL_VECTORS];
      UNROLL
      for (int v = 0; v < vectors; v++) {
        if (v * VF32_LANES % 32 == 0) __builtin_prefetch((void *)((uintptr_t)w + 2 * (WEIGHTS_AHEAD + v * VF32_LANES)));
        weights[v] = load_narrow(w + v * VF32_LANES, is_bfloat16);
        if (rows > 1) vf32_store(wide + v * VF32_LANES, weights[v]);
      }
      FOR_TILE(r, v) tile[r][v] = vf32_fma(vf32_splat(a[r][k]), weights[v], tile[r][v]);
    }
  }
  FOR_TILE(r, v) sums[r * vectors + v] = tile[r][v];
}

/* The first tile of c. What comes before and after the products is done once, so it is written for size. */
WITHOUT_SPILLS __attribute__((noinline)) static void multiply_widening(const struct ortlet_gemm *g, const uint16_t *w,
                                                                       float *wide, size_t rows, bool is_bfloat16) {
  vf32 sums[WIDENING_ROWS * PANEL_VECTORS] = {0};
  for (size_t r = 0; g->initial != NULL && r < rows; r++) {
    __builtin_memcpy(sums + r * PANEL_VECTORS, g->initial + r * g->initial_stride, g->columns * sizeof(float));
  }
  if (rows == 1) {
    is_bfloat16 ? accumulate_widening(g, w, wide, sums, 1, true) : accumulate_widening(g, w, wide, sums, 1, false);
  } else if (is_bfloat16) {
    accumulate_widening(g, w, wide, sums, WIDENING_ROWS, true);
  } else {
    accumulate_widening(g, w, wide, sums, WIDENING_ROWS, false);
  }
  for (size_t r = 0; r < rows; r++) {
    for (size_t v = 0, i = 0; i < g->columns; v++, i += VF32_LANES) {
      const vtail tail = vtail_of(g->columns - i < VF32_LANES ? g->columns - i : VF32_LANES);
      vf32 sum = sums[r * PANEL_VECTORS + v];
      if (g->residual != NULL) sum += vf32_load_tail(g->residual + r * g->c_stride + i, tail);
      vf32_store_tail(g->c + r * g->c_stride + i, vf32_clamp(sum, vf32_splat(g->low), vf32_splat(g->high)), tail);
    }
  }
}

static void narrow_multiply(const struct ortlet_gemm *g, const void *panel, bool is_bfloat16) {
  const uint16_t *w = panel;
  _Alignas(64) float wide[ORTLET_WIDENED_DEPTH * WIDEST_PANEL];
  size_t count = 0;
  for (size_t i = 0; i < g->run_count; i++) count += (g->runs[i].stop - g->runs[i].start) * g->w_stride;
  EXPECT(g->w_stride % VF32_LANES == 0 && (size_t)g->w_stride >= g->columns && count <= sizeof wide / sizeof *wide);
  struct ortlet_gemm rest = *g;
  rest.w = wide, rest.next_w = (const void *)(w + count), rest.next_bytes = 0;
  if (HAS_HALVES && g->w_stride == WIDEST_PANEL) {
    const size_t rows = g->rows < WIDENING_ROWS ? g->rows : WIDENING_ROWS;
    multiply_widening(g, w, wide, rows, is_bfloat16);
    if (rows == g->rows) return;
    rest.rows -= rows, rest.a += rows, rest.c += rows * g->c_stride;
    if (g->initial != NULL) rest.initial += rows * g->initial_stride;
    if (g->residual != NULL) rest.residual += rows * g->c_stride;
  } else {
    for (size_t i = 0; i < count; i += VF32_LANES) vf32_store(wide + i, load_narrow(w + i, is_bfloat16));
  }
  gemm_multiply(&rest);
}

/* Winograd's weights are up to nine times as large as narrow taps, so they are made anew for each block of tiles. */

enum { POINT_FLOATS = 2560 + 16 }; /* six of them fill most of 64 KB, and fall in different sets of the cache */

#if HAS_HALVES
#define load_tap load_narrow
#else
__attribute__((noinline)) static vf32 load_tap(const uint16_t *x, bool is_bfloat16) {
  return load_narrow(x, is_bfloat16);
}
#endif

ALWAYS_INLINE vf32 weigh_taps(const float *factors, vf32 first, vf32 middle, vf32 last) {
  return vf32_fma(vf32_splat(factors[2]), last, vf32_fma(vf32_splat(factors[1]), middle, factors[0] * first));
}

/* Makes n weights of each point in a row. The first and the last row are made of one row of taps. */
static inline void transform_taps(size_t n, const uint16_t *w, size_t tap_stride, bool is_bfloat16,
                                  const struct ortlet_narrow_points *points, float (*restrict y)[POINT_FLOATS]) {
  const size_t last = points->count - 1;
  const bool is_one_row = points->row == 0 || points->row == last;
  const float *restrict matrix = points->matrix, *restrict down = matrix + 3 * points->row;
  if (points->row == last) w += 6 * tap_stride;
  for (size_t i = 0; i < n; i += VF32_LANES, w += VF32_LANES) {
    vf32 taps[3];
    UNROLL
    for (int column = 0; column < 3; column++) {
      const uint16_t *top = w + column * tap_stride;
      taps[column] = load_tap(top, is_bfloat16);
      if (is_one_row) continue;
      taps[column] = weigh_taps(down, taps[column], load_tap(top + 3 * tap_stride, is_bfloat16),
                                load_tap(top + 6 * tap_stride, is_bfloat16));
    }
    vf32_store(y[0] + i, taps[0]);
    vf32_store(y[last] + i, taps[2]);
    UNROLL
    for (size_t point = 1; point < 5; point++) {
      if (point == 3 && last == 3) break;
      vf32_store(y[point] + i, weigh_taps(matrix + 3 * point, taps[0], taps[1], taps[2]));
    }
  }
}

static void narrow_multiply_points(const struct ortlet_gemm *g, const void *taps, bool is_bfloat16,
                                   const struct ortlet_narrow_points *points) {
  const uint16_t *w = taps;
  EXPECT((points->count == 4 || points->count == 6) && points->row < points->count && g->run_count == 1);
  EXPECT(g->w_stride % VF32_LANES == 0 && g->w_stride <= WIDEST_PANEL && g->initial == NULL && g->residual == NULL);
  _Alignas(64) float weights[6][POINT_FLOATS];
  const size_t width = g->w_stride, depth = g->runs->stop - g->runs->start, tap_stride = depth * width;
  const size_t parts = (depth - 1) / (POINT_FLOATS / width) + 1, part = (depth - 1) / parts + 1;
  struct ortlet_run run;
  struct ortlet_gemm product = *g;
  product.runs = &run, product.next_bytes = 0, product.initial_stride = g->c_stride;
  /* Each row of points fetches its share of the next panel's taps. */
  uintptr_t next = (uintptr_t)w + 18 * tap_stride + 18 * tap_stride * points->row / points->count;
  for (size_t first = 0; first < depth; first += part) {
    const size_t length = depth - first < part ? depth - first : part;
    transform_taps(length * width, w + first * width, tap_stride, is_bfloat16, points, weights);
    for (size_t point = 0; point < points->count; point++) {
      run.start = g->runs->start + point * points->a_step + first, run.stop = run.start + length;
      product.w = weights[point], product.next_w = (const float *)next;
      product.c = g->c + point * points->c_step, product.initial = first ? product.c : NULL;
      gemm_multiply(&product);
      next += 18 * length * width / (points->count * points->count);
    }
  }
}

#define NARROW_KERNELS {KEPT(narrow, narrow_multiply), KEPT(narrow_winograd, narrow_multiply_points)}
