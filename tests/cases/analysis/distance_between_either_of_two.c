// Both ends of a distance may be either array, so it is not known to stay within one.
#include <stdint.h>
#include "case.h"

int flip = 1;

static double f(const double *x) {
  double first[2] = {x[0], x[1]}, gap[5], second[2] = {x[0] * x[1], x[1] * x[1]};
  double *volatile from = flip ? first : second, *volatile to = flip ? second : first;
  volatile uintptr_t distance = (uintptr_t)to - (uintptr_t)from;
  (void)gap;
  return ((double *)((uintptr_t)from + distance))[1] * from[0];
}
CASE(f, 0.7, 1.3)
