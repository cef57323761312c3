/* Memory for tensors. */
#ifndef ORTLET_PLATFORM_MEMORY_H
#define ORTLET_PLATFORM_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

enum { ORTLET_ALIGNMENT = 64 };

/* Uninitialized memory that starts on a cache line, or NULL. Give it back with the same size and flag.
 *
 * A large `lasting` block lies in huge pages where the system offers them, and returns to the system when it is freed,
 * but for a few megabytes in all; the caller must hold the GIL. Any other comes from malloc, which can hand it to the
 * next call without faulting its pages in again. */
void *ortlet_allocate(size_t size, bool lasting);
void ortlet_free(void *memory, size_t size, bool lasting);

#endif
