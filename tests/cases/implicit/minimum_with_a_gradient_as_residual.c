// The residual of an optimum is itself a derivative.
#include <adjoin.h>

#include "case.h"

static double cost(const double *u, const double *k) { return cosh(u[0] - k[0]) + k[1] * pow(u[1] - u[0], 2) + 0.3 * u[1] * u[1]; }

static void stationary(size_t n, const double *u, void *k, double *r) {
  r[0] = r[1] = 0;
  __adjoin_autodiff((void *)cost, u, r, adjoin_const, k);
}

static void descend(size_t n, double *u, void *k) {
  double r[2];
  for (int i = 0; i < 2000; i++) stationary(n, u, k, r), u[0] -= 0.1 * r[0], u[1] -= 0.1 * r[1];
}

static double f(const double *x) {
  double u[2] = {0}, k[2] = {x[0], x[1]};
  __adjoin_implicit(descend, stationary, 2, u, k);
  return u[0] * u[1];
}
CASE(f, 0.9, 0.6)
