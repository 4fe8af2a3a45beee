// An interpreter keeps every value as a double, addresses too.
#include <stdint.h>
#include "case.h"

int count = 3;

__attribute__((noinline)) static double element(double address, int i) { return ((double *)(uintptr_t)address)[i]; }

static double f(const double *x) {
  double local[3], sum = 0;
  for (int i = 0; i < count; i++) local[i] = x[0] + i * x[1];
  for (int i = 0; i < count; i++) sum += x[0] * element((double)(uintptr_t)local, i);
  return sum;
}
CASE(f, 0.7, 1.3)
