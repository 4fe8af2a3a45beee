// Empty assembly hides two values at once, and crosses them.
#include "case.h"

static double f(const double *x) {
  double a, b;
  __asm__ volatile("" : "=x"(a), "=x"(b) : "1"(x[0] * x[0]), "0"(sin(x[1])));
  return a + 3 * b;
}
CASE(f, 0.7, 1.3)
