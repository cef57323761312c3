#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <malloc.h>
#include <windows.h>

#include "platform/system.h"

enum { PAGE_BYTES = 4096 };

void *ortlet_heap_allocate(size_t size, size_t alignment) { return _aligned_malloc(size, alignment); }

void ortlet_heap_free(void *memory) { _aligned_free(memory); }

/* A reservation cannot be trimmed, but the addresses that alignment skips cost no memory. */
void *ortlet_map_pages(size_t size, size_t alignment) {
  char *const reserved = VirtualAlloc(NULL, size + alignment, MEM_RESERVE, PAGE_NOACCESS);
  if (reserved == NULL) return NULL;
  const size_t skipped = alignment ? -(uintptr_t)reserved % alignment : 0;
  void *const memory = VirtualAlloc(reserved + skipped, size, MEM_COMMIT, PAGE_READWRITE);
  if (memory == NULL) VirtualFree(reserved, 0, MEM_RELEASE);
  return memory;
}

void ortlet_unmap_pages(void *memory, size_t size) {
  MEMORY_BASIC_INFORMATION region;
  if (VirtualQuery(memory, &region, sizeof region)) VirtualFree(region.AllocationBase, 0, MEM_RELEASE);
}

/* Not MEM_RESET, after which a page keeps what it held for a while, and may lose it after it has been checked. */
void ortlet_discard_pages(void *start, size_t size) {
  const size_t skipped = -(uintptr_t)start % PAGE_BYTES;
  if (size < skipped + PAGE_BYTES) return;
  size = (size - skipped) / PAGE_BYTES * PAGE_BYTES;
  VirtualFree((char *)start + skipped, size, MEM_DECOMMIT);
  /* This fails only if another program took the system's very last pages in between. */
  while (VirtualAlloc((char *)start + skipped, size, MEM_COMMIT, PAGE_READWRITE) == NULL) Sleep(10);
}

void ortlet_stop_huge_pages(__attribute__((unused)) void *memory, __attribute__((unused)) size_t size) {}

int64_t ortlet_nanoseconds(void) {
  LARGE_INTEGER ticks, hertz;
  QueryPerformanceCounter(&ticks);
  QueryPerformanceFrequency(&hertz);
  return ticks.QuadPart / hertz.QuadPart * 1000000000 + ticks.QuadPart % hertz.QuadPart * 1000000000 / hertz.QuadPart;
}

int ortlet_performance_cores(void) { return 0; }

/* In 64 bits there is one calling convention, and nobody reads the thread's result. */
bool ortlet_start_thread(void *(*run)(void *), void *argument, size_t stack_bytes) {
  const LPTHREAD_START_ROUTINE start = (LPTHREAD_START_ROUTINE)(void (*)(void))run;
  const HANDLE thread = CreateThread(NULL, stack_bytes, start, argument, STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
  return thread != NULL && CloseHandle(thread);
}

void ortlet_yield(void) { SwitchToThread(); }

void ortlet_after_fork(void (*reset)(void)) {} /* Windows has none */

static SRWLOCK lock = SRWLOCK_INIT;
static CONDITION_VARIABLE wake = CONDITION_VARIABLE_INIT;

void ortlet_lock(void) { AcquireSRWLockExclusive(&lock); }
void ortlet_unlock(void) { ReleaseSRWLockExclusive(&lock); }
void ortlet_sleep(void) { SleepConditionVariableSRW(&wake, &lock, INFINITE, 0); }
void ortlet_wake_all(void) { WakeAllConditionVariable(&wake); }
#endif
