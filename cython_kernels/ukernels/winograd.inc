/* Toom-Cook matrices. Column j of an output matrix holds the powers of point j. Row j of an input matrix holds the
 * coefficients of the product of (x - p) over all other points p. The last point is infinity. The weights' matrix is
 * made from the same points in lowering/convolution/winograd.py. Point 0 has the sign that makes its weight
 * the first tap itself. */

/* Points 0, 1, -1. */
static const float input_matrix_4[4][8] = {{-1, 0, 1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, -1, 0, 1}};
static const float output_matrix_4[2][8] = {{-1, 1, 1, 0}, {0, 1, -1, 1}};

/* Points 0, 1, -1, 1/2, -2, which lose less precision than the usual 0, 1, -1, 2, -2. */
static const float input_matrix_6[6][8] = {{1, -1.5f, -2, 1.5f, 1, 0}, {0, -1, 0.5f, 2.5f, 1, 0},
                                           {0, 1, -2.5f, 0.5f, 1, 0},  {0, -2, -1, 2, 1, 0},
                                           {0, 0.5f, -1, -0.5f, 1, 0}, {0, 1, -1.5f, -2, 1.5f, 1}};
static const float output_matrix_6[4][8] = {
    {1, 1, 1, 1, 1, 0}, {0, 1, -1, 0.5f, -2, 0}, {0, 1, 1, 0.25f, 4, 0}, {0, 1, -1, 0.125f, -8, 1}};

/* Points 0, 1, -1, 2, -2, 1/2, -1/2, which are precise enough along one axis only. */
static const float input_matrix_8[8][8] = {
    {-1, 0, 5.25f, 0, -5.25f, 0, 1, 0},        {0, 1, 1, -4.25f, -4.25f, 1, 1, 0},
    {0, -1, 1, 4.25f, -4.25f, -1, 1, 0},       {0, 0.5f, 0.25f, -2.5f, -1.25f, 2, 1, 0},
    {0, -0.5f, 0.25f, 2.5f, -1.25f, -2, 1, 0}, {0, 2, 4, -2.5f, -5, 0.5f, 1, 0},
    {0, -2, 4, 2.5f, -5, -0.5f, 1, 0},         {0, -1, 0, 5.25f, 0, -5.25f, 0, 1}};
static const float output_matrix_8[4][8] = {{-1, 1, 1, 1, 1, 1, 1, 0},
                                            {0, 1, -1, 2, -2, 0.5f, -0.5f, 0},
                                            {0, 1, 1, 4, 4, 0.25f, 0.25f, 0},
                                            {0, 1, -1, 8, -8, 0.125f, -0.125f, 1}};

static inline bool is_tile(const struct ortlet_winograd_output *p, size_t rows, size_t columns) {
  return p->channels >= VF32_LANES && p->rows >= 1 && p->rows <= rows && p->columns >= 1 && p->columns <= columns &&
         (p->residual == NULL ||
          are_apart(p->residual, p->channels * sizeof(float), p->y, p->channels * sizeof(float)));
}

ALWAYS_INLINE void finish_pixel(const struct ortlet_winograd_output *p, size_t at, size_t channel, vf32 value) {
  if (p->bias != NULL) value += vf32_load(p->bias + channel);
  if (p->residual != NULL) value += vf32_load(p->residual + at + channel);
  vf32_store(p->y + at + channel, vf32_clamp(value, vf32_splat(p->low), vf32_splat(p->high)));
}

static void replace_pixel(const struct ortlet_winograd_output *p, size_t at, const float *sums) {
  EXPECT(p->channels >= VF32_LANES);
  for (size_t c = 0; c < p->channels; c += VF32_LANES) {
    const size_t channel = whole_vector_at(c, p->channels);
    finish_pixel(p, at, channel, vf32_load(sums + channel));
  }
}

/* A pixel's energy is the sum of its channels' squares, and it is swamped if the tile's mean is this many times more.
 * The most seen in ResNet18, piper, PP-OCRv4 and magika is 16. */
#define SWAMPING_RATIO 32.0f
/* Where energies start, which keeps them clear of slow subnormal numbers and makes a tile of zeros even. */
#define LEAST_ENERGY 0x1p-125f

/* An outlier may meet only zero weights in this tile, and still be mixed in. So one product counts as a further pixel:
 * that of point 1/2, or else 1, which all inner inputs reach. It has about a pixel's energy for each product. */
#define WITNESS(points) ((points) - 3)

/* Every comparison fails if the total is not finite. */
__attribute__((noinline)) static unsigned judge_each_pixel(const float *energies, size_t rows, size_t columns,
                                                           size_t pitch, float total) {
  for (size_t row = 0; row < rows; row++) {
    for (size_t column = 0; column < columns; column++) total += energies[row * pitch + column];
  }
  unsigned swamped = 0;
  for (size_t row = 0; row < rows; row++) {
    for (size_t column = 0; column < columns; column++) {
      const int is_loud = energies[row * pitch + column] * (SWAMPING_RATIO * (int)(rows * columns)) > total;
      swamped |= !is_loud << (row * ORTLET_TILE_PITCH + column);
    }
  }
  return swamped;
}

/* No pixel has less than the least of each lane, which clears nearly every whole tile with one sum across lanes. */
ALWAYS_INLINE unsigned swamped_pixels(const struct ortlet_winograd_output *p, const vf32 *energies, int count,
                                      int pitch, vf32 witness) {
  vf32 least[4], total[4];
  UNROLL
  for (int i = 0; i < count; i++) {
    least[i % 4] = i < 4 ? energies[i] : vf32_at_most(least[i % 4], energies[i]);
    total[i % 4] = i < 4 ? energies[i] : total[i % 4] + energies[i];
  }
  const vf32 floor = vf32_at_most(vf32_at_most(least[0], least[1]), vf32_at_most(least[2], least[3]));
  const vf32 lead = floor * (SWAMPING_RATIO * count) - ((total[0] + total[1]) + (total[2] + total[3]) + witness);
  if (vf32_sum(lead) > 0) return 0;
  float sums[16];
  UNROLL
  for (int i = 0; i < count; i++) sums[i] = vf32_sum(energies[i]);
  return judge_each_pixel(sums, p->rows, p->columns, pitch, vf32_sum(witness));
}

/* The coefficients are constants once this is inlined, so zeros and ones cost nothing. Every row above has a one. */
ALWAYS_INLINE vf32 combine(const float *coefficients, const vf32 *terms, int count) {
  int first = 0;
  UNROLL
  for (int i = 0; i < count; i++) first = coefficients[i] == 1 ? i : first;
  vf32 sum = terms[first];
  UNROLL
  for (int i = 0; i < count; i++) {
    const float c = coefficients[i];
    if (i == first || c == 0) continue;
    sum = c == 1 ? sum + terms[i] : c == -1 ? sum - terms[i] : vf32_fma(terms[i], vf32_splat(c), sum);
  }
  return sum;
}

/* A tile does not fit in sixteen registers. Loops put it in memory once, where a compiler would spill it many times. */
#if VECTOR_REGISTERS == 32
#define UNROLL_IF_IT_FITS UNROLL
#else
#define UNROLL_IF_IT_FITS KEEP_ROLLED
#endif

ALWAYS_INLINE void winograd_input(size_t channels, const float **pixels, size_t offset, float *transformed, int side,
                                  const float matrix[][8]) {
  EXPECT(channels >= VF32_LANES);
  for (size_t c = 0; c < channels; c += VF32_LANES) {
    const size_t channel = whole_vector_at(c, channels);
    vf32 halfway[6][6];
    UNROLL_IF_IT_FITS
    for (int column = 0; column < side; column++) {
      vf32 terms[6];
      UNROLL
      for (int row = 0; row < side; row++) terms[row] = vf32_load(pixels[row * side + column] + offset + channel);
      UNROLL
      for (int row = 0; row < side; row++) halfway[row][column] = combine(matrix[row], terms, side);
    }
    float *out = transformed + channel;
    UNROLL_IF_IT_FITS
    for (int row = 0; row < side; row++) {
      UNROLL
      for (int column = 0; column < side; column++, out += channels) {
        KEEP_IN_REGISTER(out);
        vf32_store(out, combine(matrix[column], halfway[row], side));
      }
    }
  }
}

ALWAYS_INLINE unsigned winograd_output(const struct ortlet_winograd_output *arguments, int tile,
                                       const float matrix[][8]) {
  EXPECT(is_tile(arguments, tile, tile));
  const struct ortlet_winograd_output p = *arguments; /* a copy, which stores to y cannot change */
  const int side = tile + 2;
  vf32 energies[16], witness = vf32_splat(LEAST_ENERGY * side * side);
  UNROLL
  for (int i = 0; i < tile * tile; i++) energies[i] = vf32_splat(LEAST_ENERGY);
  for (size_t c = 0; c < p.channels; c += VF32_LANES) {
    const size_t channel = whole_vector_at(c, p.channels);
    const float *in = p.products + channel;
    const vf32 seen = vf32_load(in + WITNESS(side) * (side + 1) * p.channels);
    witness = vf32_fma(seen, seen, witness);
    vf32 halfway[4][6];
    KEEP_ROLLED
    for (int row = 0; row < side; row++) {
      vf32 terms[6];
      UNROLL
      for (int column = 0; column < side; column++, in += p.channels) {
        KEEP_IN_REGISTER(in);
        terms[column] = vf32_load(in);
      }
      UNROLL
      for (int column = 0; column < tile; column++) halfway[column][row] = combine(matrix[column], terms, side);
    }
    KEEP_ROLLED
    for (size_t column = 0; column < p.columns; column++) {
      size_t at = column * p.channels;
      UNROLL
      for (int row = 0; row < tile; row++, at += p.row_stride) {
        if (row > 0 && (size_t)row >= p.rows) continue;
        const vf32 value = combine(matrix[row], halfway[column], side);
        energies[row * tile + column] = vf32_fma(value, value, energies[row * tile + column]);
        finish_pixel(&p, at, channel, value);
      }
    }
  }
  return swamped_pixels(&p, energies, tile * tile, tile, witness * (1.0f / (side * side)));
}

ALWAYS_INLINE void line_input(size_t channels, const float **pixels, float *transformed, int points,
                              const float matrix[][8]) {
  EXPECT(channels >= VF32_LANES);
  for (size_t c = 0; c < channels; c += VF32_LANES) {
    const size_t channel = whole_vector_at(c, channels);
    vf32 terms[8];
    UNROLL
    for (int i = 0; i < points; i++) terms[i] = vf32_load(pixels[i] + channel);
    UNROLL
    for (int i = 0; i < points; i++)
      vf32_store(transformed + i * channels + channel, combine(matrix[i], terms, points));
  }
}

ALWAYS_INLINE unsigned line_output(const struct ortlet_winograd_output *arguments, int points,
                                   const float matrix[][8]) {
  EXPECT(is_tile(arguments, 4, 1));
  const struct ortlet_winograd_output p = *arguments;
  vf32 energies[4], witness = vf32_splat(LEAST_ENERGY * points);
  UNROLL
  for (int i = 0; i < 4; i++) energies[i] = vf32_splat(LEAST_ENERGY);
  for (size_t c = 0; c < p.channels; c += VF32_LANES) {
    const size_t channel = whole_vector_at(c, p.channels);
    vf32 terms[8];
    UNROLL
    for (int i = 0; i < points; i++) terms[i] = vf32_load(p.products + i * p.channels + channel);
    witness = vf32_fma(terms[WITNESS(points)], terms[WITNESS(points)], witness);
    UNROLL
    for (size_t row = 0; row < 4; row++) {
      if (row >= p.rows) continue;
      const vf32 value = combine(matrix[row], terms, points);
      energies[row] = vf32_fma(value, value, energies[row]);
      finish_pixel(&p, row * p.row_stride, channel, value);
    }
  }
  return swamped_pixels(&p, energies, 4, 1, witness * (1.0f / points));
}

static void winograd_input_2(size_t channels, const float **pixels, size_t offset, float *transformed) {
  winograd_input(channels, pixels, offset, transformed, 4, input_matrix_4);
}
static void winograd_input_4(size_t channels, const float **pixels, size_t offset, float *transformed) {
  winograd_input(channels, pixels, offset, transformed, 6, input_matrix_6);
}
static unsigned winograd_output_2(const struct ortlet_winograd_output *p) {
  return winograd_output(p, 2, output_matrix_4);
}
static unsigned winograd_output_4(const struct ortlet_winograd_output *p) {
  return winograd_output(p, 4, output_matrix_6);
}

static void line_input_6(size_t channels, const float **pixels, float *transformed) {
  line_input(channels, pixels, transformed, 6, input_matrix_6);
}
static void line_input_8(size_t channels, const float **pixels, float *transformed) {
  line_input(channels, pixels, transformed, 8, input_matrix_8);
}
static unsigned line_output_6(const struct ortlet_winograd_output *p) { return line_output(p, 6, output_matrix_6); }
static unsigned line_output_8(const struct ortlet_winograd_output *p) { return line_output(p, 8, output_matrix_8); }

#define WINOGRAD_FORM(side, points)                                                         \
  {winograd_input_##side, winograd_output_##side, KEPT(winograd_line, line_input_##points), \
   KEPT(winograd_line, line_output_##points), replace_pixel}
#define WINOGRAD_KERNELS {WINOGRAD_FORM(2, 6), WINOGRAD_FORM(4, 8)}
