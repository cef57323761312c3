#include "ukernels/contract.h"
#include "ukernels/integer.h"

static inline int magnitude(int x) { return x < 0 ? -x : x; }

void ortlet_survey_panel(struct ortlet_panel *panel, size_t depth, size_t width, size_t depth_group) {
  enum { LARGEST_GROUP = 8 };
  EXPECT(width >= 1 && width <= ORTLET_MAX_PANEL_WIDTH);
  EXPECT(depth_group % 2 == 0 && depth_group <= LARGEST_GROUP && depth % depth_group == 0);
  int32_t pair_sums[ORTLET_MAX_PANEL_WIDTH * LARGEST_GROUP / 2] = {0}, largest = 0;
  const size_t pairs = width * depth_group / 2;
  for (const int8_t *w = panel->weights; w != panel->weights + depth * width; w += 2 * pairs) {
#pragma omp simd reduction(max : largest)
    for (size_t i = 0; i < pairs; i++) {
      const int32_t pair = magnitude(w[2 * i]) + magnitude(w[2 * i + 1]);
      largest = pair > largest ? pair : largest;
      pair_sums[i] += w[2 * i] + w[2 * i + 1];
    }
  }
  panel->largest_pair = largest;
  for (size_t column = 0; column < width; column++) {
    panel->sums[column] = 0;
    for (size_t i = 0; i < depth_group / 2; i++) panel->sums[column] += pair_sums[column * depth_group / 2 + i];
  }
}
