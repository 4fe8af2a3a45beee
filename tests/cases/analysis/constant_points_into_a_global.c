// The function fills a global by its name, and reads it through a constant argument.
#include "case.h"

double table[5];
int count = 5;

__attribute__((noinline)) static double g(const double *x, const double *view) {
  double sum = 0;
  for (int i = 0; i < count; i++) table[i] = sin(x[0] * i) * x[1];
  for (int i = 0; i < count - 1; i++) sum += view[i] * (i + 2);
  return sum;
}
static const double *volatile view = table + 1;
static double f(const double *x) { return g(x, view); }
static void gradient(const double *x, double *dx) { __enzyme_autodiff((void *)g, x, dx, enzyme_const, view); }
int main(void) { return check(f, gradient, (double[]){0.7, 1.3}, 2); }
