/* Copies of short rows and narrow elements. Small tiles are transposed by riffling them, as one shuffles cards.
 *
 * A riffle of n elements takes position p to 2p mod (n - 1), and transposing a tile of a rows takes it to ap. So if a
 * is a power of two, that is log2(a) riffles, whatever the number of columns. If the columns are, it is riffles undone.
 */
#include <stdint.h>

#include "ukernels/contract.h"
#include "ukernels/copy.h"

enum { VECTOR = 16, MOST_VECTORS = 30, BUFFER_VECTORS = 256 }; /* in bytes, in a tile, and in the tiles done at once */
enum { LONGEST_SHORT_ROW = 128 };                              /* in bytes. A longer one repays a call of memcpy */

typedef uint8_t bytes __attribute__((vector_size(VECTOR), aligned(1), may_alias));
typedef uint16_t halves __attribute__((vector_size(VECTOR), aligned(1), may_alias));
typedef uint32_t words __attribute__((vector_size(VECTOR), aligned(1), may_alias));

#ifdef __clang__
#define SHUFFLE(T, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(T, a, b, ...) __builtin_shuffle(a, b, (T){__VA_ARGS__})
#endif
/* The places of a vector's worth of elements: in pairs that are `apart`, each pair `step` after the last. */
#define words_FROM(i, apart, step) i, i + apart, i + step, i + step + apart
#define halves_FROM(i, apart, step) words_FROM(i, apart, step), words_FROM(i + 2 * step, apart, step)
#define bytes_FROM(i, apart, step) halves_FROM(i, apart, step), halves_FROM(i + 4 * step, apart, step)

#ifdef __SSE2__ /* which takes three instructions to pick every other half */
#define UNDOES_QUICKLY(itemsize) ((itemsize) != 2)
#else
#define UNDOES_QUICKLY(itemsize) true
#endif

/* Where each vector of the first tile is, and how far on the next tile's are. */
struct tiles {
  char *first;
  ptrdiff_t step, at[MOST_VECTORS];
};

static void riffle(size_t itemsize, bool undoes, size_t pairs, size_t count, const struct tiles *from,
                   const struct tiles *to) {
  const ptrdiff_t x_step = from->step, y_step = to->step;
  for (size_t i = 0; i < pairs; i++) {
    const char *a = from->first + from->at[undoes ? 2 * i : i],
               *b = from->first + from->at[undoes ? 2 * i + 1 : i + pairs];
    char *c = to->first + to->at[undoes ? i : 2 * i], *d = to->first + to->at[undoes ? i + pairs : 2 * i + 1];
#define LOOP(T, second, apart, step)                                                        \
  for (ptrdiff_t left = count, x = 0, y = 0; left != 0; left--, x += x_step, y += y_step) { \
    const T u = *(const T *)(a + x), v = *(const T *)(b + x);                               \
    *(T *)(c + y) = SHUFFLE(T, u, v, T##_FROM(0, apart, step));                             \
    *(T *)(d + y) = SHUFFLE(T, u, v, T##_FROM(second, apart, step));                        \
  }
#define EITHER_WAY(T, lanes)     \
  if (undoes) {                  \
    LOOP(T, 1, 2, 4)             \
  } else {                       \
    LOOP(T, lanes / 2, lanes, 1) \
  }
    if (itemsize == 1) {
      EITHER_WAY(bytes, 16)
    } else if (itemsize == 2) {
      EITHER_WAY(halves, 8)
    } else {
      EITHER_WAY(words, 4)
    }
  }
}

/* Two riffles, with no memory between them. */
static void riffle_twice(size_t itemsize, bool undoes, size_t fours, size_t count, const struct tiles *from,
                         const struct tiles *to) {
  const ptrdiff_t x_step = from->step, y_step = to->step;
  for (size_t i = 0; i < fours; i++) {
    const char *a[4];
    char *c[4];
    for (size_t k = 0; k < 4; k++) {
      a[k] = from->first + from->at[undoes ? 4 * i + k : i + k * fours];
      c[k] = to->first + to->at[undoes ? i + k * fours : 4 * i + k];
    }
#undef LOOP
#define LOOP(T, second, apart, step)                                                        \
  for (ptrdiff_t left = count, x = 0, y = 0; left != 0; left--, x += x_step, y += y_step) { \
    const int near = apart == 2 ? 1 : 2, far = 3 - near;                                    \
    const T s = *(const T *)(a[0] + x), t = *(const T *)(a[near] + x);                      \
    const T u = *(const T *)(a[far] + x), v = *(const T *)(a[3] + x);                       \
    const T st_first = SHUFFLE(T, s, t, T##_FROM(0, apart, step));                          \
    const T st_second = SHUFFLE(T, s, t, T##_FROM(second, apart, step));                    \
    const T uv_first = SHUFFLE(T, u, v, T##_FROM(0, apart, step));                          \
    const T uv_second = SHUFFLE(T, u, v, T##_FROM(second, apart, step));                    \
    *(T *)(c[0] + y) = SHUFFLE(T, st_first, uv_first, T##_FROM(0, apart, step));            \
    *(T *)(c[far] + y) = SHUFFLE(T, st_first, uv_first, T##_FROM(second, apart, step));     \
    *(T *)(c[near] + y) = SHUFFLE(T, st_second, uv_second, T##_FROM(0, apart, step));       \
    *(T *)(c[3] + y) = SHUFFLE(T, st_second, uv_second, T##_FROM(second, apart, step));     \
  }
    if (itemsize == 1) {
      EITHER_WAY(bytes, 16)
    } else {
      EITHER_WAY(halves, 8)
    }
  }
}

/* Pixels of three words, as a photo's floats are, in one round instead of three. The planes are `pitch` apart. */
static void weave_threes(size_t n, char *planes, ptrdiff_t pitch, char *pixels, bool undoes) {
  typedef float quad __attribute__((vector_size(VECTOR), aligned(1), may_alias)); /* x86 mixes these in one step */
#define MIX(a, b, ...) SHUFFLE(words, a, b, __VA_ARGS__)
  for (size_t i = 0; i < n; i += 4) {
    if (i > n - 4) i = n - 4;
    quad *p = (quad *)(pixels + 12 * i), *r = (quad *)(planes + 4 * i);
    quad *g = (quad *)((char *)r + pitch), *b = (quad *)((char *)g + pitch);
    if (undoes) {
      const quad first = p[0], last = p[2], gb = MIX(first, p[1], 1, 2, 4, 5), rg = MIX(p[1], last, 2, 3, 5, 6);
      *r = MIX(first, rg, 0, 3, 4, 6), *g = MIX(gb, rg, 0, 2, 5, 7), *b = MIX(gb, last, 1, 3, 4, 7);
    } else {
      const quad rg = MIX(*r, *g, 0, 2, 4, 6), gb = MIX(*g, *b, 1, 3, 5, 7), br = MIX(*b, *r, 0, 2, 5, 7);
      p[0] = MIX(rg, br, 0, 2, 4, 6), p[1] = MIX(gb, rg, 0, 2, 5, 7), p[2] = MIX(br, gb, 1, 3, 5, 7);
    }
  }
}

static inline bool is_power_of_two(size_t n) { return (n & (n - 1)) == 0; }

/* For a tile whose rows have so many bytes, and are `pitch` apart. */
__attribute__((noinline)) static void place_vectors(struct tiles *tiles, size_t vectors, size_t row, ptrdiff_t pitch,
                                                    ptrdiff_t step) {
  for (size_t i = 0; i < vectors; i++) tiles->at[i] = (ptrdiff_t)(i * VECTOR / row) * pitch + i * VECTOR % row;
  tiles->step = step;
}

static bool riffle_plane(const struct ortlet_plane *p, const char *x, char *y) {
  const ptrdiff_t itemsize = p->itemsize, x_pitch = p->x_column_stride, y_pitch = p->y_row_stride;
  if (itemsize > 4 || p->x_row_stride != itemsize || p->y_column_stride != itemsize) return false;
  /* x has `height` rows of `width`. Where either is less than a vector, such rows must lie without gaps. */
  const ptrdiff_t height = p->columns, width = p->rows, lanes = VECTOR / itemsize;
  const bool is_low = height < lanes, is_narrow = width < lanes;
  const ptrdiff_t a = is_low ? height : lanes << (is_narrow && !is_power_of_two(width));
  const ptrdiff_t b = is_narrow ? width : lanes << (is_low && !is_power_of_two(height));
  if (a < 2 || b < 2 || height < a || width < b || height * width < 16 * lanes ||
      (is_low && y_pitch != height * itemsize) || (is_narrow && x_pitch != width * itemsize)) {
    return false;
  }
  if (itemsize == 4 && (a == 3 || b == 3)) {
    weave_threes(is_low ? width : height, is_low ? (char *)x : y, is_low ? x_pitch : y_pitch, is_low ? y : (char *)x,
                 is_narrow);
    return true;
  }
  const bool undoes = !is_power_of_two(a) || (is_power_of_two(b) && b < a && UNDOES_QUICKLY(itemsize));
  const ptrdiff_t vectors = a * b / lanes, at_once = BUFFER_VECTORS / vectors;
  char buffers[2][BUFFER_VECTORS * VECTOR] __attribute__((aligned(VECTOR)));
  struct tiles source, target, between[2];
  place_vectors(&source, vectors, b * itemsize, x_pitch, is_narrow ? a * x_pitch : b * itemsize);
  place_vectors(&target, vectors, a * itemsize, y_pitch, is_narrow ? a * itemsize : b * y_pitch);
  for (int i = 0; i < 2; i++) {
    place_vectors(&between[i], vectors, VECTOR, VECTOR, vectors * VECTOR);
    between[i].first = buffers[i];
  }
  for (ptrdiff_t i = 0, count = 1; i < height; i += is_narrow ? count * a : a) {
    if (i > height - a) i = height - a; /* a partial tile steps back over what is done */
    for (ptrdiff_t j = 0; j < width; j += count * b) {
      if (j > width - b) j = width - b;
      count = is_narrow ? (height - i) / a : (width - j) / b;
      if (count > at_once) count = at_once;
      source.first = (char *)x + i * x_pitch + j * itemsize, target.first = y + j * y_pitch + i * itemsize;
      const struct tiles *from = &source;
      for (ptrdiff_t left = undoes ? b : a; left > 1;) {
        const bool twice = left >= 4 && vectors % 4 == 0 && itemsize < 4;
        left /= twice ? 4 : 2;
        const struct tiles *to = left == 1 ? &target : &between[from == between];
        (twice ? riffle_twice : riffle)(itemsize, undoes, vectors >> (1 + twice), count, from, to);
        from = to;
      }
    }
  }
  return true;
}

/* Rows of at least `piece` bytes, in pieces of which the last steps back. */
static inline __attribute__((always_inline)) void copy_rows(struct ortlet_plane p, size_t piece, const char *x,
                                                            char *y) {
  const size_t last = p.columns * p.itemsize - piece;
  for (; p.rows != 0; p.rows--, x += p.x_row_stride, y += p.y_row_stride) {
    for (size_t i = 0; i < last; i += piece) __builtin_memcpy(y + i, x + i, piece);
    __builtin_memcpy(y + last, x + last, piece);
  }
}

bool ortlet_copy_narrow_plane(const struct ortlet_plane *p, const char *x, char *y) {
  if (p->x_column_stride != (ptrdiff_t)p->itemsize || p->y_column_stride != p->x_column_stride)
    return riffle_plane(p, x, y);
  const size_t row = p->columns * p->itemsize;
  if (row < 8 || row > LONGEST_SHORT_ROW) return false;
  if (row == 8) {
    ortlet_copy_run(p->rows, row, x, p->x_row_stride, y, p->y_row_stride);
  } else if (row < VECTOR) {
    copy_rows(*p, 8, x, y);
  } else {
    copy_rows(*p, VECTOR, x, y);
  }
  return true;
}
