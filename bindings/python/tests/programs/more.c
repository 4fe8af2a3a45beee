#include <complex.h>

void turn(int n, const double complex *z, const double complex *by, double complex *w) {
  for (int i = 0; i < n; i++) w[i] = z[i] * conj(z[i] * *by) + *by * *by;
}

void cubic(int n, const double *u, const double *load, double stiffness, double *r) {
  for (int i = 0; i < n; i++) r[i] = u[i] + stiffness * u[i] * u[i] * u[i] - load[i];
}
