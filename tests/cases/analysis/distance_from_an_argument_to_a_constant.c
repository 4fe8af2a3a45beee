// The input's address plus a distance leads to memory that has no shadow.
// or: refused
#include <stdint.h>
#include "case.h"

double weights[2] = {2, 3}, *chosen = weights;

__attribute__((noinline)) static uintptr_t distance(const double *from, const double *to) {
  return (uintptr_t)to - (uintptr_t)from;
}

static double f(const double *x) { return *(const double *)((uintptr_t)x + distance(x, chosen)) * x[1]; }
CASE(f, 0.7, 1.3)
