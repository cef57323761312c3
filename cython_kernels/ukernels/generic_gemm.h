/* Products of matrices whose elements are not float32. Terms are added in order, so all sets give the same bits. */
#ifndef ORTLET_UKERNELS_GENERIC_GEMM_H
#define ORTLET_UKERNELS_GENERIC_GEMM_H

#include <stddef.h>

enum { ORTLET_GENERIC_ROWS = 4 };

/* c[r] = a[r] times the dense b[depth][columns]. A row may be given more than once. */
typedef void (*ortlet_generic_gemm_kernel)(size_t depth, size_t columns, const void *a[ORTLET_GENERIC_ROWS],
                                           const void *b, void *c[ORTLET_GENERIC_ROWS]);

/* The low bits of sums and products do not depend on the sign. */
struct ortlet_generic_gemm_kernels {
  ortlet_generic_gemm_kernel doubles, integers_32, integers_64;
};

#endif
