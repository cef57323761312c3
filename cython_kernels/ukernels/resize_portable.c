#include "ukernels/contract.h"
#include "ukernels/resize.h"

void ortlet_resample_doubles(const struct ortlet_resample *r) {
  EXPECT(is_resampling(r));
  const double *const weights = r->weights, *const x = r->x;
  double *y = r->y;
  for (size_t i = 0; i < r->count; i++) {
    for (size_t c = 0; c < r->columns; c++) {
      double sum = 0;
      for (size_t t = 0, at = i; t < r->taps; t++, at += r->table_stride) {
        sum += weights[at] * x[r->sources[at] * r->columns + c];
      }
      *y++ = sum;
    }
  }
}
