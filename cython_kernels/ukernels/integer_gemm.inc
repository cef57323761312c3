/* A tile of sums stays in registers for the whole depth, and leaves them as int32 or as bytes. */

#ifdef HAS_DOT_PRODUCT
enum { SUM_VECTORS = 4, WIDE_SUM_ROWS = 6, NARROW_SUM_ROWS = 8 };
#elif VECTOR_REGISTERS == 32 /* each operand takes two registers */
enum { SUM_VECTORS = 4, WIDE_SUM_ROWS = 4, NARROW_SUM_ROWS = 4 };
#else
enum { SUM_VECTORS = VF32_LANES == 1 ? 1 : 2, WIDE_SUM_ROWS = 4, NARROW_SUM_ROWS = 4 };
#endif

typedef vi32 integer_sums[NARROW_SUM_ROWS][SUM_VECTORS];

#define FOR_SUMS(r, v)                  \
  UNROLL                                \
  for (int r = 0; r < rows; r++) UNROLL \
  for (int v = 0; v < vectors; v++)

#ifdef HAS_MATRIX_PRODUCT
enum { DEPTH_GROUP = 8 };

/* The instruction adds to a square of two rows and two columns. This turns rows into such squares, and back. */
ALWAYS_INLINE void exchange_halves(integer_sums sums, int rows, int vectors) {
  FOR_SUMS(r, v) {
    if (r % 2 != 0) continue;
    const int64x2_t upper = (int64x2_t)sums[r][v], lower = (int64x2_t)sums[r + 1][v];
    sums[r][v] = (vi32)vzip1q_s64(upper, lower);
    sums[r + 1][v] = (vi32)vzip2q_s64(upper, lower);
  }
}

ALWAYS_INLINE void add_products(integer_sums sums, const uint8_t **a, ptrdiff_t k, const int8_t *w, int rows,
                                int vectors, bool small) {
  (void)small;
  int8x16_t x[NARROW_SUM_ROWS / 2];
  UNROLL
  for (int r = 0; r < rows; r += 2) {
    x[r / 2] = (int8x16_t)vcombine_u8(vld1_u8(a[r] + k), vld1_u8(a[rows == 1 ? r : r + 1] + k));
  }
  UNROLL
  for (int pair = 0; pair < 2 * vectors; pair++) {
    const int8x16_t weights = vld1q_s8(w + pair * VBYTES);
    UNROLL
    for (int r = 0; r < rows; r += 2) {
      vi32 *square = &sums[r + pair % 2][pair / 2];
      *square = (vi32)vmmlaq_s32((int32x4_t)*square, x[r / 2], weights);
    }
  }
}
#else
enum { DEPTH_GROUP = 4 };

ALWAYS_INLINE void add_products(integer_sums sums, const uint8_t **a, ptrdiff_t k, const int8_t *w, int rows,
                                int vectors, bool small) {
  vquads weights[SUM_VECTORS];
  UNROLL
  for (int v = 0; v < vectors; v++) weights[v] = vquads_of_weights(vi32_load(w + v * VBYTES), small);
  UNROLL
  for (int r = 0; r < rows; r++) {
    const vbytes x = vbytes_repeat_quad(a[r] + k);
    UNROLL
    for (int v = 0; v < vectors; v++) {
#ifdef VQUADS_DOT_ONE
      sums[r][v] = VQUADS_DOT_ONE(sums[r][v], x[0], weights[v]);
#else
      sums[r][v] = vquads_dot(sums[r][v], vquads_of_inputs(x, small), weights[v], small);
#endif
    }
  }
}
#endif

/* What all the tiles of a panel share. */
struct integer_columns {
  vi32 offsets[SUM_VECTORS];
  vf32 scales[SUM_VECTORS];
};

ALWAYS_INLINE void store_sums(const struct ortlet_integer_gemm *g, const struct integer_columns *columns,
                              integer_sums sums, size_t first_row, int rows, int vectors) {
  const size_t count = g->columns, c_stride = g->c_stride;
  if (g->output.scales == NULL) {
    float *c = (float *)g->c + first_row * c_stride;
    const vtail tail = vtail_of(count - (vectors - 1) * VF32_LANES);
    FOR_SUMS(r, v) {
      vf32_store_tail(c + r * c_stride + v * VF32_LANES, vf32_from_bits(sums[r][v]),
                      v == vectors - 1 ? tail : vtail_of(VF32_LANES));
    }
    return;
  }
  uint8_t *c = (uint8_t *)g->c + first_row * c_stride;
  const int zero = g->output.zero;
  const vbytes flip = vbytes_splat(g->output.flip);
  UNROLL
  for (int r = 0; r < rows; r++, c += c_stride) {
    vf32 scaled[4];
    UNROLL
    for (int v = 0; v < 4; v++) {
      scaled[v] = v < vectors ? VCONVERT(sums[r][v], vf32) * columns->scales[v] : scaled[v % vectors];
    }
    const vbytes bytes = vbytes_in_order(vbytes_narrow(scaled, zero)) ^ flip;
    if (VF32_LANES < 16 && count == (size_t)vectors * VF32_LANES) {
      vbytes_store(c, bytes, vectors * VF32_LANES); /* a constant size needs no masks */
    } else {
      vbytes_store(c, bytes, count);
    }
  }
}

ALWAYS_INLINE void integer_tile(const struct ortlet_integer_gemm *g, const struct integer_columns *columns,
                                size_t first_row, size_t tile, int rows, int vectors, bool small) {
  integer_sums sums;
  const uint8_t *a[NARROW_SUM_ROWS];
  FOR_SUMS(r, v) sums[r][v] = columns->offsets[v], a[r] = g->a[first_row + r];
#ifdef HAS_MATRIX_PRODUCT
  if (rows == 1) FOR_SUMS(r, v) sums[1][v] = sums[r][v];
  exchange_halves(sums, rows, vectors);
#endif

  const int8_t *w = g->w->weights;
  const size_t w_stride = g->width * DEPTH_GROUP;
  /* The first tiles each fetch one cache line from every group of the next weights. */
  const uintptr_t fetch = tile * 64 < w_stride ? (uintptr_t)g->next_w - (uintptr_t)g->w + tile * 64 : 0;
  const struct ortlet_run *run = g->runs, *const runs_end = run + g->run_count;
  do {
    ptrdiff_t k = run->start;
    const ptrdiff_t stop = run->stop;
    do {
      if (VF32_LANES >= 8) __builtin_prefetch((const void *)((uintptr_t)w + fetch), 0, 2);
      add_products(sums, a, k, w, rows, vectors, small);
      w += w_stride;
    } while ((k += DEPTH_GROUP) != stop);
  } while (++run != runs_end);

#ifdef HAS_MATRIX_PRODUCT
  exchange_halves(sums, rows, vectors);
#endif
  store_sums(g, columns, sums, first_row, rows, vectors);
}

ALWAYS_INLINE void integer_panel(const struct ortlet_integer_gemm *g, int vectors, bool small) {
  const vtail tail = vtail_of(g->columns - (vectors - 1) * VF32_LANES);
  struct integer_columns columns;
  UNROLL
  for (int v = 0; v < vectors; v++) {
    columns.offsets[v] = vi32_load(g->w->sums + v * VF32_LANES) * -g->a_zero;
    if (g->bias != NULL) columns.offsets[v] += vf32_bits(vf32_load_part((const float *)g->bias, v, vectors, tail));
    columns.scales[v] = g->output.scales != NULL ? vf32_load_part(g->output.scales, v, vectors, tail) : vf32_zero();
  }

  const int tile_rows = vectors > SUM_VECTORS / 2 ? WIDE_SUM_ROWS : NARROW_SUM_ROWS;
  size_t row = 0, tile = 0;
  for (; row + tile_rows <= g->rows; row += tile_rows)
    integer_tile(g, &columns, row, tile++, tile_rows, vectors, small);
  UNROLL
  for (int rows = 4; rows != 0; rows /= 2) {
    if (rows < tile_rows && row + rows <= g->rows) {
      integer_tile(g, &columns, row, tile++, rows, vectors, small);
      row += rows;
    }
  }
}

#if defined(__aarch64__) && !defined(__clang__)
__attribute__((optimize("no-schedule-insns"))) /* which hoists loads until the sums spill */
#endif
static void integer_multiply(const struct ortlet_integer_gemm *g) {
  EXPECT(g->columns >= 1 && g->columns <= g->width && g->width <= SUM_VECTORS * VF32_LANES &&
         g->width % VF32_LANES == 0);
  EXPECT(g->rows <= 1 || g->c_stride >= g->columns);
  EXPECT(are_whole_runs(g->runs, g->run_count, DEPTH_GROUP));
  UNROLL
  for (int vectors = 1; vectors <= SUM_VECTORS; vectors++) {
    if ((g->columns + VF32_LANES - 1) / VF32_LANES != (size_t)vectors) continue;
#ifdef QUADS_SMALL_PAIR
    if (vectors == SUM_VECTORS && g->w->largest_pair <= QUADS_SMALL_PAIR) {
      integer_panel(g, vectors, true);
      return;
    }
#endif
    integer_panel(g, vectors, false);
  }
}
