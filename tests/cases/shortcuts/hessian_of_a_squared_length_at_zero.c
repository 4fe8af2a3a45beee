// The square of a length is smooth, but its root is not.
// diagnosis: second derivative
#include <adjoin.h>
#include <math.h>

static double spring(const double *x) {
  double length = sqrt(x[0] * x[0] + x[1] * x[1]); // <- here
  return length * length;
}

static void force(const double *x, double *dx) { __adjoin_autodiff((void *)spring, x, dx); }

int main(int count, char **) {
  double x[2] = {count - 1}, v[2] = {1}, dx[2] = {0}, hv[2] = {0};
  __adjoin_fwddiff((void *)force, x, v, dx, hv);
  return hv[0] == 2;
}
