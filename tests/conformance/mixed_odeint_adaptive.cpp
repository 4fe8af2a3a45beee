// Boost.Odeint's controlled and dense-output steppers on a std::vector, with an observer.
#include <boost/numeric/odeint/integrate/integrate_adaptive.hpp>
#include <boost/numeric/odeint/integrate/integrate_const.hpp>
#include <boost/numeric/odeint/stepper/generation.hpp>
#include <vector>
#include "case.h"

using namespace boost::numeric::odeint;
using State = std::vector<double>;

static double f(const double *x) {
  auto system = [x](const State &y, State &slope, double) { slope[0] = y[1], slope[1] = -x[0] * sin(y[0]) - x[1] * y[1]; };
  State y{x[2], 0};
  integrate_adaptive(make_controlled(1e-11, 1e-11, runge_kutta_cash_karp54<State>()), system, y, 0.0, 1.0, 0.1);
  std::vector<State> seen;
  auto observe = [&](const State &at, double) { seen.push_back(at); };
  integrate_const(make_dense_output(1e-11, 1e-11, runge_kutta_dopri5<State>()), system, y, 0.0, 1.0, 0.25, observe);
  return seen[2][0] + seen.back()[1];
}
CASE(f, 2.5, 0.2, 0.7)
