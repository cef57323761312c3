/* Picks rows and columns of images in one pass, as resizing to the nearest pixel does. */
#include "routines/routine.h"
#include "ukernels/gather.h"

enum { IMAGES, ROWS, COLUMNS, RESULT };

typedef uint32_t four_words __attribute__((vector_size(16), aligned(4), may_alias));

/* What a thread works out once. */
struct columns {
  bool are_doubled; /* each comes twice, in order */
  ptrdiff_t offsets[];
};

static bool prepare(struct ortlet_task *task) {
  task->cost = 4 * ortlet_elements(&task->operands[RESULT]);
  task->scratch_bytes = sizeof(struct columns) + (double)task->operands[COLUMNS].extents[0] * sizeof(ptrdiff_t);
  return task->operands[IMAGES].type == task->operands[RESULT].type;
}

static const char *run(const struct ortlet_task *task, ptrdiff_t start, ptrdiff_t stop) {
  const struct ortlet_operand *x = &task->operands[IMAGES], *result = &task->operands[RESULT];
  const int64_t *rows = task->operands[ROWS].data, *sources = task->operands[COLUMNS].data;
  const ptrdiff_t height = result->extents[1], width = result->extents[2], pixel = x->extents[3] * x->itemsize;
  struct columns *columns = task->scratch;
  if (!task->resumes) {
    columns->are_doubled = pixel == 4 && x->itemsize == 4;
    for (ptrdiff_t i = 0; i < width; i++) {
      if (sources[i] < 0 || sources[i] >= x->extents[2]) return fault(task, "there is no column {}", sources[i], 0);
      columns->offsets[i] = (ptrdiff_t)sources[i] * pixel;
      columns->are_doubled &= sources[i] == i / 2;
    }
  }
  const char *last = NULL;
  char *y = (char *)result->data + start * width * pixel;
  for (ptrdiff_t image = start / height, row = start % height; start < stop; start++, y += width * pixel) {
    if (rows[row] < 0 || rows[row] >= x->extents[1]) return fault(task, "there is no row {}", rows[row], 0);
    const char *from = (const char *)x->data + (image * x->extents[1] + (ptrdiff_t)rows[row]) * x->extents[2] * pixel;
    if (from == last) {
      __builtin_memcpy(y, y - width * pixel, width * pixel);
    } else {
      ptrdiff_t i = 0;
      for (; columns->are_doubled && i + 8 <= width; i += 8) {
        const four_words v = *(const four_words *)(from + 2 * i);
        *(four_words *)(y + 4 * i) = (four_words){v[0], v[0], v[1], v[1]};
        *(four_words *)(y + 4 * i + 16) = (four_words){v[2], v[2], v[3], v[3]};
      }
      if (i < width) ortlet_copy_slices(width - i, pixel, from, columns->offsets + i, y + i * pixel);
    }
    last = from;
    if (++row == height) image++, row = 0;
  }
  return NULL;
}

/* y[n, i, j] = x[n, rows[i], columns[j]] */
const struct ortlet_routine ortlet_grid = {"grid", "*:nhwc l:i l:j > *:nijc", 0, 2, prepare, run};
