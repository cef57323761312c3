/* Expands packed codes, in blocks that each have a zero point and a scale. */
#include "routines/routine.h"

typedef float two_floats __attribute__((vector_size(8), aligned(4)));

static bool prepare(struct ortlet_task *task) {
  const ptrdiff_t *book = task->operands[1].extents;
  task->cost = 4 * ortlet_elements(&task->operands[4]);
  return task->operands[0].itemsize == 1 && book[0] == 256;
}

static const char *run(const struct ortlet_task *task, ptrdiff_t start, ptrdiff_t stop) {
  const ptrdiff_t n = task->operands[0].extents[1], each = task->operands[1].extents[1];
  const float *book = task->operands[1].data, *zeros = task->operands[2].data, *scales = task->operands[3].data;
  const uint8_t *codes = (const uint8_t *)task->operands[0].data + start * n;
  float *y = (float *)task->operands[4].data + start * n * each;
  for (ptrdiff_t block = start; block < stop; block++) {
    const float zero = zeros[block * task->operands[2].strides[0]], scale = scales[block];
    ptrdiff_t left = n;
    for (; each == 2 && left >= 2; left -= 2, codes += 2, y += 4) {
      const two_floats a = ((const two_floats *)book)[codes[0]], b = ((const two_floats *)book)[codes[1]];
      *(four_floats *)y = ((four_floats){a[0], a[1], b[0], b[1]} - zero) * scale;
    }
    for (; each == 4 && left != 0; left--, codes++, y += 4)
      *(four_floats *)y = (((const four_floats *)book)[*codes] - zero) * scale;
    for (; left != 0; left--, codes++) {
      for (ptrdiff_t i = 0; i < each; i++) *y++ = (book[*codes * each + i] - zero) * scale;
    }
  }
  return NULL;
}

/* y[u, n] = (book[codes[u, n]] - zeros[u]) * scales[u], where the book has the k numbers that each byte stands for. */
const struct ortlet_routine ortlet_codebook = {"codebook", "*:un f:bk f~:u f:u > f:unk", 0, 1, prepare, run};
