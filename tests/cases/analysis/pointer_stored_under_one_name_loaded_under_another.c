// A local array is published through a pointer to a global pointer, and found again by that global's name.
#include "case.h"

static const double *published, **slot;
int count = 3;

__attribute__((constructor)) static void start_up(void) { slot = getenv("NO_SLOT") ? NULL : &published; }

__attribute__((noinline)) static double total(void) {
  double sum = 0;
  for (int i = 0; i < count; i++) sum += published[i] * published[i];
  return sum;
}

static double f(const double *x) {
  double local[3];
  for (int i = 0; i < count; i++) local[i] = x[0] + i * x[1];
  *slot = local;
  return total();
}
CASE(f, 0.7, 1.3)
