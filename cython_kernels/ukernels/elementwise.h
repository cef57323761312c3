/* The instructions of elementwise programs. Plans find them by name and type. */
#ifndef ORTLET_UKERNELS_ELEMENTWISE_H
#define ORTLET_UKERNELS_ELEMENTWISE_H

#include <stddef.h>

#include "isa/selection.h"
#include "ukernels/element_types.h"

/* y[i] = f(x[0][i], x[1][i], x[2][i]) for i < n, touching nothing else. y may be one of the x, if their elements are
 * the same size. There are two parameters, which most functions ignore. */
typedef void (*ortlet_elementwise_kernel)(size_t n, const void **x, void *y, const float *parameters);

struct ortlet_elementwise {
  const char *name; /* NULL ends a table */
  ortlet_elementwise_kernel run;
  uint8_t result, operands[3]; /* element types, and 0 for no operand */
};

/* Rows, each with its comma, for functions of one, two and three operands. */
#define ROW_1(name, kernel, Result, A) KEPT_ROW(name, Result, A, #name, kernel, TYPE_##Result, {TYPE_##A})
#define ROW_2(name, kernel, Result, A) KEPT_ROW(name, Result, A, #name, kernel, TYPE_##Result, {TYPE_##A, TYPE_##A})
#define ROW_3(name, kernel, Result, A, B, C) \
  KEPT_ROW(name, Result, C, #name, kernel, TYPE_##Result, {TYPE_##A, TYPE_##B, TYPE_##C})

/* A byte stands for (byte - zero) * scale. `flip` is the sign bit if it is signed, and otherwise 0. */
struct ortlet_byte_scale {
  float scale;
  int zero, flip;
};

/* Functions that are the same on every instruction set. A processor's own table has the hot float32 ones. */
extern const struct ortlet_elementwise ortlet_portable_elementwise[];

#endif
