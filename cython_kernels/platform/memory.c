#include "platform/memory.h"

#include "platform/system.h"

/* Faulting in small pages costs more than packing weights into them, so blocks too small for huge pages of their own
 * are cut from slabs. A memory checker must see each block for itself. */
enum { SLAB_BYTES = 16 << 20, LARGEST_IN_SLAB = SLAB_BYTES / 4 };
enum { KEPT_BYTES = 4 << 20 }; /* of the last slab once it is empty, as malloc keeps the top of its heap */
#ifdef __SANITIZE_ADDRESS__
#define SMALLEST_MAPPED SIZE_MAX
#else
#define SMALLEST_MAPPED ((size_t)32 << 10)
#endif

/* At the start of each slab, which is aligned to its size. */
struct slab {
  size_t used, blocks;
  bool has_holes; /* which break up its huge pages */
};

static struct slab *open_slab;

static size_t round_up(size_t size, size_t multiple) { return (size + multiple - 1) / multiple * multiple; }

static struct slab *new_slab(void) {
  struct slab *slab = ortlet_map_pages(SLAB_BYTES, SLAB_BYTES);
  if (slab != NULL) slab->used = ORTLET_ALIGNMENT;
  return slab;
}

static void *take_from_slab(size_t size) {
  if (open_slab == NULL || size > SLAB_BYTES - open_slab->used) open_slab = new_slab();
  if (open_slab == NULL) return NULL;
  open_slab->blocks++;
  open_slab->used += size;
  return (char *)open_slab + open_slab->used - size;
}

static void return_to_slab(char *memory, size_t size) {
  struct slab *slab = (struct slab *)(memory - (uintptr_t)memory % SLAB_BYTES);
  if (--slab->blocks == 0 && slab == open_slab && !slab->has_holes) {
    slab->used = ORTLET_ALIGNMENT;
    ortlet_discard_pages((char *)slab + KEPT_BYTES, SLAB_BYTES - KEPT_BYTES);
  } else if (slab->blocks == 0) {
    if (slab == open_slab) open_slab = NULL;
    ortlet_unmap_pages(slab, SLAB_BYTES);
  } else if (slab == open_slab && memory + size == (char *)slab + slab->used) {
    slab->used -= size;
  } else {
    slab->has_holes = true;
    ortlet_discard_pages(memory, size); /* so that a block which lives on keeps only its own pages */
  }
}

void *ortlet_allocate(size_t size, bool lasting) {
  if (lasting && size >= SMALLEST_MAPPED) {
    return size > LARGEST_IN_SLAB ? ortlet_map_pages(size, 0) : take_from_slab(round_up(size, ORTLET_ALIGNMENT));
  }
  return ortlet_heap_allocate(size ? size : 1, ORTLET_ALIGNMENT);
}

void ortlet_free(void *memory, size_t size, bool lasting) {
  if (!lasting || size < SMALLEST_MAPPED) {
    ortlet_heap_free(memory);
  } else if (size > LARGEST_IN_SLAB) {
    ortlet_unmap_pages(memory, size);
  } else {
    return_to_slab(memory, round_up(size, ORTLET_ALIGNMENT));
  }
}
