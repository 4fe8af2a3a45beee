// Compares a function's derivatives with central differences: forward, in reverse, and with every loop checkpointed.
#include <adjoin.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { N = 6 };
static const double point[N] = {0.3, -0.5, 0.9, 1.1, 0.7, -0.2};
static int failures;

static void expect(const char *name, const char *what, double got, double wanted) {
  if (fabs(got - wanted) <= 1e-6 * (1 + fabs(wanted))) return;
  printf("%s, %s: %.10g, not %.10g\n", name, what, got, wanted), failures++;
}

static void compare(const char *name, double f(const double *), const double *taped, const double *replayed, double tangent) {
  double sum = 0, x[N], step = 1e-6;
  for (int i = 0; i < N; i++) {
    memcpy(x, point, sizeof x);
    x[i] = point[i] + step;
    double above = f(x);
    x[i] = point[i] - step;
    double slope = (above - f(x)) / (2 * step);
    expect(name, "taped", taped[i], slope), expect(name, "checkpointed", replayed[i], slope);
    sum += slope * point[i];
  }
  expect(name, "forward", tangent, sum);
}

#define CHECK(f)                                                                                                       \
  {                                                                                                                    \
    double taped[N] = {0}, replayed[N] = {0}, direction[N];                                                            \
    memcpy(direction, point, sizeof point);                                                                            \
    __adjoin_autodiff((void *)f, adjoin_tape_budget, (size_t)1 << 30, point, taped);                                   \
    __adjoin_autodiff((void *)f, adjoin_tape_budget, (size_t)1, point, replayed);                                      \
    compare(#f, f, taped, replayed, __adjoin_fwddiff((void *)f, point, direction));                                    \
  }
