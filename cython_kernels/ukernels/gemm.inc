/* A tile of c stays in registers while the rows of w stream past it. */

/* The tallest tiles that are one vector wide, two, or more. */
#if VF32_LANES == 1
enum { PANEL_VECTORS = 3, ROWS_OF_1 = 4, ROWS_OF_2 = 4, ROWS_OF_MORE = 4, GEMM_TILE_ROWS = 4 };
#elif VECTOR_REGISTERS == 32
enum { PANEL_VECTORS = 4, ROWS_OF_1 = 8, ROWS_OF_2 = 8, ROWS_OF_MORE = 6, GEMM_TILE_ROWS = 24 };
#elif VF32_LANES == 8 /* 4x3 loads less than 6x2: on Zen 5, MobileNet, ResNet and MiniLM are 1 to 3% faster for it */
enum { PANEL_VECTORS = 3, ROWS_OF_1 = 8, ROWS_OF_2 = 6, ROWS_OF_MORE = 4, GEMM_TILE_ROWS = 24 };
#else                 /* without a fused multiply-add, the products need registers too */
enum { PANEL_VECTORS = 2, ROWS_OF_1 = 8, ROWS_OF_2 = 4, ROWS_OF_MORE = 0, GEMM_TILE_ROWS = 8 };
#endif

#define MOST_ROWS(vectors) ((vectors) == 1 ? ROWS_OF_1 : (vectors) == 2 ? ROWS_OF_2 : ROWS_OF_MORE)
#define IS_MAIN_AVX2_TILE(rows, vectors) (VF32_LANES == 8 && (vectors) > 1 && (rows) == MOST_ROWS(vectors))

typedef vf32 gemm_sums[ROWS_OF_1][PANEL_VECTORS];

#define FOR_TILE(r, v)                  \
  UNROLL                                \
  for (int r = 0; r < rows; r++) UNROLL \
  for (int v = 0; v < vectors; v++)

#ifdef VF32_FMA_LANE
#define MULTIPLY_LANE(lane)                                                                    \
  UNROLL                                                                                       \
  for (int v = 0; v < vectors; v++) {                                                          \
    const vf32 weight = vf32_load(w + v * VF32_LANES);                                         \
    UNROLL                                                                                     \
    for (int r = 0; r < rows; r++) sums[r][v] = VF32_FMA_LANE(weight, x[r], lane, sums[r][v]); \
  }                                                                                            \
  w += w_stride
#endif

/* Walks through the next weights, a little for each row of these, so that all the tiles together cover them. Two to
 * four of the widest tiles wait on memory, which delivers more when several parts are asked for at once: on Ice Lake,
 * 12 rows get 16 GB/s instead of 9. Other tiles are only slowed by the further prefetches. */
enum { FETCHED_PARTS = 4, SMALLEST_PART = 4096 };
struct fetcher {
  uintptr_t address, step, part; /* the last is the distance between the parts, or 0 for one */
};

static inline struct fetcher begin_fetching(const struct ortlet_gemm *g, uint32_t vectors, uint32_t tiles) {
  const bool waits = VF32_LANES == 16 && vectors == PANEL_VECTORS && tiles >= 2 && tiles <= 4;
  const uint32_t parts = waits && g->next_bytes >= FETCHED_PARTS * SMALLEST_PART ? FETCHED_PARTS : 1;
  const uint32_t step = (vectors * (uint32_t)sizeof(vf32) + parts * tiles - 1) / (parts * tiles);
  return (struct fetcher){(uintptr_t)g->next_w, step, parts > 1 ? g->next_bytes / FETCHED_PARTS : 0};
}

ALWAYS_INLINE void fetch_more(struct fetcher *fetch, int parts, int steps) {
  UNROLL
  for (int i = 0; i < parts; i++) __builtin_prefetch((const void *)(fetch->address + i * fetch->part), 0, 2);
  fetch->address += steps * fetch->step;
}

/* The rows of a tile lie too far apart for the processor to foresee them, and the products hide the wait. On Zen 3,
 * a product whose result leaves the second-level cache gains 10 to 25%. */
ALWAYS_INLINE void fetch_tile(const float *corner, size_t stride, int rows, int vectors) {
  uintptr_t last = (uintptr_t)corner + vectors * sizeof(vf32) - 1;
  UNROLL
  for (int r = 0; r < rows; r++, last += stride * sizeof(float)) {
    KEEP_IN_REGISTER(last);
    UNROLL
    for (size_t back = 0; back < vectors * sizeof(vf32); back += 64) __builtin_prefetch((const void *)(last - back));
  }
}

ALWAYS_INLINE void gemm_step(const float *const *a, ptrdiff_t k, const float *w, int rows, int vectors,
                             gemm_sums sums) {
  vf32 weights[PANEL_VECTORS];
  UNROLL
  for (int v = 0; v < vectors; v++) weights[v] = vf32_load(w + v * VF32_LANES);
  FOR_TILE(r, v) sums[r][v] = vf32_accumulate(vf32_splat(a[r][k]), weights[v], sums[r][v]);
}

ALWAYS_INLINE void gemm_accumulate(const struct ortlet_gemm *g, size_t first_row, struct fetcher *fetcher, int parts,
                                   int rows, int vectors, gemm_sums sums) {
  struct fetcher fetch = *fetcher;
  const float *a[ROWS_OF_1];
  UNROLL
  for (int r = 0; r < rows; r++) a[r] = g->a[first_row + r];
  const float *w = g->w;
  const ptrdiff_t w_stride = g->w_stride;
  const struct ortlet_run *run = g->runs, *const runs_end = run + g->run_count;
  do {
    ptrdiff_t k = run->start;
    const ptrdiff_t stop = run->stop;
#ifdef VF32_FMA_LANE
    /* One offset in bytes serves all the rows. Left to itself, clang steps a pointer for each. */
    ptrdiff_t at = k * (ptrdiff_t)sizeof(float);
    for (; rows * (vectors + 1) < VECTOR_REGISTERS && at <= (stop - 4) * (ptrdiff_t)sizeof(float); at += sizeof(vf32)) {
      KEEP_IN_REGISTER(at);
      vf32 x[ROWS_OF_1];
      UNROLL
      for (int r = 0; r < rows; r++) x[r] = vf32_load((const float *)((const char *)a[r] + at));
      MULTIPLY_LANE(0);
      MULTIPLY_LANE(1);
      MULTIPLY_LANE(2);
      MULTIPLY_LANE(3);
    }
    k = at >> 2;
    if (k == stop) continue;
#endif
    /* Counting is a fifth of a step's instructions, which shows when another thread shares the core. */
    if (IS_MAIN_AVX2_TILE(rows, vectors)) {
      for (; k + 4 <= stop; k += 4) {
        UNROLL
        for (int i = 0; i < 4; i++, w += w_stride) {
          KEEP_IN_REGISTER(w);
          if (i % 2 == 0) fetch_more(&fetch, parts, 2);
          gemm_step(a, k + i, w, rows, vectors, sums);
        }
      }
      if (k == stop) continue;
    }
    do {
      if (VF32_LANES >= 8 && vectors > 1) fetch_more(&fetch, parts, 1);
      gemm_step(a, k, w, rows, vectors, sums);
      w += w_stride;
    } while (++k != stop);
  } while (++run != runs_end);
  fetcher->address = fetch.address;
}

#ifdef HAS_PAIRS
/* A tile that is one vector wide would wait on its loads, one for each product. Here a load brings two of a row's
 * elements, and each column has two lanes, which are added at the end. That order gives other bits, so it is for
 * panels that are this narrow themselves, and not for the last columns of a wide one. */
ALWAYS_INLINE void gemm_accumulate_pairs(const struct ortlet_gemm *g, size_t first_row, int rows, gemm_sums sums) {
  const float *a[ROWS_OF_1], *w = g->w;
  vf32 halves[ROWS_OF_1][2];
  UNROLL
  for (int r = 0; r < rows; r++) a[r] = g->a[first_row + r], halves[r][0] = halves[r][1] = vf32_zero();
  const struct ortlet_run *run = g->runs, *const runs_end = run + g->run_count;
  do {
    ptrdiff_t k = run->start;
    for (const ptrdiff_t last = run->stop - 1; k < last; k += 2, w += 2 * VF32_LANES) {
      vf32 weights[2];
      vf32_interleave(vf32_load(w), vf32_load(w + VF32_LANES), weights);
      UNROLL
      for (int r = 0; r < rows; r++) {
        const vf32 pair = vf32_splat_pair(a[r] + k);
        halves[r][0] = vf32_fma(pair, weights[0], halves[r][0]);
        halves[r][1] = vf32_fma(pair, weights[1], halves[r][1]);
      }
    }
    if (k != run->stop) gemm_step(a, k, w, rows, 1, sums), w += VF32_LANES;
  } while (++run != runs_end);
  UNROLL
  for (int r = 0; r < rows; r++) sums[r][0] += vf32_add_pairs(halves[r]);
}
#else
#define HAS_PAIRS 0
#define gemm_accumulate_pairs(...) ((void)0)
#endif

/* Sets the sums to the rows at x, or adds those to them. */
ALWAYS_INLINE void gemm_load(const float *x, size_t stride, vtail tail, int adds, int rows, int vectors,
                             gemm_sums sums) {
  UNROLL
  for (int r = 0; r < rows; r++, x += stride) {
    KEEP_IN_REGISTER(x);
    UNROLL
    for (int v = 0; v < vectors; v++) {
      const vf32 value = vf32_load_part(x, v, vectors, tail);
      sums[r][v] = adds ? sums[r][v] + value : value;
      if (VF32_LANES == 4 && VECTOR_REGISTERS == 32) KEEP_IN_ORDER(sums[r][v]);
    }
  }
}

ALWAYS_INLINE void gemm_store(float *c, size_t stride, vtail tail, int rows, int vectors, gemm_sums sums) {
  UNROLL
  for (int r = 0; r < rows; r++, c += stride) {
    KEEP_IN_REGISTER(c);
    UNROLL
    for (int v = 0; v < vectors - 1; v++) vf32_store(c + v * VF32_LANES, sums[r][v]);
    vf32_store_tail(c + (vectors - 1) * VF32_LANES, sums[r][vectors - 1], tail);
  }
}

/* The first n lanes of each vector, by two moves that may overlap. This is for AVX2: on Zen 3, a masked store takes
 * as long as 24 multiply-adds. */
__attribute__((noinline)) static void store_partly(const vunion *vectors, int rows, size_t n, float *c, size_t stride) {
  for (int r = 0; r < rows; r++, c += stride) {
    const float *lanes = vectors[r].lanes;
    if (VF32_LANES > 4 && n >= 4) {
      __builtin_memcpy(c, lanes, 4 * sizeof *c);
      __builtin_memcpy(c + n - 4, lanes + n - 4, 4 * sizeof *c);
    } else if (VF32_LANES > 2 && n >= 2) {
      __builtin_memcpy(c, lanes, 2 * sizeof *c);
      __builtin_memcpy(c + n - 2, lanes + n - 2, 2 * sizeof *c);
    } else {
      c[0] = lanes[0];
    }
  }
}

ALWAYS_INLINE void gemm_tile(const struct ortlet_gemm *g, size_t first_row, struct fetcher *fetch, int rows,
                             int vectors) {
  const vtail tail = vtail_of(g->columns - (vectors - 1) * VF32_LANES);
  gemm_sums sums;
  if (g->initial == NULL) {
    FOR_TILE(r, v) sums[r][v] = vf32_zero();
  } else if (g->initial_stride == 0) {
    FOR_TILE(r, v) sums[r][v] = r == 0 ? vf32_load_part(g->initial, v, vectors, tail) : sums[0][v];
  } else {
    gemm_load(g->initial + first_row * g->initial_stride, g->initial_stride, tail, 0, rows, vectors, sums);
  }

  if (IS_MAIN_AVX2_TILE(rows, vectors)) {
    fetch_tile(g->c + first_row * g->c_stride, g->c_stride, rows, vectors);
    if (g->residual != NULL) fetch_tile(g->residual + first_row * g->c_stride, g->c_stride, rows, vectors);
  }
  if (HAS_PAIRS && vectors == 1 && g->w_stride == VF32_LANES) {
    gemm_accumulate_pairs(g, first_row, rows, sums);
  } else if (VF32_LANES == 16 && vectors == PANEL_VECTORS && rows >= 3 && fetch->part != 0) {
    gemm_accumulate(g, first_row, fetch, FETCHED_PARTS, rows, vectors, sums);
  } else {
    gemm_accumulate(g, first_row, fetch, 1, rows, vectors, sums);
  }

  const size_t c_stride = g->c_stride;
  if (g->residual != NULL) gemm_load(g->residual + first_row * c_stride, c_stride, tail, 1, rows, vectors, sums);
  if (g->low != -__builtin_inff()) FOR_TILE(r, v) sums[r][v] = vf32_at_least(sums[r][v], vf32_splat(g->low));
  if (g->high != __builtin_inff()) FOR_TILE(r, v) sums[r][v] = vf32_at_most(sums[r][v], vf32_splat(g->high));
  float *const c = g->c + first_row * c_stride;
  if (VF32_LANES != 8) {
    gemm_store(c, c_stride, tail, rows, vectors, sums);
  } else if (__builtin_expect(g->columns == (size_t)vectors * VF32_LANES, 1)) {
    gemm_store(c, c_stride, vtail_of(VF32_LANES), rows, vectors, sums);
  } else {
    vunion last[ROWS_OF_1];
    UNROLL
    for (int r = 0; r < rows; r++) last[r].floats = sums[r][vectors - 1];
    if (vectors > 1) gemm_store(c, c_stride, vtail_of(VF32_LANES), rows, vectors - 1, sums);
    store_partly(last, rows, g->columns % VF32_LANES, c + (vectors - 1) * VF32_LANES, c_stride);
  }
}

/* A function for each shape of tile, which makes the rows from `row` up to `stop`. */
typedef void (*gemm_tiles)(const struct ortlet_gemm *g, size_t row, size_t stop, struct fetcher *fetch);

#define HAS_TILE(rows, vectors) ((vectors) <= PANEL_VECTORS && (rows) <= MOST_ROWS(vectors))
#define EACH_HEIGHT(X, v) X(1, v) X(2, v) X(3, v) X(4, v) X(5, v) X(6, v) X(7, v) X(8, v)
#define EACH_TILE(X) EACH_HEIGHT(X, 1) EACH_HEIGHT(X, 2) EACH_HEIGHT(X, 3) EACH_HEIGHT(X, 4)

/* The widest tile takes all but one register. gcc spills its sums if it hoists loads, or allocates loop by loop. */
#if (defined(__aarch64__) || VF32_LANES == 8) && !defined(__clang__)
#define WITHOUT_SPILLS __attribute__((optimize("no-schedule-insns,ira-region=one")))
#else
#define WITHOUT_SPILLS
#endif

#define DEFINE_TILES(rows, vectors)                                                                         \
  WITHOUT_SPILLS static void tiles_##rows##x##vectors(const struct ortlet_gemm *g, size_t row, size_t stop, \
                                                      struct fetcher *fetch) {                              \
    for (; HAS_TILE(rows, vectors) && row != stop; row += rows) gemm_tile(g, row, fetch, rows, vectors);    \
  }
EACH_TILE(DEFINE_TILES)

#define TILES_ENTRY(rows, vectors) [vectors - 1][rows - 1] = HAS_TILE(rows, vectors) ? tiles_##rows##x##vectors : NULL,
static const gemm_tiles tiles_by_shape[4][8] = {EACH_TILE(TILES_ENTRY)};

/* Tiles differ by a row at most, since a much shorter one would wait on its own sums: 13 rows are 5 + 4 + 4. */
static void gemm_multiply(const struct ortlet_gemm *g) {
  EXPECT(g->rows >= 1 && g->columns >= 1 && g->columns <= PANEL_VECTORS * VF32_LANES);
  EXPECT(g->rows == 1 || g->c_stride >= g->columns);
  EXPECT(are_whole_runs(g->runs, g->run_count, 1));
  EXPECT(g->low == g->low && g->high == g->high);
  const uint32_t rows = g->rows, vectors = (g->columns + VF32_LANES - 1) / VF32_LANES;
  uint32_t tiles = 1;
  UNROLL /* to divide by constants */
  for (uint32_t v = 1; v <= PANEL_VECTORS; v++) {
    if (v == vectors) tiles = (rows + MOST_ROWS(v) - 1) / MOST_ROWS(v);
  }
  const uint32_t height = rows / tiles, taller_rows = rows % tiles * (height + 1);
  struct fetcher fetch = begin_fetching(g, vectors, tiles);
  if (taller_rows != 0) tiles_by_shape[vectors - 1][height](g, 0, taller_rows, &fetch);
  tiles_by_shape[vectors - 1][height - 1](g, taller_rows, rows, &fetch);
}

#define GEMM_KERNELS {KEPT(gemm, gemm_multiply), PANEL_VECTORS, GEMM_TILE_ROWS}
