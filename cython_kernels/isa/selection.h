/* How tables name what a reduced build may leave out. The compiler then drops the code that nothing points to.
 *
 * Each family, function, type and instruction set must be listed in manifest.toml, or it will not compile. */
#ifndef ORTLET_ISA_SELECTION_H
#define ORTLET_ISA_SELECTION_H

#include <stddef.h>

#include "generated/kept.h"

/* The pointer, or NULL in a build without that family of kernels or that instruction set. */
#define KEPT(family, pointer) (0 WITH_KERNELS_##family(+1) ? pointer : NULL)
#define KERNELS_OF(isa) (0 WITH_ISA_##isa(+1) ? &ortlet_kernels_##isa : NULL)

/* A row of a table and its comma, or nothing in a build without the function or one of the two types. */
#define KEPT_ROW(function, A, B, ...) WITH_FUNCTION_##function(WITH_TYPE_##A(WITH_TYPE_##B({__VA_ARGS__}, )))

#endif
