// An exception leaves one request, and the next is right.
#include <stdexcept>
#include <vector>
#include "case.h"

static volatile int allowed = 100;

static double f(const double *x) {
  std::vector<double> terms{x[0]};
  for (int i = 0; i < 20; i++) {
    if (i > allowed) throw std::domain_error("too many steps");
    terms.push_back(sin(terms.back()) * x[1]);
  }
  return terms.at(3) + terms.back();
}

static void gradient(const double *x, double *dx) {
  for (int limit : {7, 100}) {
    allowed = limit;
    try {
      __enzyme_autodiff((void *)f, x, dx);
    } catch (const std::domain_error &) {
    }
  }
}
CASE_WITH(f, gradient, 0.5, 1.4)
