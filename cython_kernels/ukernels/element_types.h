/* The element types that kernels tell apart, numbered as in ONNX and in ortlet.base.dtype. */
#ifndef ORTLET_UKERNELS_ELEMENT_TYPES_H
#define ORTLET_UKERNELS_ELEMENT_TYPES_H

#include <stdint.h>

/* Short names, so that a macro can paste one into both a C type and a number. */
typedef float f32;
typedef double f64;
typedef int8_t i8;
typedef int16_t i16;
typedef int32_t i32;
typedef int64_t i64;
typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef uint8_t boolean; /* kernels write 0 or 1, and take anything but 0 as true */
typedef uint64_t string;
/* Types that C lacks, as their bits. */
typedef uint16_t float16, bfloat16;
typedef uint8_t float8e4m3fn, float8e4m3fnuz, float8e5m2, float8e5m2fnuz, float8e8m0, float6e2m3, float6e3m2,
    float4e2m1;
typedef uint8_t int4, uint4, int2, uint2;

enum {
  TYPE_f32 = 1,
  TYPE_u8 = 2,
  TYPE_i8 = 3,
  TYPE_u16 = 4,
  TYPE_i16 = 5,
  TYPE_i32 = 6,
  TYPE_i64 = 7,
  TYPE_string = 8,
  TYPE_boolean = 9,
  TYPE_float16 = 10,
  TYPE_f64 = 11,
  TYPE_u32 = 12,
  TYPE_u64 = 13,
  TYPE_bfloat16 = 16,
  TYPE_float8e4m3fn = 17,
  TYPE_float8e4m3fnuz = 18,
  TYPE_float8e5m2 = 19,
  TYPE_float8e5m2fnuz = 20,
  TYPE_uint4 = 21,
  TYPE_int4 = 22,
  TYPE_float4e2m1 = 23,
  TYPE_float8e8m0 = 24,
  TYPE_uint2 = 25,
  TYPE_int2 = 26,
  TYPE_float6e2m3 = 27,
  TYPE_float6e3m2 = 28,
};

#endif
