/* Which tables of kernels the processor can run. */
#ifndef ORTLET_PLATFORM_PROCESSOR_H
#define ORTLET_PLATFORM_PROCESSOR_H

#include "isa/kernels.h"

enum { ORTLET_MAX_INSTRUCTION_SETS = 8 };

struct ortlet_processor {
  /* Every instruction set built for this architecture, slowest first. The processor has the first `usable`. */
  const struct ortlet_kernels *kernels[ORTLET_MAX_INSTRUCTION_SETS];
  int built, usable, lacks_a_set;
};

struct ortlet_processor ortlet_detect_processor(void);

/* How often it has been asked, so that a test can hold callers to once. */
extern int ortlet_detection_count;

#endif
