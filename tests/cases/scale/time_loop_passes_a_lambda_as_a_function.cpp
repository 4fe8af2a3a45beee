// A long time loop stays within the budget although it makes a std::function in each step. For all that the analysis
// knows, that may then point to a constant.
// levels: -O2
#include <functional>
#include <valarray>
#include "scale/parts/bounded.h"

using Array = std::valarray<double>;

static Array midpoint(const std::function<Array(const Array &)> &slope, const Array &u, double h) {
  Array first = slope(u), second = slope(u + first * (h / 2));
  return u + second * h;
}

static double f(const double *x) {
  Array growth(x[0], 300), u(x[1], 300);
  auto slope = [&](const Array &u) -> Array { return growth * u * (1.0 - u) + 0.5 * (u.cshift(1) - u); };
  for (int step = 0; step < 10000; step++) u = midpoint(slope, u, 1e-4);
  return (u * u).sum();
}
BOUNDED(f, 0.3, 0.5)
