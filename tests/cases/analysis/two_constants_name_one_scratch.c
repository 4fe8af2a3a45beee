// Two constant arguments are the same scratch array, one element apart.
#include "case.h"

static double scratch[6];

__attribute__((noinline)) static double g(const double *x, double *to, const double *from, int n) {
  double sum = 0;
  for (int i = 0; i < n; i++) to[i] = x[0] * x[1] * (i + 1);
  for (int i = 1; i <= n; i++) sum += from[i] * from[i];
  return sum;
}
static double f(const double *x) { return g(x, scratch + 1, scratch, 4); }
static void gradient(const double *x, double *dx) {
  __enzyme_autodiff((void *)g, x, dx, enzyme_const, scratch + 1, enzyme_const, scratch, 4);
}
int main(void) { return check(f, gradient, (double[]){0.7, 1.3}, 2); }
