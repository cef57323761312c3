/* Float products with weights that stay a few bits wide in memory. */

ALWAYS_INLINE vf32 weight_in_word(vi32 word, int shift, int bits) {
  return VCONVERT(word >> shift & ((1 << bits) - 1), vf32);
}

ALWAYS_INLINE void expand_bits(const struct ortlet_low_bit_weights *arguments, size_t first, size_t count, float *y,
                               int bits) {
  const struct ortlet_low_bit_weights w = *arguments; /* a copy, which stores to y cannot change */
  for (size_t k = first; k < first + count; k += 16, y += 16 * w.width) {
    const size_t block = k / w.block_size * w.width;
    for (size_t column = 0; column < w.width; column += VF32_LANES) {
      const vf32 scale = vf32_load(w.scales + block + column), zero = zero_points_at(&w, block + column);
      const uint32_t *words = w.words + k / 16 * (bits / 2) * w.width + column;
      float *row = y + column;
      for (int i = 0; i < bits / 2; i++, words += w.width) {
        const vi32 word = vi32_load(words);
        UNROLL
        for (int shift = 0; shift < 32; shift += bits) {
          vf32_store(row, (weight_in_word(word, shift, bits) - zero) * scale);
          row += w.width;
        }
      }
    }
  }
}

static void expand_weights(const struct ortlet_low_bit_weights *w, size_t first, size_t count, float *y) {
  EXPECT(is_low_bit_panel(w) && first % 16 == 0 && count % 16 == 0);
  UNROLL
  for (int bits = 2; bits <= 8; bits *= 2) {
    if (w->bits == (size_t)bits) expand_bits(w, first, count, y, bits);
  }
}

ALWAYS_INLINE void low_bit_row(const struct ortlet_low_bit_weights *w, size_t depth, const float *a, float *y,
                               int bits) {
  const size_t width = w->width, per_word = 32 / bits;
  for (size_t column = 0; column < width; column += VF32_LANES) vf32_store(y + column, vf32_zero());
  for (size_t first = 0, block = 0; first < depth; first += w->block_size, block += width) {
    const size_t stop = depth - first < w->block_size ? depth : first + w->block_size;
    for (size_t column = 0; column < width; column += VF32_LANES) {
      const vf32 zero = zero_points_at(w, block + column);
      const uint32_t *words = w->words + first / per_word * width + column;
      vf32 sums[2] = {vf32_zero(), vf32_zero()};
      for (size_t k = first; k < stop; k += per_word, words += width) {
        const vi32 word = vi32_load(words);
        UNROLL
        for (int i = 0; i < (int)per_word; i++) {
          sums[i % 2] = vf32_fma(weight_in_word(word, i * bits, bits) - zero, vf32_splat(a[k + i]), sums[i % 2]);
        }
      }
      vf32_store(y + column, vf32_fma(sums[0] + sums[1], vf32_load(w->scales + block + column), vf32_load(y + column)));
    }
  }
}

static void multiply_low_bit_row(const struct ortlet_low_bit_weights *w, size_t depth, const float *a, float *y) {
  EXPECT(is_low_bit_panel(w) && depth % 16 == 0);
  UNROLL
  for (int bits = 2; bits <= 8; bits *= 2) {
    if (w->bits == (size_t)bits) low_bit_row(w, depth, a, y, bits);
  }
}
