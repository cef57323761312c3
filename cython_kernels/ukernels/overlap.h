/* Whether a box overlaps any of those that non-maximum suppression has kept. */
#ifndef ORTLET_UKERNELS_OVERLAP_H
#define ORTLET_UKERNELS_OVERLAP_H

#include <stdbool.h>
#include <stddef.h>

enum { ORTLET_BLOCK_BOXES = 16 };

struct ortlet_box {
  float low[2], high[2];
};

/* Boxes side by side, for vectors. The rest of the last block is empty boxes, which overlap nothing. */
struct ortlet_box_block {
  float low[2][ORTLET_BLOCK_BOXES], high[2][ORTLET_BLOCK_BOXES], area[ORTLET_BLOCK_BOXES];
};

/* Adds the box to the `count` in the blocks, unless its intersection over union with one of them is above `limit`,
 * which is not negative. Returns whether it did. */
bool ortlet_keep_box(struct ortlet_box_block *blocks, size_t count, struct ortlet_box box, float limit);

#endif
