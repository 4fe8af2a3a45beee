// Checks the Hessian of f, by each order of the two modes, against differences of its gradient.
#include <adjoin.h>
#include <math.h>
#include <stdio.h>

static double f(const double *x);
static const double direction[8] = {0.7, -0.4, 0.9, 0.3, -0.8, 0.5, 0.2, -0.6};

static void first(const double *x, double *dx) { __adjoin_autodiff((void *)f, x, dx); }
static double slope(const double *x) { return __adjoin_fwddiff((void *)f, x, direction); }

static double slope_by_reverse(const double *x) {
  double dx[8] = {0}, sum = 0;
  first(x, dx);
  for (int i = 0; i < 8; i++) sum += dx[i] * direction[i];
  return sum;
}

static int has_second_derivatives(const double *x) {
  double up[8], down[8], d_up[8] = {0}, d_down[8] = {0}, dx[8] = {0}, products[3][8] = {{0}}, curvature = 0;
  for (int i = 0; i < 8; i++) up[i] = x[i] + 1e-5 * direction[i], down[i] = x[i] - 1e-5 * direction[i];
  first(up, d_up), first(down, d_down);
  __adjoin_fwddiff((void *)first, x, direction, dx, products[0]);
  __adjoin_autodiff((void *)slope, x, products[1]);
  __adjoin_autodiff((void *)slope_by_reverse, x, products[2]);
  int wrong = 0;
  for (int i = 0; i < 8; i++) {
    double expected = (d_up[i] - d_down[i]) / 2e-5;
    curvature += expected * direction[i];
    for (int k = 0; k < 3; k++)
      if (!(fabs(products[k][i] - expected) <= 1e-6 * (1 + fabs(expected))))
        wrong++, printf("way %d gives %.9g for entry %d, not %.9g\n", k, products[k][i], i, expected);
  }
  double twice_forward = __adjoin_fwddiff((void *)slope, x, direction);
  if (!(fabs(twice_forward - curvature) <= 1e-6 * (1 + fabs(curvature)))) wrong++, printf("%.9g, not %.9g\n", twice_forward, curvature);
  return !wrong && fabs(curvature) > 1e-3;
}
