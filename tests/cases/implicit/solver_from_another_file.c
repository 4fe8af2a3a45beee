// The solver has no body here, and both functions arrive through pointers.
// run: clang-22 -c -DSOLVER $F -o $T/solver.o && clang-22 $AD $INC $O -g $F $T/solver.o -lm -o $T/a && $T/a
#include <math.h>
#include <stddef.h>

void solve(size_t n, double *u, void *p);

#ifdef SOLVER
void solve(size_t n, double *u, void *p) { *u = cbrt(*(double *)p); }
#else
#include <adjoin.h>

#include "case.h"

static void cube(size_t n, const double *u, void *p, double *r) { *r = *u * *u * *u - *(double *)p; }

__attribute__((noinline)) double root_by(typeof(solve) *solver, typeof(cube) *residual, double of) {
  double u = 1;
  __adjoin_implicit(solver, residual, 1, &u, &of);
  return u;
}

static double f(const double *x) {
  double sum = 0;
  for (int i = 1; i <= 3; i++) sum += x[1] * root_by(solve, cube, i * x[0] + sum);
  return sum;
}
CASE(f, 1.7, 0.6)
#endif
