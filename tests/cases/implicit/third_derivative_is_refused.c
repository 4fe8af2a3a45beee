// run: ! clang-22 $AD $INC $O -c $F -o $T/a.o 2>$T/said && grep third_derivative_of_implicit $T/said
#include <adjoin.h>

static void residual(size_t n, const double *u, void *p, double *r) { *r = *u * *u - *(double *)p; }
void solve(size_t n, double *u, void *p);

static double root(double x) {
  double u = 1;
  return __adjoin_implicit(solve, residual, 1, &u, &x), u;
}

static double first(double x) { return __adjoin_fwddiff((void *)root, x, 1.0); }
static double second(double x) { return __adjoin_fwddiff((void *)first, x, 1.0); }
double third(double x) { return __adjoin_fwddiff((void *)second, x, 1.0); }
