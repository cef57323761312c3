#include "tester.h"
#include "ukernels/overlap.h"

static float area_of(struct ortlet_box box) { return (box.high[0] - box.low[0]) * (box.high[1] - box.low[1]); }

static bool overlaps(struct ortlet_box a, struct ortlet_box b, float limit) {
  const float height = fminf(a.high[0], b.high[0]) - fmaxf(a.low[0], b.low[0]);
  const float width = fminf(a.high[1], b.high[1]) - fmaxf(a.low[1], b.low[1]);
  return height > 0 && width > 0 && height * width / (area_of(a) + area_of(b) - height * width) > limit;
}

TEST_ONCE(keeps_what_a_plain_search_does) {
  enum { BOXES = 5 * ORTLET_BLOCK_BOXES };
  for (int variant = 0; variant < 200; variant++) {
    begin_case("variant %d", variant);
    const int strips = PICK(int, 1, 2, 5, ORTLET_MOST_STRIPS);
    struct ortlet_box_block *blocks = guarded((BOXES / ORTLET_BLOCK_BOXES + strips) * sizeof *blocks);
    struct ortlet_kept_boxes boxes;
    ortlet_begin_boxes(&boxes, blocks, strips, PICK(float, -6, 0, -INFINITY), PICK(float, 6, 0, NAN));
    struct ortlet_box kept[BOXES];
    const float limit = PICK(float, 0, 0.25f, 0.5f, 1);
    for (size_t i = 0, count = 0; i < BOXES; i++) {
      struct ortlet_box box;
      for (int axis = 0; axis < 2; axis++) {
        box.low[axis] = (float)random_below(12) - 6;
        box.high[axis] = box.low[axis] + (random_below(20) ? random_below(5) : PICK(float, NAN, INFINITY));
      }
      bool is_clear = true;
      for (size_t j = 0; j < count; j++) is_clear &= !overlaps(box, kept[j], limit);
      EXPECT(ortlet_keep_box(&boxes, box, limit) == is_clear);
      if (is_clear) kept[count++] = box;
    }
  }
}
