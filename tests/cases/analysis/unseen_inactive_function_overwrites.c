// An inactive function in another file writes over the last of some active floats.
// run: clang-22 $O -DLIBRARY -c $F -o $T/l.o && clang-22 $AD $INC $O -g $F $T/l.o -lm -o $T/a && $T/a
// or: refused
void impose(double *u, int n);

#ifdef LIBRARY
void impose(double *u, int n) { u[n - 1] = 0.25; }
#else
#include <adjoin.h>
#include "case.h"

int cells = 5;

static double f(const double *x) {
  double *u = malloc(cells * sizeof *u), sum = 0;
  for (int i = 0; i < cells; i++) u[i] = x[0] * x[1] + i;
  __adjoin_call_inactive((void *)impose, u, cells);
  for (int i = 0; i < cells; i++) sum += u[i] * u[i];
  free(u);
  return sum;
}
CASE(f, 0.7, 1.3)
#endif
