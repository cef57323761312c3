/* Non-maximum suppression. The candidates of a class are a heap, since most are never reached. */
#include "routines/routine.h"
#include "ukernels/overlap.h"

enum { BOXES, SCORES, LIMITS, KEPT_BOXES };
enum { IS_CENTRED };
enum { BOXES_IN_A_STRIP = 64 };

static inline bool outranks(int32_t a, int32_t b, const float *scores) {
  return scores[a] > scores[b] || (scores[a] == scores[b] && a < b);
}

static void sink(int32_t *heap, ptrdiff_t size, ptrdiff_t parent, const float *scores) {
  for (ptrdiff_t child; (child = 2 * parent + 1) < size; parent = child) {
    child += child + 1 < size && outranks(heap[child + 1], heap[child], scores);
    const int32_t sinking = heap[parent];
    if (!outranks(heap[child], sinking, scores)) return;
    heap[parent] = heap[child], heap[child] = sinking;
  }
}

/* From two opposite corners, or from a centre and a size. */
static inline struct ortlet_box read_box(const float *numbers, bool is_centred) {
  struct ortlet_box box;
  for (int axis = 0; axis < 2; axis++) {
    const float a = numbers[axis], b = numbers[2 + axis];
    box.low[axis] = is_centred ? a - b * 0.5f : b < a ? b : a;
    box.high[axis] = is_centred ? a + b * 0.5f : b > a ? b : a;
  }
  return box;
}

static int count_strips(ptrdiff_t boxes) {
  return boxes < ORTLET_MOST_STRIPS * BOXES_IN_A_STRIP ? (int)boxes / BOXES_IN_A_STRIP + 1 : ORTLET_MOST_STRIPS;
}

static ptrdiff_t count_blocks(ptrdiff_t boxes) { return boxes / ORTLET_BLOCK_BOXES + count_strips(boxes); }

static bool prepare(struct ortlet_task *task) {
  const ptrdiff_t n = task->operands[BOXES].extents[1], blocks = count_blocks(task->operands[KEPT_BOXES].extents[2]);
  task->cost = 16 * ortlet_elements(&task->operands[SCORES]);
  task->scratch_bytes = (double)n * sizeof(int32_t) + (double)blocks * sizeof(struct ortlet_box_block);
  return n <= INT32_MAX && task->operands[LIMITS].extents[0] != 0;
}

/* Spreads the strips over the candidates. */
static void begin_keeping(struct ortlet_kept_boxes *kept, const struct ortlet_task *task, const float *boxes,
                          const int32_t *candidates, ptrdiff_t count) {
  const ptrdiff_t most = task->operands[KEPT_BOXES].extents[2];
  const int strips = count_strips(count < most ? count : most);
  float low = __builtin_inff(), high = -low;
  for (ptrdiff_t i = 0; strips > 1 && i < count; i++) {
    const float start = read_box(boxes + 4 * (ptrdiff_t)candidates[i], task->numbers[IS_CENTRED]).low[0];
    low = start < low ? start : low, high = start > high ? start : high;
  }
  ortlet_begin_boxes(kept, task->scratch, strips, low, high);
}

static const char *run(const struct ortlet_task *task, ptrdiff_t start, ptrdiff_t stop) {
  const struct ortlet_operand *x = task->operands;
  const ptrdiff_t n = x[BOXES].extents[1], most = x[KEPT_BOXES].extents[2];
  const float *limits = x[LIMITS].data, overlap = limits[0], least = limits[x[LIMITS].extents[0] - 1];
  const bool takes_all = x[LIMITS].extents[0] == 1;
  if (!(overlap >= 0 && overlap <= 1)) return "the IoU threshold must be from 0 to 1";
  int32_t *heap = (int32_t *)((struct ortlet_box_block *)task->scratch + count_blocks(most));
  struct ortlet_kept_boxes kept_boxes;
  for (ptrdiff_t unit = start; unit < stop; unit++) {
    const float *scores = (const float *)x[SCORES].data + unit * n;
    const float *boxes = (const float *)x[BOXES].data + unit / x[SCORES].extents[1] * n * 4;
    int64_t *y = (int64_t *)x[KEPT_BOXES].data + unit * most;
    ptrdiff_t left = 0, kept = 0;
    for (ptrdiff_t i = 0; i < n; i++) heap[left] = (int32_t)i, left += takes_all | (scores[i] > least);
    begin_keeping(&kept_boxes, task, boxes, heap, left);
    for (ptrdiff_t i = left / 2; i-- != 0;) sink(heap, left, i, scores);
    while (left != 0 && kept < most) {
      const struct ortlet_box box = read_box(boxes + 4 * (y[kept] = heap[0]), task->numbers[IS_CENTRED]);
      heap[0] = heap[--left];
      sink(heap, left, 0, scores);
      kept += ortlet_keep_box(&kept_boxes, box, overlap);
    }
    while (kept < most) y[kept++] = -1;
  }
  return NULL;
}

/* y[image, class] = the best boxes that overlap no better one, in order of score and then filled up with -1. The limits
 * are the highest intersection over union that is allowed, then perhaps a score that a box must beat. */
const struct ortlet_routine ortlet_suppress = {"suppress", "f:bn4 f:bcn f:l > l:bck", 1, 2, prepare, run};
