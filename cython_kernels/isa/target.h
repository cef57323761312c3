#ifndef ORTLET_ISA_TARGET_H
#define ORTLET_ISA_TARGET_H

/* Code between these two is compiled for more than the baseline processor, so the build needs no per-file flags. */
#define PRAGMA(text) _Pragma(#text)
#ifdef __clang__
#define BEGIN_TARGET(features) PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define END_TARGET PRAGMA(clang attribute pop)
#else
#define BEGIN_TARGET(features) PRAGMA(GCC push_options) PRAGMA(GCC target(features))
#define END_TARGET PRAGMA(GCC pop_options)
#endif

#if defined(__x86_64__) && __has_include(<avxvnniintrin.h>) /* from gcc 11 and clang 12 */
#define COMPILES_AVX_VNNI
#endif

#endif
