// Pointers to members, plain and virtual, of a first and of a second base class, called from a table and on a thread.
#include <thread>
#include <vector>
#include "case.h"

struct Spring {
  double stiffness;
  double pull(double x) { return stiffness * x; }
  virtual double energy(double x) { return stiffness * x * x; }
};
struct Damper {
  std::vector<double> rates;
  double drag(double x) { return rates[0] * sin(x); }
  virtual double loss(double x) { return rates[1] * x; }
  void wear(double by) { rates[0] *= by; }
};
struct Strut : Spring, Damper {
  double loss(double x) override { return stiffness * rates[1] * x * x; }
};

static double f(const double *x) {
  Strut strut;
  strut.stiffness = x[0], strut.rates = {x[1], x[2]};
  std::thread(static_cast<void (Strut::*)(double)>(&Strut::wear), &strut, x[2]).join();
  std::vector<double (Strut::*)(double)> terms = {&Strut::pull, &Strut::energy, &Strut::drag, &Damper::loss};
  double sum = 0.1;
  for (auto term : terms) sum += (strut.*term)(sum);
  return sum;
}
CASE(f, 0.7, 1.3, -0.4)
