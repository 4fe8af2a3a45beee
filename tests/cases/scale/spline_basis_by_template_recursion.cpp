// A B-spline basis function of degree 11 by the Cox-de Boor recursion: twelve small functions, each calling the next twice.
// levels: -O2
#include "case.h"

template <int Degree> double basis(const double *knot, double t) {
  if constexpr (Degree == 0) {
    return knot[0] <= t && t < knot[1];
  } else {
    double value = 0, left = knot[Degree] - knot[0], right = knot[Degree + 1] - knot[1];
    if (left > 0) value += (t - knot[0]) / left * basis<Degree - 1>(knot, t);
    if (right > 0) value += (knot[Degree + 1] - t) / right * basis<Degree - 1>(knot + 1, t);
    return value;
  }
}

static double f(const double *x) { return basis<11>(x + 1, x[0]); }
CASE(f, 5.4, 0, 1.1, 2, 2.9, 4.2, 5, 6.1, 7, 8.2, 9, 9.9, 11, 12.3)
