// The address of a global is a constant, and yet it is the pointer in a sum.
#include <stdint.h>
#include "case.h"

static double table[4] = {1, 2, 3, 4};
int chosen = 1;

static double f(const double *x) {
  uintptr_t address = chosen & 1 ? 8 * (intptr_t)chosen + (uintptr_t)table : (uintptr_t)x;
  return *(double *)(address & ~(uintptr_t)7) * x[1];
}
CASE(f, 0.7, 1.3)
