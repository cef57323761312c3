/* Sums of bytes, which are added in 16 bits for as long as that is exact. */
#include "routines/routine.h"

typedef uint16_t pairs __attribute__((vector_size(16), aligned(1), may_alias)); /* of bytes */

enum { VECTOR = sizeof(pairs), MOST_TERMS = UINT16_MAX / UINT8_MAX };

/* Adds to y[16] the columns of n rows. */
static void add_columns(ptrdiff_t n, const uint8_t *x, ptrdiff_t stride, uint8_t flip, int64_t *y) {
  while (n != 0) {
    pairs even = {0}, odd = {0};
    const ptrdiff_t count = n < MOST_TERMS ? n : MOST_TERMS;
    _Pragma("GCC unroll 2") for (ptrdiff_t i = 0; i < count; i++, x += stride) {
      const pairs bytes = *(const pairs *)x ^ (uint16_t)(flip * 0x101);
      even += bytes & 0xFF, odd += bytes >> 8;
    }
    for (int i = 0; i < VECTOR / 2; i++) y[2 * i] += even[i], y[2 * i + 1] += odd[i];
    n -= count;
  }
}

static int64_t sum_of(ptrdiff_t n, const uint8_t *x, ptrdiff_t stride, uint8_t flip) {
  int64_t total = 0, columns[VECTOR] = {0};
  const ptrdiff_t folded = stride == 1 && n >= 2 * VECTOR ? n / VECTOR * VECTOR : 0;
  if (folded != 0) {
    add_columns(n / VECTOR, x, VECTOR, flip, columns);
    for (int i = 0; i < VECTOR; i++) total += columns[i];
  }
  for (ptrdiff_t i = folded; i < n; i++) total += x[i * stride] ^ flip;
  return total;
}

static bool prepare(struct ortlet_task *task) {
  task->cost = ortlet_elements(&task->operands[0]) + 4 * ortlet_elements(&task->operands[1]);
  return task->operands[0].type == TYPE_u8 || task->operands[0].type == TYPE_i8;
}

static const char *run(const struct ortlet_task *task, ptrdiff_t start, ptrdiff_t stop) {
  const ptrdiff_t n = task->operands[0].extents[1], width = task->operands[0].extents[2];
  const uint8_t flip = task->operands[0].type == TYPE_i8 ? 0x80 : 0; /* which makes each 128 larger */
  for (ptrdiff_t unit = start; unit < stop; unit++) {
    const uint8_t *x = (const uint8_t *)task->operands[0].data + unit * n * width;
    int64_t *y = (int64_t *)task->operands[1].data + unit * width;
    for (ptrdiff_t i = 0; i < width; i++) y[i] = -(int64_t)n * flip;
    ptrdiff_t i = 0;
    for (; i + VECTOR <= width; i += VECTOR) add_columns(n, x + i, width, flip, y + i);
    for (; i < width; i++) y[i] += sum_of(n, x + i, width, flip);
  }
  return NULL;
}

/* y[u, i] sums x[u, n, i]. */
const struct ortlet_routine ortlet_sum_bytes = {"sum_bytes", "*:uni > l:ui", 0, 1, prepare, run};
