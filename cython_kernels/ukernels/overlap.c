#include "ukernels/overlap.h"

#include "ukernels/contract.h"

static inline float shared_length(float low, float high, float other_low, float other_high) {
  return (other_high < high ? other_high : high) - (other_low > low ? other_low : low);
}

static inline bool overlaps(const struct ortlet_box_block *block, struct ortlet_box box, float area, float limit) {
  const float top = box.low[0], left = box.low[1], bottom = box.high[0], right = box.high[1];
  int found = 0;
#pragma omp simd reduction(| : found)
  for (int i = 0; i < ORTLET_BLOCK_BOXES; i++) {
    const float height = shared_length(top, bottom, block->low[0][i], block->high[0][i]);
    const float width = shared_length(left, right, block->low[1][i], block->high[1][i]);
    const float shared = height * width;
    found |= (height > 0) & (width > 0) & (shared / (area + block->area[i] - shared) > limit);
  }
  return found;
}

bool ortlet_keep_box(struct ortlet_box_block *blocks, size_t count, struct ortlet_box box, float limit) {
  EXPECT(limit >= 0);
  const float area = (box.high[0] - box.low[0]) * (box.high[1] - box.low[1]);
  for (size_t i = 0; i * ORTLET_BLOCK_BOXES < count; i++) {
    if (overlaps(blocks + i, box, area, limit)) return false;
  }
  struct ortlet_box_block *last = blocks + count / ORTLET_BLOCK_BOXES;
  const size_t place = count % ORTLET_BLOCK_BOXES;
  if (place == 0) __builtin_memset(last, 0, sizeof *last);
  for (int axis = 0; axis < 2; axis++) {
    last->low[axis][place] = box.low[axis];
    last->high[axis][place] = box.high[axis];
  }
  last->area[place] = area;
  return true;
}
