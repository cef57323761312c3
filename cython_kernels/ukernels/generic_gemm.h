/* Products of matrices whose elements are not float32. Terms are added in order, so all sets give the same bits. */
#ifndef ORTLET_UKERNELS_GENERIC_GEMM_H
#define ORTLET_UKERNELS_GENERIC_GEMM_H

#include <stddef.h>

enum { ORTLET_GENERIC_ROWS = 64 }; /* at most */

/* Row r of the dense c[rows][columns] = a[r] times the dense b[depth][columns]. */
typedef void (*ortlet_generic_gemm_kernel)(size_t rows, size_t depth, size_t columns, const void **a, const void *b,
                                           void *c);

/* The low bits of sums and products do not depend on the sign. */
struct ortlet_generic_gemm_kernels {
  ortlet_generic_gemm_kernel doubles, integers_32, integers_64;
};

#endif
