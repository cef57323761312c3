enum window_job { WINDOW_MAXIMUM, WINDOW_SUM, WINDOW_WEIGHTED };

/* The taps of one output that lie in the image, and where the first of them does. */
struct taps {
  ptrdiff_t first, stop, position;
};

/* How many taps it takes to cover a distance, up to `most`. Only the edges of a dilated window pay for a division. */
static inline ptrdiff_t taps_over(ptrdiff_t distance, ptrdiff_t dilation, ptrdiff_t most) {
  if (distance <= 0) return 0;
  const ptrdiff_t count = dilation > 1 ? (distance - 1) / dilation + 1 : distance;
  return count < most ? count : most;
}

static inline struct taps taps_inside(const struct ortlet_window_axis *axis, ptrdiff_t output, ptrdiff_t extent) {
  const ptrdiff_t size = axis->size, dilation = axis->dilation, start = output * axis->stride - axis->padding;
  const ptrdiff_t stop = size - taps_over(start + (size - 1) * dilation - (extent - 1), dilation, size);
  const ptrdiff_t first = taps_over(-start, dilation, stop);
  return (struct taps){first, stop, start + first * dilation};
}

static inline vtail tail_of_channels(ptrdiff_t left) { return vtail_of(left < VF32_LANES ? left : VF32_LANES); }

/* Up to four vectors of channels of one pixel. The last vector has the lanes in `tail`. */
ALWAYS_INLINE void window_channels(const struct ortlet_window *p, struct taps rows, struct taps columns,
                                   ptrdiff_t channel, float *y, int vectors, vtail tail, enum window_job job) {
  const ptrdiff_t area = p->down.size * p->across.size;
  vf32 results[4];
  UNROLL
  for (int v = 0; v < vectors; v++) {
    results[v] = job == WINDOW_MAXIMUM ? vf32_splat(-__builtin_inff())
                 : p->bias != NULL     ? vf32_load_part(p->bias + channel, v, vectors, tail)
                                       : vf32_zero();
  }
  for (ptrdiff_t i = rows.first, row = rows.position; i < rows.stop; i++, row += p->down.dilation) {
    ptrdiff_t at = (row * p->width + columns.position) * p->channels + channel;
    for (ptrdiff_t j = columns.first; j < columns.stop; j++, at += p->across.dilation * p->channels) {
      const ptrdiff_t weight = channel * area + (i * p->across.size + j) * VF32_LANES;
      UNROLL
      for (int v = 0; v < vectors; v++) {
        const vf32 value = vf32_load_part(p->x + at, v, vectors, tail);
        results[v] = job == WINDOW_MAXIMUM ? vf32_max(results[v], value)
                     : job == WINDOW_SUM
                         ? results[v] + value
                         : vf32_fma(value, vf32_load(p->w + weight + v * area * VF32_LANES), results[v]);
      }
    }
  }
  UNROLL
  for (int v = 0; v < vectors; v++) {
    vf32_store_tail(y + channel + v * VF32_LANES, vf32_clamp(results[v], vf32_splat(p->low), vf32_splat(p->high)),
                    tail);
  }
}

ALWAYS_INLINE void window_rows(const struct ortlet_window *arguments, ptrdiff_t first_channel, enum window_job job) {
  const struct ortlet_window p = *arguments; /* a copy, which stores to y cannot change */
  EXPECT(is_window_axis(p.down) && is_window_axis(p.across) && p.first_row >= 0 && p.first_row <= p.stop_row);
  EXPECT(job == WINDOW_WEIGHTED ? p.w != NULL : job == WINDOW_SUM || p.bias == NULL);
  for (ptrdiff_t row = p.first_row; row < p.stop_row; row++) {
    const struct taps rows = taps_inside(&p.down, row, p.height);
    for (ptrdiff_t column = 0; column < p.output_width; column++) {
      const struct taps columns = taps_inside(&p.across, column, p.width);
      float *y = p.y + (row * p.output_width + column) * p.channels;
      ptrdiff_t c = first_channel;
      for (; c + 4 * VF32_LANES <= p.channels; c += 4 * VF32_LANES) {
        window_channels(&p, rows, columns, c, y, 4, vtail_of(VF32_LANES), job);
      }
      for (; c < p.channels; c += VF32_LANES) {
        window_channels(&p, rows, columns, c, y, 1, tail_of_channels(p.channels - c), job);
      }
    }
  }
}

static void window_maximum(const struct ortlet_window *p) { window_rows(p, 0, WINDOW_MAXIMUM); }
static void window_sum(const struct ortlet_window *p) { window_rows(p, 0, WINDOW_SUM); }
__attribute__((noinline)) static void depthwise_from(const struct ortlet_window *p, ptrdiff_t first_channel) {
  window_rows(p, first_channel, WINDOW_WEIGHTED);
}
static void window_depthwise(const struct ortlet_window *p) { depthwise_from(p, 0); }

/* The sliding kernels make a tile of neighbouring outputs for one vector of channels, loading each input once for all
 * the outputs that it touches. A row of sums, seven weights and an input fit in sixteen registers. */
enum { SLIDING_COLUMNS = 7, SLIDING_ROWS = VECTOR_REGISTERS / 16 };

struct sliding_tile {
  ptrdiff_t top, left, rows, columns; /* its first input, and how much of it is output */
  uint32_t present;                   /* bit j says that input column left + j is in the image */
  uint32_t certain;                   /* those bits that are known to be set when this is compiled */
  float *y;
};

/* Adds one row of inputs to the rows of sums from `first` up to `stop`. `w` is the first of those rows' weights. */
ALWAYS_INLINE void slide_along(const struct ortlet_window *p, const struct sliding_tile *tile, uintptr_t x, vtail tail,
                               const float *w, vf32 sums[SLIDING_ROWS][SLIDING_COLUMNS], int first, int stop, int size,
                               int stride) {
  vf32 weights[SLIDING_ROWS][7];
  UNROLL
  for (int r = first; r < stop; r++) {
    UNROLL
    for (int tap = 0; tap < size; tap++) {
      weights[r][tap] = vf32_load(w + (tap - (r - first) * p->down.stride * size) * VF32_LANES);
    }
  }
  UNROLL
  for (int j = 0; j < (SLIDING_COLUMNS - 1) * stride + size; j++, x += p->channels * sizeof(float)) {
    KEEP_IN_REGISTER(x);
    if (!(tile->certain >> j & 1) && __builtin_expect(!(tile->present >> j & 1), 0)) continue;
    const vf32 value = vf32_load_tail((const float *)x, tail);
    UNROLL
    for (int tap = j % stride; tap < size; tap += stride) {
      const int column = (j - tap) / stride;
      if (tap > j || column >= SLIDING_COLUMNS) continue;
      UNROLL
      for (int r = first; r < stop; r++) sums[r][column] = vf32_fma(value, weights[r][tap], sums[r][column]);
    }
  }
}

ALWAYS_INLINE void slide_tile(const struct ortlet_window *p, const struct sliding_tile *tile, ptrdiff_t channel,
                              vtail tail, int size, int stride) {
  const vf32 bias = p->bias != NULL ? vf32_load_tail(p->bias + channel, tail) : vf32_zero();
  vf32 sums[SLIDING_ROWS][SLIDING_COLUMNS];
  UNROLL
  for (int i = 0; i < SLIDING_ROWS * SLIDING_COLUMNS; i++) sums[i / SLIDING_COLUMNS][i % SLIDING_COLUMNS] = bias;

  /* Input row top + i is tap i of the upper outputs, and tap i - down.stride of the lower ones. */
  const float *w = p->w + channel * p->down.size * size;
  const ptrdiff_t lower = tile->rows > 1 ? p->down.stride : PTRDIFF_MAX, below = p->height - tile->top;
  const ptrdiff_t span = p->down.size + (tile->rows - 1) * p->down.stride, stop = span < below ? span : below;
  for (ptrdiff_t i = tile->top < 0 ? -tile->top : 0; i < stop; i++) {
    const uintptr_t x = (uintptr_t)p->x + (((tile->top + i) * p->width + tile->left) * p->channels + channel) * 4;
    if (SLIDING_ROWS > 1 && i >= lower) {
      if (i < p->down.size) {
        slide_along(p, tile, x, tail, w + i * size * VF32_LANES, sums, 0, SLIDING_ROWS, size, stride);
      } else {
        slide_along(p, tile, x, tail, w + (i - lower) * size * VF32_LANES, sums, 1, SLIDING_ROWS, size, stride);
      }
    } else if (i < p->down.size) {
      slide_along(p, tile, x, tail, w + i * size * VF32_LANES, sums, 0, 1, size, stride);
    }
  }

  const vf32 low = vf32_splat(p->low), high = vf32_splat(p->high);
  UNROLL
  for (int r = 0; r < SLIDING_ROWS; r++) {
    if (r >= tile->rows) break;
    float *y = tile->y + r * p->output_width * p->channels + channel;
    UNROLL
    for (int column = 0; column < SLIDING_COLUMNS; column++, y += p->channels) {
      KEEP_IN_REGISTER(y);
      if (__builtin_expect(column >= tile->columns, 0)) break;
      vf32_store_tail(y, vf32_clamp(sums[r][column], low, high), tail);
    }
  }
}

ALWAYS_INLINE void slide_channels(const struct ortlet_window *p, const struct sliding_tile *tile, ptrdiff_t channels,
                                  int size, int stride) {
  for (ptrdiff_t c = 0; c < channels; c += VF32_LANES) {
    slide_tile(p, tile, c, tail_of_channels(VF32_LANES == 16 ? channels - c : VF32_LANES), size, stride);
  }
}

ALWAYS_INLINE void slide_rows(const struct ortlet_window *arguments, int size, int stride) {
  const struct ortlet_window p = *arguments; /* a copy, which stores to y cannot change */
  EXPECT(is_window_axis(p.down) && is_window_axis(p.across) && p.first_row >= 0 && p.first_row <= p.stop_row);
  EXPECT(p.across.size == size && p.across.stride == stride && p.across.dilation == 1 && p.down.dilation == 1);
  const int span = (SLIDING_COLUMNS - 1) * stride + size;
  /* Only AVX-512 has partial vectors for free. Elsewhere the general kernel takes the last few channels. */
  const ptrdiff_t channels = VF32_LANES == 16 ? p.channels : p.channels - p.channels % VF32_LANES;
  for (ptrdiff_t row = p.first_row; row < p.stop_row; row += SLIDING_ROWS) {
    for (ptrdiff_t column = 0; column < p.output_width; column += SLIDING_COLUMNS) {
      struct sliding_tile tile = {
          .top = row * p.down.stride - p.down.padding,
          .left = column * stride - p.across.padding,
          .rows = p.stop_row - row < SLIDING_ROWS ? p.stop_row - row : SLIDING_ROWS,
          .columns = p.output_width - column,
          .y = p.y + (row * p.output_width + column) * p.channels,
      };
      const ptrdiff_t room = p.width - tile.left;
      tile.present = room >= span ? ~0u : room > 0 ? (1u << room) - 1 : 0;
      if (tile.left < 0) tile.present &= -tile.left < span ? ~0u << -tile.left : 0;
      /* Most tiles are whole, and lack inputs only at their ends. Telling the compiler so removes most branches. */
      const uint32_t middle = ((1u << (span - size / 2)) - 1) & ~0u << size / 2;
      if (VF32_LANES > 1 && (tile.present & middle) == middle && tile.columns >= SLIDING_COLUMNS) {
        tile.columns = SLIDING_COLUMNS;
        tile.certain = middle;
        slide_channels(&p, &tile, channels, size, stride);
      } else {
        slide_channels(&p, &tile, channels, size, stride);
      }
    }
  }
  if (channels < p.channels) depthwise_from(arguments, channels);
}

static void sliding_3_by_1(const struct ortlet_window *p) { slide_rows(p, 3, 1); }
static void sliding_3_by_2(const struct ortlet_window *p) { slide_rows(p, 3, 2); }
static void sliding_5_by_1(const struct ortlet_window *p) { slide_rows(p, 5, 1); }
static void sliding_5_by_2(const struct ortlet_window *p) { slide_rows(p, 5, 2); }
static void sliding_7_by_1(const struct ortlet_window *p) { slide_rows(p, 7, 1); }

#define SLIDING_KERNELS                                                                               \
  {KEPT(sliding_3, sliding_3_by_1), KEPT(sliding_3, sliding_3_by_2), KEPT(sliding_5, sliding_5_by_1), \
   KEPT(sliding_5, sliding_5_by_2), KEPT(sliding_7, sliding_7_by_1)}
#define WINDOW_KERNELS                                                                                           \
  {KEPT(window_maximum, window_maximum), KEPT(window_sum, window_sum), KEPT(window_depthwise, window_depthwise), \
   SLIDING_KERNELS}
