/* What ortlet asks of the operating system, for memory and threads. posix.c and windows.c each answer all of it. */
#ifndef ORTLET_PLATFORM_SYSTEM_H
#define ORTLET_PLATFORM_SYSTEM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A block of the C library's heap, or NULL. */
void *ortlet_heap_allocate(size_t size, size_t alignment);
void ortlet_heap_free(void *memory);

/* Zeroed pages of the process's own, huge ones where the system offers them, or NULL. They start at a multiple of
 * `alignment`, which is 0 for any page, or else a power of two above the page size that divides `size`. */
void *ortlet_map_pages(size_t size, size_t alignment);
void ortlet_unmap_pages(void *memory, size_t size);

/* Gives back the whole pages inside a range of those. They stay usable, and read as zeros. */
void ortlet_discard_pages(void *start, size_t size);

/* From here on, writing to a hole in those takes one small page, and the system does not fill the holes. */
void ortlet_stop_huge_pages(void *memory, size_t size);

int64_t ortlet_nanoseconds(void); /* of a clock that never goes back */

/* How many cores are of the fastest kind, or 0 where that is left to files. */
int ortlet_performance_cores(void);

/* Starts a thread that nobody waits for, and that takes none of the application's signals. */
bool ortlet_start_thread(void *(*run)(void *), void *argument, size_t stack_bytes);
void ortlet_yield(void);

/* Has a forked child call `reset`, once the lock below is its own again. For one caller, once. */
void ortlet_after_fork(void (*reset)(void));

/* The process's one place for idle threads to sleep. The last two are called with its lock held. */
void ortlet_lock(void);
void ortlet_unlock(void);
void ortlet_sleep(void); /* lets go of the lock meanwhile, and may return for no reason */
void ortlet_wake_all(void);

#endif
