/* Many searches for a maximum side by side, where one alone is too short or too scattered for vectors. */
#ifndef ORTLET_UKERNELS_ARGMAX_H
#define ORTLET_UKERNELS_ARGMAX_H

#include <stddef.h>
#include <stdint.h>

/* y[i] = the first k below n at which x[i * pitch + k * step] is largest, for each i below `count`. NaN is larger than
 * any number, and 1 <= n <= INT32_MAX. */
typedef void (*ortlet_argmax_kernel)(size_t count, size_t n, const float *x, size_t pitch, size_t step, int64_t *y);

#endif
