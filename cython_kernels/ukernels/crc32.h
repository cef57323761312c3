/* zlib's CRC-32, with the instructions that processors have for it. */
#ifndef ORTLET_UKERNELS_CRC32_H
#define ORTLET_UKERNELS_CRC32_H

#include <stddef.h>
#include <stdint.h>

/* Continues `crc`, which starts at 0, over n more bytes. */
typedef uint32_t (*ortlet_crc32_kernel)(uint32_t crc, const void *data, size_t n);

/* NULL if this processor has no such instructions. */
ortlet_crc32_kernel ortlet_choose_crc32(void);

#endif
