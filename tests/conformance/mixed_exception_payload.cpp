// Throws an active number through a destructor, rethrows it, and uses it in the handler.
#include <stdexcept>
#include <vector>
#include "case.h"

struct Overshoot : std::runtime_error {
  double by;
  std::vector<double> trail;
  Overshoot(double by, std::vector<double> trail) : runtime_error("overshoot"), by(by), trail(trail) {}
};
struct Damper {
  double &total, factor;
  ~Damper() { total *= factor; }
};

__attribute__((noinline)) static double climb(double &total, double step, double factor) {
  Damper damper{total, factor};
  std::vector<double> trail;
  for (int i = 0; i < 3; i++) {
    trail.push_back(total += step);
    if (total > 2) throw Overshoot(total - 2, trail);
  }
  return total;
}

static double f(const double *x) {
  double total = x[0], sum = 0;
  for (int round = 0; round < 4; round++) {
    try {
      try {
        sum += climb(total, x[1], x[2]);
      } catch (Overshoot &fault) {
        fault.by *= x[0];
        throw;
      }
    } catch (const Overshoot &fault) {
      sum += fault.by * fault.trail.front();
    }
  }
  return sum * total;
}
CASE(f, 0.5, 0.4, 0.7)
