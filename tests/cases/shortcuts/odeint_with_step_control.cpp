// A mildly stiff equation through Boost.Odeint's controller. The last input is the end time.
// levels: -O2
#define TOLERANCE 1e-3
#define STEP 1e-2
#include <array>
#include <boost/numeric/odeint/integrate/integrate_adaptive.hpp>
#include <boost/numeric/odeint/stepper/generation/generation_controlled_runge_kutta.hpp>
#include <boost/numeric/odeint/stepper/generation/generation_runge_kutta_dopri5.hpp>

#include "case.h"

using namespace boost::numeric::odeint;
using State = std::array<double, 1>;

static double f(const double *k) {
  State y{};
  auto slope = [&](const State &y, State &dy, double t) { dy[0] = -300 * k[0] * (y[0] - k[1] * cos(t)); };
  integrate_adaptive(make_controlled<runge_kutta_dopri5<State>>(1e-7, 1e-7), slope, y, 0.0, k[2], 1e-5);
  return y[0];
}
CASE(f, 3.0, 1.0, 2.0)
