#include "platform/thread_pool.h"

#include <stdatomic.h>

#include "platform/system.h"

/* Long enough to bridge the gap between two steps of one call, and short enough not to burn a core between calls. */
enum { SPIN_NANOSECONDS = 150000, STACK_BYTES = 1 << 20 };

/* The unclaimed tiles and who may claim them, in one word so that a claim is one compare-and-swap. The caller takes
 * from the front and workers from the back, so from step to step each tends to keep the data that it made. */
#define FRONT(tickets) ((tickets) & 0xFFF)
#define BACK(tickets) ((tickets) >> 12 & 0xFFF)
#define WORKERS(tickets) ((tickets) >> 24)

static struct {
  _Alignas(64) _Atomic uint32_t tickets;
  void (*work)(void *, size_t); /* these two are read only while holding a tile, which keeps the job alive */
  void *context;
  _Alignas(64) atomic_size_t unfinished;
  _Alignas(64) atomic_bool busy;
  atomic_uint sleepers;
  size_t workers;
} pool;

static void relax(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif __ARM_ARCH >= 7 /* 32-bit Raspberry Pi OS compiles for ARMv6, which has no such hint */
  __asm__ volatile("yield");
#endif
}

/* Threads are numbered from 1, and the caller is 0. */
static bool has_tile_for(uint32_t tickets, size_t thread) {
  return FRONT(tickets) < BACK(tickets) && thread <= WORKERS(tickets);
}

static void work_on_tiles(size_t thread) {
  uint32_t tickets = atomic_load(&pool.tickets);
  while (has_tile_for(tickets, thread)) {
    if (atomic_compare_exchange_weak(&pool.tickets, &tickets, thread == 0 ? tickets + 1 : tickets - (1 << 12))) {
      pool.work(pool.context, thread == 0 ? FRONT(tickets) : BACK(tickets) - 1);
      atomic_fetch_sub(&pool.unfinished, 1);
      tickets = atomic_load(&pool.tickets);
    }
  }
}

static void wait_for_tile(size_t thread) {
  for (const int64_t end = ortlet_nanoseconds() + SPIN_NANOSECONDS; ortlet_nanoseconds() < end;) {
    for (int i = 0; i < 16; i++, relax()) {
      if (has_tile_for(atomic_load(&pool.tickets), thread)) return;
    }
  }
  ortlet_lock();
  atomic_fetch_add(&pool.sleepers, 1);
  if (!has_tile_for(atomic_load(&pool.tickets), thread)) {
    /* Being asked for is reason enough to get up, even if the tiles are gone by then: more steps are on their way. */
    do {
      ortlet_sleep();
    } while (thread > WORKERS(atomic_load(&pool.tickets)));
  }
  atomic_fetch_sub(&pool.sleepers, 1);
  ortlet_unlock();
}

static void *worker(void *thread) {
  for (;;) {
    wait_for_tile((uintptr_t)thread);
    work_on_tiles((uintptr_t)thread);
  }
  return NULL;
}

/* Only the forking thread lives on in the child. */
static void forget_workers(void) {
  pool.tickets = 0;
  pool.sleepers = 0;
  pool.workers = 0;
  pool.busy = false;
}

__attribute__((constructor)) static void watch_for_forks(void) { ortlet_after_fork(forget_workers); }

static void start_workers(size_t count) {
  while (pool.workers < count && ortlet_start_thread(worker, (void *)(pool.workers + 1), STACK_BYTES)) pool.workers++;
}

void ortlet_parallel(void (*work)(void *, size_t), void *context, size_t tiles, size_t threads) {
  if (threads > tiles) threads = tiles;
  if (threads > ORTLET_MAX_THREADS) threads = ORTLET_MAX_THREADS;
  if (threads <= 1 || tiles > ORTLET_MAX_TILES || atomic_exchange(&pool.busy, true)) {
    for (size_t tile = 0; tile < tiles; tile++) work(context, tile);
    return;
  }
  if (pool.workers < threads - 1) start_workers(threads - 1);

  pool.work = work;
  pool.context = context;
  atomic_store(&pool.unfinished, tiles);
  atomic_store(&pool.tickets, (uint32_t)((threads - 1) << 24 | tiles << 12));
  if (atomic_load(&pool.sleepers) != 0) {
    ortlet_lock();
    ortlet_wake_all();
    ortlet_unlock();
  }
  work_on_tiles(0);
  /* A worker that holds a tile may have lost its core, perhaps to this very thread. */
  for (unsigned spins = 0; atomic_load(&pool.unfinished) != 0; spins++) {
    if (spins < 4096) {
      relax();
    } else {
      ortlet_yield();
    }
  }
  atomic_store(&pool.busy, false);
}
