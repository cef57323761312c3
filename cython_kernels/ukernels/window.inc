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

/* A partial vector steps back over channels that are already done, if there are any. */
static inline ptrdiff_t whole_vector_at(ptrdiff_t channel, ptrdiff_t channels) {
  return channel + VF32_LANES <= channels || channel == 0 ? channel : channels - VF32_LANES;
}

/* The weights of one channel in one row of taps. */
static inline ptrdiff_t taps_in_a_row(const struct ortlet_window *p) { return p->layers.size * p->across.size; }

/* Up to four vectors of channels of one pixel, from `first` on. The last vector has the lanes in `tail`. */
ALWAYS_INLINE void window_channels(const struct ortlet_window *p, struct taps rows, struct taps columns,
                                   ptrdiff_t first, float *y, int vectors, vtail tail, enum window_job job) {
  const ptrdiff_t area = p->down.size * taps_in_a_row(p);
  const ptrdiff_t channel = vectors > 1 ? first : whole_vector_at(first, p->channels);
  vf32 results[4];
  UNROLL
  for (int v = 0; v < vectors; v++) {
    results[v] = job == WINDOW_MAXIMUM ? vf32_splat(-__builtin_inff())
                 : p->bias != NULL     ? vf32_load_part(p->bias + channel, v, vectors, tail)
                                       : vf32_zero();
  }
  for (ptrdiff_t i = rows.first, row = rows.position; i < rows.stop; i++, row += p->down.dilation) {
    for (ptrdiff_t layer = 0; layer < (job == WINDOW_WEIGHTED ? p->layers.count : 1); layer++) {
      ptrdiff_t at = (row * p->width + columns.position) * p->channels + channel + layer * p->layers.pitch;
      for (ptrdiff_t j = columns.first; j < columns.stop; j++, at += p->across.dilation * p->channels) {
        const ptrdiff_t weight = first * area + (i * taps_in_a_row(p) + layer * p->across.size + j) * VF32_LANES;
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
  }
  UNROLL
  for (int v = 0; v < vectors; v++) {
    vf32_store_tail(y + channel + v * VF32_LANES, vf32_clamp(results[v], vf32_splat(p->low), vf32_splat(p->high)),
                    tail);
  }
}

static inline bool is_filter(const struct ortlet_window *p) {
  return p->w != NULL && p->layers.count >= 0 && p->layers.count <= p->layers.size;
}

ALWAYS_INLINE void window_rows(const struct ortlet_window *arguments, enum window_job job) {
  const struct ortlet_window p = *arguments; /* a copy, which stores to y cannot change */
  EXPECT(is_window_axis(p.down) && is_window_axis(p.across) && p.first_row >= 0 && p.first_row <= p.stop_row);
  EXPECT(job == WINDOW_WEIGHTED ? is_filter(&p) : job == WINDOW_SUM || p.bias == NULL);
  for (ptrdiff_t row = p.first_row; row < p.stop_row; row++) {
    const struct taps rows = taps_inside(&p.down, row, p.height);
    for (ptrdiff_t column = 0; column < p.output_width; column++) {
      const struct taps columns = taps_inside(&p.across, column, p.width);
      float *y = p.y + (row * p.output_width + column) * p.channels;
      ptrdiff_t c = 0;
      /* Few filters come this way, too few to repay the code with the narrowest vectors. */
      for (; (job != WINDOW_WEIGHTED || VECTOR_REGISTERS * VF32_LANES > 64) && c + 4 * VF32_LANES <= p.channels;
           c += 4 * VF32_LANES) {
        window_channels(&p, rows, columns, c, y, 4, vtail_of(VF32_LANES), job);
      }
      for (; c < p.channels; c += VF32_LANES) {
        window_channels(&p, rows, columns, c, y, 1, tail_of_channels(p.channels), job);
      }
    }
  }
}

static void window_maximum(const struct ortlet_window *p) { window_rows(p, WINDOW_MAXIMUM); }
static void window_sum(const struct ortlet_window *p) { window_rows(p, WINDOW_SUM); }

/* Neighbouring outputs of a filter of any shape share the load of each weight, and hide each other's latency. */
enum { WEIGHED_COLUMNS = 7 };

/* For one vector of channels, which `x`, `w` and `y` point to. `columns` has each tap that some output needs. */
ALWAYS_INLINE void weigh_tile(const struct ortlet_window *p, struct taps rows, struct taps columns, const float *x,
                              const float *w, vf32 bias, ptrdiff_t outputs, float *y) {
  const ptrdiff_t stride = p->across.stride, pitch = stride * p->channels;
  vf32 sums[WEIGHED_COLUMNS];
  UNROLL
  for (int i = 0; i < WEIGHED_COLUMNS; i++) sums[i] = bias;
  for (ptrdiff_t down = rows.first, row = rows.position; down < rows.stop; down++, row += p->down.dilation) {
    for (ptrdiff_t layer = 0; layer < p->layers.count; layer++) {
      const float *weights = w + (down * taps_in_a_row(p) + layer * p->across.size) * VF32_LANES;
      ptrdiff_t column = columns.position;
      for (ptrdiff_t tap = columns.first; tap < columns.stop; tap++, column += p->across.dilation) {
        const vf32 weight = vf32_load(weights + tap * VF32_LANES);
        ptrdiff_t at = (row * p->width + column) * p->channels + layer * p->layers.pitch;
        if (__builtin_expect(column >= 0 && column + (WEIGHED_COLUMNS - 1) * stride < p->width, 1)) {
          UNROLL
          for (int i = 0; i < WEIGHED_COLUMNS; i++) sums[i] = vf32_fma(vf32_load(x + at + i * pitch), weight, sums[i]);
        } else {
          UNROLL
          for (int i = 0; i < WEIGHED_COLUMNS; i++, at += pitch) {
            if ((size_t)(column + i * stride) < (size_t)p->width)
              sums[i] = vf32_fma(vf32_load(x + at), weight, sums[i]);
          }
        }
      }
    }
  }
  UNROLL
  for (int i = 0; i < WEIGHED_COLUMNS; i++) {
    if (i < outputs) vf32_store(y + i * p->channels, vf32_clamp(sums[i], vf32_splat(p->low), vf32_splat(p->high)));
  }
}

static void weigh_tiles(const struct ortlet_window *arguments) {
  const struct ortlet_window p = *arguments; /* a copy, which stores to y cannot change */
  EXPECT(is_window_axis(p.down) && is_window_axis(p.across) && p.first_row >= 0 && is_filter(&p));
  for (ptrdiff_t row = p.first_row; row < p.stop_row; row++) {
    const struct taps rows = taps_inside(&p.down, row, p.height);
    for (ptrdiff_t column = 0; column < p.output_width; column += WEIGHED_COLUMNS) {
      const ptrdiff_t outputs = taps_over(p.output_width - column, 1, WEIGHED_COLUMNS);
      struct taps columns = taps_inside(&p.across, column, p.width);
      columns.first = taps_inside(&p.across, column + outputs - 1, p.width).first;
      columns.position = column * p.across.stride - p.across.padding + columns.first * p.across.dilation;
      float *y = p.y + (row * p.output_width + column) * p.channels;
      for (ptrdiff_t c = 0; c < p.channels; c += VF32_LANES) {
        const ptrdiff_t channel = whole_vector_at(c, p.channels);
        const vf32 bias = p.bias != NULL ? vf32_load(p.bias + channel) : vf32_zero();
        weigh_tile(&p, rows, columns, p.x + channel, p.w + c * p.down.size * taps_in_a_row(&p), bias, outputs,
                   y + channel);
      }
    }
  }
}

__attribute__((noinline)) static void window_depthwise(const struct ortlet_window *p) {
  /* A tile reaches past its last output, which with a huge stride could overflow. */
  if (p->channels >= VF32_LANES && p->output_width > WEIGHED_COLUMNS / 2 && p->across.stride <= p->width) {
    weigh_tiles(p);
  } else {
    window_rows(p, WINDOW_WEIGHTED);
  }
}

/* The sliding kernels make a tile of outputs, a dilation apart, for one vector of channels. They load each input once
 * for all the outputs that it touches. A row of sums, seven weights and an input fit in sixteen registers. */
enum { SLIDING_COLUMNS = 7, SLIDING_ROWS = VECTOR_REGISTERS / 16 };

/* Where a layer's inputs come from: there is only one, its own image, a lane of each group, or one float for all. */
enum layering { ONE_LAYER, LAYER_IMAGES, LAYER_LANES, LAYER_FLOATS };

/* What is known when a kernel is compiled. */
struct sliding_form {
  int size, stride;
  enum layering layering;
  uint32_t certain; /* bits of the tile's `present` that are known to be set; if any are, the tile is whole */
};

struct sliding_tile {
  const struct ortlet_window *window; /* not a copy, so that its bounds are read late and take no registers till then */
  uintptr_t x;                        /* the first input of its first row in the image, even if that column is not */
  uintptr_t y;
  ptrdiff_t count;         /* of such tiles, side by side */
  ptrdiff_t pitch;         /* floats between two columns, of inputs and of outputs */
  ptrdiff_t rows, columns; /* how much of it is output */
  ptrdiff_t first, stop;   /* its rows of inputs that are in the image */
  uint32_t present;        /* bit j says that its input column j is */
};

typedef vf32 sliding_sums[SLIDING_ROWS][SLIDING_COLUMNS];

/* Adds one row of inputs to the rows of sums from `first` up to `stop`. `w` is the first of those rows' weights. */
ALWAYS_INLINE void slide_along(const struct ortlet_window *p, const struct sliding_tile *tile, struct sliding_form form,
                               uintptr_t row, vtail tail, const float *w, sliding_sums sums, int first, int stop) {
  vi32 member = vi32_permutation(vi32_lane_numbers() & -(int32_t)p->layers.size);
  ptrdiff_t layers = form.layering == ONE_LAYER ? 1 : p->layers.count;
  do {
    vf32 weights[SLIDING_ROWS][7];
    UNROLL
    for (int r = first; r < stop; r++) {
      UNROLL
      for (int tap = 0; tap < form.size; tap++) {
        weights[r][tap] = vf32_load(w + (tap - (r - first) * p->down.stride * taps_in_a_row(p)) * VF32_LANES);
      }
    }
    uintptr_t x = row;
    UNROLL
    for (int j = 0; j < (SLIDING_COLUMNS - 1) * form.stride + form.size; j++, x += tile->pitch * sizeof(float)) {
      KEEP_IN_REGISTER(x);
      if (!(form.certain >> j & 1) && __builtin_expect(!(tile->present >> j & 1), 0)) continue;
      vf32 value =
          form.layering == LAYER_FLOATS ? vf32_splat(*(const float *)x) : vf32_load_tail((const float *)x, tail);
      if (form.layering == LAYER_LANES) value = vf32_permute(value, member);
      UNROLL
      for (int tap = j % form.stride; tap < form.size; tap += form.stride) {
        const int column = (j - tap) / form.stride;
        if (tap > j || column >= SLIDING_COLUMNS) continue;
        UNROLL
        for (int r = first; r < stop; r++) {
          sums[r][column] = vf32_fma(value, weights[r][tap], sums[r][column]);
          if (VECTOR_REGISTERS == 16) KEEP_IN_ORDER(sums[r][column]);
        }
      }
    }
    row += (form.layering == LAYER_FLOATS ? 1 : p->layers.pitch) * sizeof(float);
    w += form.size * VF32_LANES, member += NEXT_LANE;
  } while (--layers != 0);
}

ALWAYS_INLINE void slide_tile(const struct ortlet_window *p, const struct sliding_tile *tile, struct sliding_form form,
                              ptrdiff_t channel, vtail tail, const float *w) {
  const vf32 bias = p->bias != NULL ? vf32_load_tail(p->bias + channel, tail) : vf32_zero();
  sliding_sums sums;
  UNROLL
  for (int i = 0; i < SLIDING_ROWS * SLIDING_COLUMNS; i++) sums[i / SLIDING_COLUMNS][i % SLIDING_COLUMNS] = bias;

  /* Input row i is tap i of the upper outputs, and tap i - down.stride of the lower ones. */
  const ptrdiff_t lower = tile->rows > 1 ? p->down.stride : PTRDIFF_MAX, w_pitch = taps_in_a_row(p) * VF32_LANES;
  uintptr_t x = tile->x + channel * sizeof(float);
  for (ptrdiff_t i = tile->first; i < tile->stop; i++, x += p->down.dilation * p->width * p->channels * sizeof(float)) {
    if (SLIDING_ROWS > 1 && i >= lower) {
      if (i < p->down.size) {
        slide_along(p, tile, form, x, tail, w + i * w_pitch, sums, 0, SLIDING_ROWS);
      } else {
        slide_along(p, tile, form, x, tail, w + (i - lower) * w_pitch, sums, 1, SLIDING_ROWS);
      }
    } else if (SLIDING_ROWS == 1 || i < p->down.size) {
      slide_along(p, tile, form, x, tail, w + i * w_pitch, sums, 0, 1);
    }
  }

  const vf32 low = vf32_splat(tile->window->low), high = vf32_splat(tile->window->high);
  UNROLL
  for (int r = 0; r < SLIDING_ROWS; r++) {
    if (r > 0 && r >= tile->rows) break;
    uintptr_t y = tile->y + (r * p->output_width * p->channels + channel) * sizeof(float);
    UNROLL
    for (int column = 0; column < SLIDING_COLUMNS; column++, y += tile->pitch * sizeof(float)) {
      KEEP_IN_REGISTER(y);
      if (!form.certain && __builtin_expect(column >= tile->columns, 0)) break;
      vf32_store_tail((float *)y, vf32_clamp(sums[r][column], low, high), tail);
    }
  }
}

/* Only AVX-512 has partial vectors for free. Elsewhere the general kernel takes so few channels. */
enum { FEWEST_SLIDING_CHANNELS = VF32_LANES == 16 ? 1 : VF32_LANES };

ALWAYS_INLINE void slide_channels(const struct ortlet_window *p, struct sliding_tile tile, struct sliding_form form) {
  const vtail tail = tail_of_channels(FEWEST_SLIDING_CHANNELS < VF32_LANES ? p->channels : VF32_LANES);
  const ptrdiff_t last = p->channels > VF32_LANES ? p->channels - VF32_LANES : 0;
  do {
    const float *w = p->w;
    for (ptrdiff_t c = 0; c < p->channels; c += VF32_LANES, w += p->down.size * taps_in_a_row(p) * VF32_LANES) {
      slide_tile(p, &tile, form, c < last ? c : last, tail, w);
    }
    tile.x += SLIDING_COLUMNS * form.stride * tile.pitch * sizeof(float);
    tile.y += SLIDING_COLUMNS * tile.pitch * sizeof(float);
  } while (--tile.count != 0);
}

typedef void (*sliding_kernel)(const struct ortlet_window *, const struct sliding_tile *);

/* Tiles that are whole, and lack inputs only at their ends, are most. Their kernel has fewer branches. */
static inline uint32_t middle_columns(int size, int stride) {
  return ((1u << ((SLIDING_COLUMNS - 1) * stride + size - size / 2)) - 1) & ~0u << size / 2;
}

__attribute__((noinline)) static void slide_rows(const struct ortlet_window *p, sliding_kernel whole,
                                                 sliding_kernel any) {
  EXPECT(is_window_axis(p->down) && is_window_axis(p->across) && p->first_row >= 0 && p->first_row <= p->stop_row);
  EXPECT(is_filter(p) && (p->across.stride == 1 || p->across.dilation == 1));
  /* A tile is no wider than the image allows, so that a huge dilation cannot make its span overflow. */
  const ptrdiff_t dilation = p->across.dilation, widest = taps_over(p->output_width, dilation, SLIDING_COLUMNS);
  const ptrdiff_t band = widest * dilation;
  const ptrdiff_t rows = p->down.dilation == 1 ? SLIDING_ROWS : 1; /* dilated neighbours share no inputs */
  const uint32_t middle = middle_columns(p->across.size, p->across.stride);
  struct ortlet_window_axis down = p->down, across = p->across; /* as those of a whole tile */
  across.size += (widest - 1) * across.stride;
  /* Up to this column, a tile is whole and reaches no padding on the right. */
  const ptrdiff_t room = (p->width + across.padding - across.size) / across.stride;
  const ptrdiff_t inner = room < p->output_width - SLIDING_COLUMNS ? room : p->output_width - SLIDING_COLUMNS;
  struct sliding_tile tile = {.window = p, .pitch = dilation * p->channels};
  for (ptrdiff_t row = p->first_row; row < p->stop_row; row += rows) {
    tile.rows = p->stop_row - row < rows ? p->stop_row - row : rows;
    down.size = p->down.size + (tile.rows - 1) * down.stride;
    const struct taps inputs = taps_inside(&down, row, p->height);
    tile.first = inputs.first, tile.stop = p->layers.count != 0 ? inputs.stop : 0;
    for (ptrdiff_t start = 0; start < p->output_width; start += tile.count * band) {
      for (ptrdiff_t column = start; column < start + dilation && column < p->output_width; column++) {
        const struct taps columns = taps_inside(&across, column, p->width);
        const uintptr_t pixel = (uintptr_t)inputs.position * p->width + column * across.stride - across.padding;
        tile.x = (uintptr_t)p->x + pixel * p->channels * sizeof(float);
        tile.y = (uintptr_t)(p->y + (row * p->output_width + column) * p->channels);
        tile.columns = taps_over(p->output_width - column, dilation, SLIDING_COLUMNS);
        tile.present = (1u << columns.stop) - (1u << columns.first);
        tile.count = dilation == 1 && columns.first == 0 && column < inner ? (inner - column) / SLIDING_COLUMNS + 1 : 1;
        ((tile.present & middle) == middle && tile.columns == SLIDING_COLUMNS ? whole : any)(p, &tile);
      }
    }
  }
}

/* The copy is one that stores to y cannot change. */
#define DEFINE_TILE(name, ...)                                                       \
  static void name(const struct ortlet_window *p, const struct sliding_tile *tile) { \
    const struct ortlet_window window = *p;                                          \
    slide_channels(&window, *tile, (struct sliding_form){__VA_ARGS__});              \
  }

#define DEFINE_SLIDING(taps, step)                                                                             \
  DEFINE_TILE(whole_##taps##_by_##step, taps, step, ONE_LAYER, middle_columns(taps, step))                     \
  DEFINE_TILE(any_##taps##_by_##step, taps, step, LAYER_IMAGES, 0)                                             \
  static void sliding_##taps##_by_##step(const struct ortlet_window *p) {                                      \
    EXPECT(p->across.size == taps && p->across.stride == step);                                                \
    if (p->channels < FEWEST_SLIDING_CHANNELS) {                                                               \
      window_depthwise(p);                                                                                     \
    } else {                                                                                                   \
      slide_rows(p, VF32_LANES > 1 && p->layers.size == 1 ? whole_##taps##_by_##step : any_##taps##_by_##step, \
                 any_##taps##_by_##step);                                                                      \
    }                                                                                                          \
  }
DEFINE_SLIDING(3, 1)
DEFINE_SLIDING(3, 2)
DEFINE_SLIDING(5, 1)
DEFINE_SLIDING(5, 2)
DEFINE_SLIDING(7, 1)

static inline bool are_groups(const struct ortlet_window *p) {
  const struct ortlet_window_layers layers = p->layers;
  return layers.count == layers.size && layers.pitch == 0 && VF32_LANES % layers.size == 0 &&
         p->channels % layers.size == 0 && p->channels >= VF32_LANES;
}

#define DEFINE_GROUPED(step)                                                    \
  DEFINE_TILE(lanes_by_##step, 3, step, LAYER_LANES, 0)                         \
  DEFINE_TILE(floats_by_##step, 3, step, LAYER_FLOATS, 0)                       \
  static void grouped_by_##step(const struct ortlet_window *p) {                \
    EXPECT(p->across.size == 3 && p->across.stride == step && are_groups(p));   \
    const bool is_wide = VF32_LANES < 16 && p->layers.size == VF32_LANES;       \
    const sliding_kernel kernel = is_wide ? floats_by_##step : lanes_by_##step; \
    slide_rows(p, kernel, kernel);                                              \
  }
DEFINE_GROUPED(1)
DEFINE_GROUPED(2)

#define SLIDING_KERNELS                                                                               \
  {KEPT(sliding_3, sliding_3_by_1), KEPT(sliding_3, sliding_3_by_2), KEPT(sliding_5, sliding_5_by_1), \
   KEPT(sliding_5, sliding_5_by_2), KEPT(sliding_7, sliding_7_by_1)}
#define GROUPED_KERNELS {KEPT(sliding_groups, grouped_by_1), KEPT(sliding_groups, grouped_by_2)}
#define WINDOW_KERNELS                                                                                           \
  {KEPT(window_maximum, window_maximum), KEPT(window_sum, window_sum), KEPT(window_depthwise, window_depthwise), \
   SLIDING_KERNELS, GROUPED_KERNELS}
