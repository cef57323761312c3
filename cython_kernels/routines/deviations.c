/* The second pass of a variance, which writes nothing but the sums. */
#include "routines/routine.h"

enum { WIDE_ROW = 64 }; /* a whole number of vectors on every processor */

static bool prepare(struct ortlet_task *task) {
  task->cost = 3 * ortlet_elements(&task->operands[0]);
  return true;
}

/* Rows too narrow to fill the vectors are taken several at a time, as one wide row. The last may be shorter. */
static void sum_narrow(ortlet_deviations_kernel sum, size_t count, size_t n, const float *x, const float *centers,
                       float *y) {
  const size_t joined = WIDE_ROW / count, width = joined * count, rest = n % joined * count;
  float repeated[WIDE_ROW], sums[2 * WIDE_ROW];
  for (size_t i = 0; i < width; i++) repeated[i] = i < count ? centers[i] : repeated[i - count];
  sum(width, n / joined, x, repeated, sums);
  sum(rest, 1, x + n / joined * width, repeated, sums + width);
  for (size_t i = width + rest; i-- > count;) sums[i - count] += sums[i];
  __builtin_memcpy(y, sums, count * sizeof *y);
}

static const char *run(const struct ortlet_task *task, ptrdiff_t start, ptrdiff_t stop) {
  const ptrdiff_t n = task->operands[0].extents[1], count = task->operands[0].extents[2];
  for (ptrdiff_t unit = start; unit < stop; unit++) {
    const float *x = (const float *)task->operands[0].data + unit * n * count;
    const float *centers = (const float *)task->operands[1].data + unit * count;
    float *y = (float *)task->operands[2].data + unit * count;
    if (2 * count <= WIDE_ROW) {
      sum_narrow(task->kernels->sum_deviations, count, n, x, centers, y);
    } else {
      task->kernels->sum_deviations(count, n, x, centers, y);
    }
  }
  return NULL;
}

/* y[outer, inner] = the sum over n of (x[outer, n, inner] - centers[outer, inner])^2 */
const struct ortlet_routine ortlet_deviations = {"deviations", "f:oni f:oi > f:oi", 0, 1, prepare, run};
