// Complex products, whose branches for infinities are taken out.
#include <complex.h>

#include "compare.h"

#undef CMPLX
#undef CMPLXF
#define CMPLX(real, imaginary) __builtin_complex((double)(real), (double)(imaginary))
#define CMPLXF(real, imaginary) __builtin_complex((float)(real), (float)(imaginary))

static double _Complex *volatile work;

static double spiral(int n, const double *x) {
  double _Complex z = 1;
  for (int i = 1; i < n; i++) work[i] = z = z * conj(CMPLX(x[i], x[i - 1])) + 0.5;
  return creal(z) - 2 * cimag(z);
}

static double one_part(int n, const double *x) {
  double total = 0;
  for (int i = 1; i < n; i++) total += cimag(CMPLX(x[i], 2) * CMPLX(x[i - 1], x[i]));
  return total;
}

static double in_floats(int n, const double *x) {
  float _Complex z = CMPLXF((int)(4 * x[0]), 1);
  return crealf(z * CMPLXF(x[1], x[2])) + cimagf(z * CMPLXF(x[n], 1));
}

// The plain formula gives NaN for both parts of this product. The language recovers an infinity.
static volatile double huge = INFINITY;
static double with_infinities(int n, const double *x) {
  double _Complex product = CMPLX(huge, huge) * CMPLX(x[n - 1], 0);
  return x[0] * (1 + (creal(product) == INFINITY) + 2 * (cimag(product) == INFINITY));
}

static double scaled(int n, const double *x) {
  for (int i = 0; i < n; i++) work[i] = CMPLX(x[0], x[1]) * CMPLX(i, 1) * CMPLX(x[2], x[1]);
  return creal(work[n / 2]);
}

int main(void) {
  work = malloc(1000 * sizeof *work);
  COMPARE(spiral, 0) COMPARE(one_part, 0) COMPARE(with_infinities, 1)
  double x[] = {0.5, 0.25, 0.75, 2}, dx[4] = {0};
  __adjoin_autodiff((void *)in_floats, 3, x, dx);
  failures += dx[0] != 0 || dx[1] != 2 || dx[2] != -1 || dx[3] != 1;
  __adjoin_autodiff((void *)with_infinities, 1, x, dx);
  failures += dx[0] != 4;
  __adjoin_autodiff((void *)scaled, 1000, x, dx);
  printf("%zu", __adjoin_tape_peak());
  free(work);
  return failures;
}
