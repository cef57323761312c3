/* NEON is optional in 32 bits, where this file alone gets flags for it: gcc 9 crashes on the pragma. */
#if defined(__aarch64__) || defined(__arm__)
#include "simd/neon.h"

#include "isa/table.inc"

DEFINE_TABLE(neon);
#ifdef __aarch64__
DEFINE_LEVEL(dotprod);
DEFINE_LEVEL(i8mm);
#endif
#endif
