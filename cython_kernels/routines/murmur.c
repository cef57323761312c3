#include "routines/murmur.h"

#include "routines/routine.h"

static bool prepare(struct ortlet_task *task) {
  task->cost = 100 * ortlet_elements(&task->operands[0]);
  return task->numbers[0] >= 0 && task->numbers[0] <= UINT32_MAX;
}

static const char *run(const struct ortlet_task *task, ptrdiff_t start, ptrdiff_t stop) {
  const struct ortlet_operand *x = &task->operands[0];
  uint32_t *y = task->operands[1].data;
  for (ptrdiff_t i = start; i < stop; i++)
    y[i] = ortlet_murmur_hash((const char *)x->data + i * x->itemsize, x->itemsize, (uint32_t)task->numbers[0]);
  return NULL;
}

/* Hashes the bytes of each element. The number is the seed. */
const struct ortlet_routine ortlet_murmur = {"murmur", "*:u > i:u", 1, 1, prepare, run};
