/* The softmax of bytes, from a table. Unlike the float kernel's, its bits are the same on every processor. */
#include "routines/routine.h"

enum { FLOAT_TERMS = 64 }; /* that are added before their sum is widened */

static bool prepare(struct ortlet_task *task) {
  task->cost = 16 * ortlet_elements(&task->operands[0]);
  return task->operands[0].itemsize == 1 && task->operands[1].extents[0] == 256 && are_at_least(task->numbers, 1, 0);
}

/* Returns their sum. */
static double look_up_terms(ptrdiff_t n, const uint8_t *x, uint8_t flip, uint8_t top, const float *table, float *y) {
#define TERM(i) table[top - (x[i] ^ flip)]
  double total = 0;
  ptrdiff_t i = 0;
  while (i + 4 <= n) {
    four_floats sums = {0};
    for (const ptrdiff_t last = (n < i + FLOAT_TERMS ? n : i + FLOAT_TERMS) - 4; i <= last; i += 4) {
      sums += *(four_floats *)(y + i) = (four_floats){TERM(i), TERM(i + 1), TERM(i + 2), TERM(i + 3)};
    }
    total += (sums[0] + sums[2]) + (sums[1] + sums[3]);
  }
  for (; i < n; i++) total += y[i] = TERM(i);
  return total;
}

static const char *run(const struct ortlet_task *task, ptrdiff_t start, ptrdiff_t stop) {
  const ptrdiff_t n = task->operands[0].extents[1];
  const uint8_t flip = (int32_t)task->numbers[0];
  for (ptrdiff_t unit = start; unit < stop; unit++) {
    const uint8_t *x = (const uint8_t *)task->operands[0].data + unit * n;
    float *y = (float *)task->operands[2].data + unit * n;
    uint8_t top = 0;
    _Pragma("omp simd reduction(max : top)") for (ptrdiff_t i = 0; i < n; i++) {
      const uint8_t level = x[i] ^ flip;
      top = level > top ? level : top;
    }
    const float share = 1 / look_up_terms(n, x, flip, top, task->operands[1].data, y);
    _Pragma("omp simd") for (ptrdiff_t i = 0; i < n; i++) y[i] *= share;
  }
  return NULL;
}

/* The table has a term for each distance from the largest of a row. The number is the bits to flip in a byte, so that
 * a larger one stands for more. */
const struct ortlet_routine ortlet_byte_softmax = {"byte_softmax", "*:un f:t > f:un", 1, 1, prepare, run};
