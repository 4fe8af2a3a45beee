// Only another file knows that the pointer leads into the array.
// run: clang-22 $O -DLIBRARY -c $F -o $T/l.o && clang-22 $AD $INC $O -g $F $T/l.o -lm -o $T/a && $T/a
// or: refused
extern double field[8], *current;

#ifdef LIBRARY
double *current = field + 2;
#else
#include "case.h"

double field[8];
int count = 4;

static double f(const double *x) {
  double sum = x[1];
  for (int i = 0; i < count; i++) field[i + 2] = x[0] * x[0] * i;
  for (int i = 0; i < count; i++) sum += current[i];
  return sum;
}
CASE(f, 0.7, 1.3)
#endif
