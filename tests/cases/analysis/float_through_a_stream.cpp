// A number goes through a string stream.
// levels: -O2
// or: refused
#include <sstream>
#include "case.h"

static double f(const double *x) {
  std::stringstream text;
  text.precision(17);
  text << x[0] * x[0];
  double again;
  text >> again;
  return x[1] * again;
}
CASE(f, 0.7, 1.3)
