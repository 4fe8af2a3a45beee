// A mean field couples 6,000 unknowns, so the Jacobian is too large to hold.
// levels: -O2
#include <adjoin.h>

#include "case.h"

enum { N = 6000 };

static double mean_square(size_t n, const double *u) {
  double sum = 0;
  for (size_t i = 0; i < n; i++) sum += u[i] * u[i];
  return sum / n;
}

static void residual(size_t n, const double *u, void *p, double *r) {
  const double *k = p, field = mean_square(n, u);
  for (size_t i = 0; i < n; i++) r[i] = u[i] - k[0] * tanh(k[1] * field + sin(0.1 * i));
}

static void iterate(size_t n, double *u, void *p) {
  static double r[N];
  for (int pass = 0; pass < 40; pass++) {
    residual(n, u, p, r);
    for (size_t i = 0; i < n; i++) u[i] -= r[i];
  }
}

static double f(const double *x) {
  double u[N] = {0}, k[2] = {x[0], x[1]};
  __adjoin_implicit(iterate, residual, N, u, k);
  k[0] = k[1] = 0;
  return mean_square(N, u);
}
CASE(f, 0.8, 0.7)
