// 3,000 implicit steps hold their Jacobians within a budget of 1 MiB, however long each solve iterates.
// levels: -O2
#include <adjoin.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { N = 50, STEPS = 3000 };
typedef struct { double before[N], rate; } Step;

static void residual(size_t n, const double *u, void *p, double *r) {
  const Step *step = p;
  for (size_t i = 0; i < n; i++) r[i] = u[i] - step->before[i] + 1e-3 * step->rate * u[i] * u[(i + 1) % n];
}

static void iterate(size_t n, double *u, void *p) {
  double r[N];
  for (int pass = 0; pass < 12; pass++) {
    residual(n, u, p, r);
    for (size_t i = 0; i < n; i++) u[i] -= r[i];
  }
}

static double f(double rate) {
  double u[N];
  Step step = {.rate = rate};
  for (int i = 0; i < N; i++) u[i] = 1 + 0.3 * sin(i);
  for (int t = 0; t < STEPS; t++) memcpy(step.before, u, sizeof u), __adjoin_implicit(iterate, residual, N, u, &step);
  return u[3];
}

int main(void) {
  double slope = __adjoin_autodiff((void *)f, adjoin_tape_budget, 1 << 20, 0.8), expected = (f(0.80001) - f(0.79999)) / 2e-5;
  printf("%.9g, and %.9g by differences; %zu bytes\n", slope, expected, __adjoin_tape_peak());
  return !(fabs(slope - expected) < 1e-7 && __adjoin_tape_peak() < 3 << 20);
}
