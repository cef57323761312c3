#include "ukernels/regions.h"

#include <math.h>

#include "ukernels/contract.h"

#define REAL float
#define TYPED(name) name##_floats
#include "ukernels/regions.inc"
#undef REAL
#undef TYPED

#define REAL double
#define TYPED(name) name##_doubles
#include "ukernels/regions.inc"
