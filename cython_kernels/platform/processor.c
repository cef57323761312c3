#include "platform/processor.h"

#include "platform/features.h"

int ortlet_detection_count;

/* Each set needs those before it. A reduced build gives NULL for the kernels that it has left out. */
static void offer(struct ortlet_processor *processor, const struct ortlet_kernels *kernels, unsigned features) {
  processor->lacks_a_set |= !ortlet_has(features);
  if (kernels == NULL) return;
  processor->usable += !processor->lacks_a_set;
  processor->kernels[processor->built++] = kernels;
}

struct ortlet_processor ortlet_detect_processor(void) {
  struct ortlet_processor processor = {0};
  ortlet_detection_count++;
#if !(defined(WITHOUT_SPARE_SCALAR_KERNELS) && (defined(__x86_64__) || defined(__aarch64__)))
  offer(&processor, &ortlet_kernels_scalar, 0);
#endif
#if defined(__x86_64__)
  offer(&processor, &ortlet_kernels_sse2, 0);
  offer(&processor, &ortlet_kernels_avx2, ORTLET_HAS_AVX2 | ORTLET_HAS_FMA);
  offer(&processor, &ortlet_kernels_avx512, ORTLET_HAS_AVX512);
  offer(&processor, &ortlet_kernels_vnni, ORTLET_HAS_AVX512_VNNI);
#elif defined(__aarch64__) || defined(__arm__)
  offer(&processor, &ortlet_kernels_neon, ORTLET_HAS_NEON);
#endif
#ifdef __aarch64__
  offer(&processor, &ortlet_kernels_dotprod, ORTLET_HAS_DOTPROD);
  offer(&processor, &ortlet_kernels_i8mm, ORTLET_HAS_I8MM);
#endif
  return processor;
}
