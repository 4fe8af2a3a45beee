// Two equations say the same, so they imply no derivative.
// run: clang-22 $AD $INC $O -g $F -lm -o $T/a && ! $T/a 2>$T/said && grep -A1 'adjoin: .* singular' $T/said | grep $F:14
#include <adjoin.h>

static void residual(size_t n, const double *u, void *p, double *r) {
  r[0] = 0.1 * u[0] + 0.3 * u[1] - *(double *)p, r[1] = 3 * r[0];
}

static void solve(size_t n, double *u, void *p) { u[0] = 10 * *(double *)p, u[1] = 0; }

static double f(double x) {
  double u[2] = {0};

  __adjoin_implicit(solve, residual, 2, u, &x);
  return u[0];
}

int main(void) { __adjoin_autodiff((void *)f, 1.0); }
