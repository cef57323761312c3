/* Prints what ortlet makes of a Mac, which this program stands in for: its arguments are sysctl's names and values. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "platform/features.h"
#include "platform/system.h"

static char **known;

int sysctlbyname(const char *name, void *value, size_t *size, void *replacement, size_t replacement_size) {
  for (char **entry = known; *entry != NULL; entry += 2) {
    if (strcmp(entry[0], name) == 0 && *size == sizeof(int)) return *(int *)value = atoi(entry[1]), 0;
  }
  return -1;
}

int main(int count, char **arguments) {
  enum { PAGE = 1 << 16 };
  known = arguments + 1;
  char *pages = memset(ortlet_map_pages(3 * PAGE, 0), 1, 3 * PAGE);
  ortlet_discard_pages(pages + 1, 3 * PAGE - 2);
  printf("dotprod=%d i8mm=%d cores=%d pages=%d%d%d\n", ortlet_has(ORTLET_HAS_DOTPROD), ortlet_has(ORTLET_HAS_I8MM),
         ortlet_performance_cores(), pages[1], pages[PAGE], pages[3 * PAGE - 2]);
}
