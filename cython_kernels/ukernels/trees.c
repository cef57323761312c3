#include "ukernels/trees.h"

#include <stdbool.h>
#include <stddef.h>

#include "ukernels/contract.h"

#define FOR_LANES(lane) _Pragma("GCC unroll 8") for (int lane = 0; lane < ORTLET_TREE_LANES; lane++)

static inline __attribute__((always_inline)) void walk(const struct ortlet_tree_node *nodes, uint32_t first,
                                                       const uint64_t *keys, bool has_sets, const uint32_t *sets,
                                                       uint32_t *leaves) {
  uint32_t at[ORTLET_TREE_LANES], moved;
  FOR_LANES(lane) at[lane] = first + lane;
  do {
    moved = 0;
    FOR_LANES(lane) {
      const struct ortlet_tree_node node = nodes[at[lane]];
      EXPECT(has_sets || node.column >= 0);
      const uint64_t key = keys[node.column];
      EXPECT(key <= ORTLET_TREE_TOP_KEY);
      uint32_t next = node.next + (key > node.limit);
      if (has_sets) { /* other nodes look at bit 0, which is clear */
        const uint32_t bit = (uint32_t)(key + node.limit) & (uint32_t)(node.column >> 31);
        next += sets[bit / 32] >> bit % 32 & 1;
      }
      moved |= next ^ at[lane];
      at[lane] = next;
    }
  } while (moved != 0);
  FOR_LANES(lane) leaves[lane] = (uint32_t)nodes[at[lane]].limit;
}

void ortlet_walk_trees(const struct ortlet_tree_node *nodes, uint32_t first, const uint64_t *keys, const uint32_t *sets,
                       uint32_t *leaves) {
  if (sets == NULL) {
    walk(nodes, first, keys, false, NULL, leaves);
  } else {
    walk(nodes, first, keys, true, sets, leaves);
  }
}
