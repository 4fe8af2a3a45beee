// run: clang-22 $AD $INC $O -g -ffp-model=strict -fno-math-errno $F -lm -o $T/a && $T/a
#include "case.h"

int count = 3;

static double f(const double *x) {
  double sum = 0;
  for (int i = 0; i < count; i++) sum += x[i] <= 0.5 ? fma(x[i], x[0], i) : pow(x[i], x[1]) / sqrt(x[i]) + fmod(x[i], 0.3);
  return sin(sum) * lround(x[0] * 4) + (long double)x[2] * (int)(x[0] * 3) + fmax(x[1], x[2]) - exp(-floor(x[0]));
}
CASE(f, 1.3, 0.8, 0.2)
