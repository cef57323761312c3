/* The error function and GELU. Each polynomial is a minimax fit, by Lawson's reweighted least squares. */
#ifndef ORTLET_SIMD_ERROR_FUNCTION_H
#define ORTLET_SIMD_ERROR_FUNCTION_H

#include "simd/exponential.h"

static inline vf32 vf32_erf(vf32 x) {
  /* erf(a) / a - 1 in a^2, for a <= 0.9. The error in erf is a relative 2.7e-8. */
  static const float inner[] = {-0.000609036011f, 0.00501196273f, -0.0267789084f,
                                0.112821408f,     -0.376125246f,  0.128379151f};
  /* log2(1 - erf(a)) / a, for 0.9 <= a <= 4, where erf rounds to 1. The error in erf is 8.6e-9. */
  static const float outer[] = {0.000308958668f, -0.00464035803f, 0.0330306813f,
                                -0.151873231f,   -0.917137444f,   -1.62810528f};
  const vf32 a = vf32_at_most(vf32_abs(x), vf32_splat(4.0f));
  const vf32 large = 1.0f - vf32_moderate_exp2(a * VF32_POLYNOMIAL(a, outer));
  return vf32_copysign(vf32_select(a > 0.9f, large, vf32_fma(a, VF32_POLYNOMIAL(a * a, inner), a)), x);
}

/* x P(X < x) for a normal X, from P(X > |x|), which needs one polynomial and does not cancel.
 * The error is about 1e-7 |x|, as it is for the definition in terms of erf. */
static inline vf32 vf32_gelu(vf32 x) {
  /* log2 P(X > a) for a <= 6, beyond which the term is below 6e-9. The error in P is 3.7e-8. */
  static const float fit[] = {-1.10596693e-06f, 1.90861629e-05f, -9.42990155e-05f,
                              -0.000342412532f, 0.00730392663f,  -0.0526393577f,
                              -0.459169835f,    -1.1511085f,     -1.0f};
  const vf32 a = vf32_abs(x);
  const vf32 tail = vf32_select(a < 6.0f, vf32_moderate_exp2(VF32_POLYNOMIAL(a, fit)), vf32_zero());
  return x * vf32_abs(vf32_select(x > 0.0f, vf32_splat(1.0f), vf32_zero()) - tail);
}

/* x (1 + tanh(u)) / 2, which is x / (1 + e^-2u), where u = sqrt(2 / pi) (x + 0.044715 x^3). */
static inline vf32 vf32_tanh_gelu(vf32 x) {
  const float factor = -2 * 0.7978845608f;
  return x / vf32_one_plus_exp(x * vf32_fma(x * x, vf32_splat(factor * 0.044715f), vf32_splat(factor)));
}

#endif
