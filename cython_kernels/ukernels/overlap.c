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

void ortlet_begin_boxes(struct ortlet_kept_boxes *kept, struct ortlet_box_block *spare, int strips, float low,
                        float high) {
  EXPECT(strips >= 1 && strips <= ORTLET_MOST_STRIPS);
  kept->spare = spare, kept->strip_count = strips;
  kept->origin = low, kept->strips_in_a_unit = strips / (high - low);
  for (int i = 0; i < strips; i++) kept->strips[i] = (struct ortlet_strip){__builtin_inff(), -__builtin_inff()};
}

static void add_box(struct ortlet_kept_boxes *kept, struct ortlet_box box, float area) {
  const float place = (box.low[0] - kept->origin) * kept->strips_in_a_unit;
  struct ortlet_strip *strip = &kept->strips[place >= kept->strip_count ? kept->strip_count - 1
                                             : place > 0                ? (int)place
                                                                        : 0];
  const size_t i = strip->count++ % ORTLET_BLOCK_BOXES;
  if (i == 0) {
    __builtin_memset(kept->spare, 0, sizeof *kept->spare);
    *(strip->last ? &strip->last->next : &strip->first) = kept->spare;
    strip->last = kept->spare++;
  }
  for (int axis = 0; axis < 2; axis++) {
    strip->last->low[axis][i] = box.low[axis];
    strip->last->high[axis][i] = box.high[axis];
  }
  strip->last->area[i] = area;
  if (box.low[0] < strip->low) strip->low = box.low[0];
  if (box.high[0] > strip->high) strip->high = box.high[0];
}

bool ortlet_keep_box(struct ortlet_kept_boxes *kept, struct ortlet_box box, float limit) {
  EXPECT(limit >= 0);
  const float area = (box.high[0] - box.low[0]) * (box.high[1] - box.low[1]);
  for (const struct ortlet_strip *strip = kept->strips; strip != kept->strips + kept->strip_count; strip++) {
    if (!((box.low[0] < strip->high) & (strip->low < box.high[0]))) continue;
    for (const struct ortlet_box_block *block = strip->first; block != NULL; block = block->next) {
      if (overlaps(block, box, area, limit)) return false;
    }
  }
  add_box(kept, box, area);
  return true;
}
