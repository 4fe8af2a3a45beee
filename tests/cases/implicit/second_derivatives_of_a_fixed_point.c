// Two coupled unknowns, found by iteration, twice in a row.
#include "second.h"

static void residual(size_t n, const double *u, void *p, double *r) {
  const double *k = p;
  r[0] = u[0] - 0.4 * cos(k[0] * u[1]) - k[1], r[1] = u[1] - 0.3 * sin(k[2] * u[0] * u[1]) - k[0];
}

static void iterate(size_t n, double *u, void *p) {
  double r[2];
  for (int i = 0; i < 200; i++) residual(n, u, p, r), u[0] -= r[0], u[1] -= r[1];
}

static double f(const double *x) {
  double k[3] = {x[0], x[1], x[2]}, u[2] = {x[3], 0};
  for (int round = 0; round < 2; round++) __adjoin_implicit(iterate, residual, 2, u, k), k[1] = u[0] * u[1];
  return u[0] * u[0] * u[1];
}

int main(void) { return !has_second_derivatives((double[8]){0.7, 0.4, 1.1, 0.2}); }
