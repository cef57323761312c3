#include "routines/routine.h"

#include <string.h>

/* Each is a family of the manifest. */
#define ROUTINES(X) \
  X(align)          \
  X(byte_softmax)   \
  X(cheapest_path)  \
  X(codebook)       \
  X(count_ngrams)   \
  X(delta_rule)     \
  X(deviations)     \
  X(fold)           \
  X(fourier)        \
  X(grid)           \
  X(group)          \
  X(invert)         \
  X(murmur)         \
  X(region_maxima)  \
  X(resample)       \
  X(resize_nearest) \
  X(resize_places)  \
  X(resize_taps)    \
  X(sample)         \
  X(scale_rows)     \
  X(search)         \
  X(sum_bytes)      \
  X(suppress)

#define DECLARE(name) extern const struct ortlet_routine ortlet_##name;
#define LIST(name) WITH_KERNELS_routine_##name(&ortlet_##name, )
ROUTINES(DECLARE)
static const struct ortlet_routine *const routines[] = {ROUTINES(LIST) NULL};

double ortlet_elements(const struct ortlet_operand *x) {
  double count = 1;
  for (int axis = 0; axis < x->rank; axis++) count *= x->extents[axis];
  return count;
}

static int type_named(char letter) {
  return letter == 'f' ? TYPE_f32 : letter == 'd' ? TYPE_f64 : letter == 'i' ? TYPE_i32 : TYPE_i64;
}

static bool matches(const char *next, const struct ortlet_operand *operands, int inputs, int count) {
  ptrdiff_t extents['z' - '0' + 1];
  for (int c = '0'; c <= 'z'; c++) extents[c - '0'] = c <= '9' ? c - '0' : -1;
  for (int i = 0; i < count; i++) {
    const struct ortlet_operand *x = &operands[i];
    if (*next == '\0' || (*next == '>') != (i == inputs)) return false;
    if (i == inputs) next += 2;
    if ((*next != '*' && x->type != type_named(*next)) || (next[1] != '~' && !x->is_dense)) return false;
    next += next[1] == '~' ? 3 : 2;
    int axis = 0;
    for (; *next > ' '; next++, axis++) {
      ptrdiff_t *extent = &extents[*next - '0'];
      if (axis == x->rank || (*extent >= 0 && *extent != x->extents[axis])) return false;
      *extent = x->extents[axis];
    }
    if (axis != x->rank) return false;
    next += *next == ' ';
  }
  return *next == '\0';
}

const struct ortlet_routine *ortlet_bind(const char *name, struct ortlet_task *task, int inputs, int results,
                                         int numbers) {
  const struct ortlet_routine *const *row = routines;
  while (*row != NULL && strcmp((*row)->name, name) != 0) row++;
  const struct ortlet_routine *routine = *row;
  const bool suits = routine != NULL && numbers == routine->numbers &&
                     matches(routine->signature, task->operands, inputs, inputs + results) && routine->prepare(task);
  return suits ? routine : NULL;
}
