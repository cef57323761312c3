/* Whether a box overlaps any of those that non-maximum suppression has kept. */
#ifndef ORTLET_UKERNELS_OVERLAP_H
#define ORTLET_UKERNELS_OVERLAP_H

#include <stdbool.h>
#include <stddef.h>

enum { ORTLET_BLOCK_BOXES = 16, ORTLET_MOST_STRIPS = 32 };

struct ortlet_box {
  float low[2], high[2];
};

/* Boxes side by side, for vectors. The rest of a strip's newest block is empty boxes, which overlap nothing. */
struct ortlet_box_block {
  float low[2][ORTLET_BLOCK_BOXES], high[2][ORTLET_BLOCK_BOXES], area[ORTLET_BLOCK_BOXES];
  struct ortlet_box_block *next;
};

/* Boxes are sorted into strips by where they begin on the first axis, and a new one meets only the strips that it
 * reaches. Detectors move each class's boxes far from the others', so that is few of them. */
struct ortlet_kept_boxes {
  struct ortlet_box_block *spare; /* a block for each strip, and one for each ORTLET_BLOCK_BOXES that are kept */
  float origin, strips_in_a_unit;
  int strip_count;
  struct ortlet_strip {
    float low, high; /* of all its boxes */
    struct ortlet_box_block *first, *last;
    size_t count;
  } strips[ORTLET_MOST_STRIPS];
};

/* Boxes are expected to begin between `low` and `high`. That and the number of strips change only the speed. */
void ortlet_begin_boxes(struct ortlet_kept_boxes *, struct ortlet_box_block *spare, int strips, float low, float high);

/* Adds the box, unless its intersection over union with a kept one is above `limit`, which is not negative. Returns
 * whether it did. */
bool ortlet_keep_box(struct ortlet_kept_boxes *, struct ortlet_box box, float limit);

#endif
