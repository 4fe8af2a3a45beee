// A number is printed into a buffer and parsed again.
// or: refused
#include "case.h"

static double f(const double *x) {
  char text[40];
  snprintf(text, sizeof text, "%.17g", x[0] * x[0]);
  return x[1] * strtod(text, NULL);
}
CASE(f, 0.7, 1.3)
