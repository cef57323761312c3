/* Products of rounded rows with weights of a few bits. The weights are the unsigned side here, so they take the place
 * of a dot product's inputs. */

enum { ROUNDED_TILE_ROWS = 4 };

static inline bool is_low_bit_panel(const struct ortlet_low_bit_weights *w) {
  return (w->bits == 2 || w->bits == 4 || w->bits == 8) && w->width % VF32_LANES == 0 && w->block_size != 0 &&
         w->block_size % 16 == 0;
}

ALWAYS_INLINE vf32 zero_points_at(const struct ortlet_low_bit_weights *w, size_t at) {
  return w->zeros != NULL ? vf32_load(w->zeros + at) : vf32_splat((float)(1 << (w->bits - 1)));
}

/* Adds one block of some rows to one vector of columns. */
ALWAYS_INLINE void rounded_block(const struct ortlet_low_bit_weights *w, const struct ortlet_rounded_rows *a,
                                 size_t first_row, size_t block, size_t column, float *y, int rows, int bits) {
  const int quads = 8 / bits, flip = QUADS_SIGNED_INPUTS && bits == 8 ? ORTLET_SIGN_BIT : 0;
  const bool small = bits < 8;
  const size_t depth = a->blocks * w->block_size;
  const int8_t *values = a->values + first_row * depth + block * w->block_size;
  const uint32_t *words = w->words + block * (w->block_size / 4 / quads) * w->width + column;
  vi32 sums[ROUNDED_TILE_ROWS] = {0};
  for (const int8_t *const stop = values + w->block_size; values != stop; values += 16) {
    UNROLL
    for (int i = 0; i < 4; i++) {
      const vi32 word = vi32_load(words + i / quads * w->width);
      const vbytes fields = (word >> i % quads * bits & vbytes_splat((1 << bits) - 1)) ^ vbytes_splat(flip);
      UNROLL
      for (int r = 0; r < rows; r++) {
        sums[r] = vquads_dot(sums[r], vquads_of_inputs(fields, small),
                             vquads_of_weights(vbytes_repeat_quad(values + r * depth + 4 * i), small), small);
      }
    }
    words += 4 / quads * w->width;
  }

  const vf32 scale = vf32_load(w->scales + block * w->width + column);
  const vf32 zero = zero_points_at(w, block * w->width + column) - (float)flip;
  UNROLL
  for (int r = 0; r < rows; r++) {
    const size_t at = (first_row + r) * a->blocks + block;
    float *total = y + (first_row + r) * w->width + column;
    const vf32 centred = vf32_fma(zero, vf32_splat(-a->sums[at]), VCONVERT(sums[r], vf32));
    vf32_store(total, vf32_fma(centred, scale * a->scales[at], vf32_load(total)));
  }
}

ALWAYS_INLINE void rounded_tile(const struct ortlet_low_bit_weights *w, const struct ortlet_rounded_rows *a,
                                size_t first_row, float *y, int rows, int bits) {
  for (size_t block = 0; block < a->blocks; block++) {
    for (size_t column = 0; column < w->width; column += VF32_LANES) {
      rounded_block(w, a, first_row, block, column, y, rows, bits);
    }
  }
}

static void multiply_low_bit(const struct ortlet_low_bit_weights *weights, const struct ortlet_rounded_rows *rows,
                             float *y) {
  EXPECT(is_low_bit_panel(weights) && weights->bits != 2);
  const struct ortlet_low_bit_weights w = *weights; /* copies, which stores to y cannot change */
  const struct ortlet_rounded_rows a = *rows;
  for (size_t i = 0; i < a.rows * w.width; i += VF32_LANES) vf32_store(y + i, vf32_zero());
  UNROLL
  for (int bits = 4; bits <= 8; bits *= 2) {
    if (w.bits != (size_t)bits) continue;
    size_t row = 0;
    for (; row + ROUNDED_TILE_ROWS <= a.rows; row += ROUNDED_TILE_ROWS) {
      rounded_tile(&w, &a, row, y, ROUNDED_TILE_ROWS, bits);
    }
    for (; row < a.rows; row++) rounded_tile(&w, &a, row, y, 1, bits);
  }
}
