// The vectoriser packs long doubles ten bytes apart.
#include "case.h"

int count = 8;
double results[8];

__attribute__((noinline)) static void fill(double *to, const double *x) {
  long double first = x[0];
  for (int i = 0; i < count; i++) to[i] = 0.5 * (x[1] - first);
}

static double f(const double *x) {
  fill(results, x);
  return results[2] * results[5];
}
CASE(f, 0.7, 1.3)
