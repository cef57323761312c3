/* What a kernel asks of its caller. Tests define ORTLET_CHECK_CONTRACTS; a release build checks nothing here, since
 * each step has checked its tensors once, when it was made. */
#ifndef ORTLET_UKERNELS_CONTRACT_H
#define ORTLET_UKERNELS_CONTRACT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef ORTLET_CHECK_CONTRACTS
#include <stdio.h>
#include <stdlib.h>

/* Not `assert`, which Python's own flags for extensions turn off. */
#define EXPECT(condition) \
  ((condition) ? (void)0  \
               : (fprintf(stderr, "%s:%d: %s expects %s\n", __FILE__, __LINE__, __func__, #condition), abort()))
#else
#define EXPECT(condition) ((void)0)
#endif

static inline bool are_apart(const void *x, size_t x_bytes, const void *y, size_t y_bytes) {
  return x_bytes == 0 || y_bytes == 0 || (uintptr_t)x + x_bytes <= (uintptr_t)y ||
         (uintptr_t)y + y_bytes <= (uintptr_t)x;
}

/* For a kernel that can work in place. */
static inline bool are_same_or_apart(const void *x, size_t x_bytes, const void *y, size_t y_bytes) {
  return (x == y && x_bytes == y_bytes) || are_apart(x, x_bytes, y, y_bytes);
}

#endif
