// Another file could have pointed into the array, but has not.
// run: clang-22 $O -DLIBRARY -c $F -o $T/l.o && clang-22 $AD $INC $O -g $F $T/l.o -lm -o $T/a && $T/a
extern double field[8], *weights;

#ifdef LIBRARY
static double own[] = {1, 2, 3, 4};
double *weights = own;
#else
#include "case.h"

double field[8];
int count = 4;

static double f(const double *x) {
  double sum = x[1];
  for (int i = 0; i < count; i++) field[i] = x[0] * x[0] * i;
  for (int i = 0; i < count; i++) sum += weights[i] * field[i];
  return sum;
}
CASE(f, 0.7, 1.3)
#endif
