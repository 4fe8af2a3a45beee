// Unseen code that is given only integers cannot reach a static array, the argument or the heap.
// run: clang-22 $O -DLIBRARY -c $F -o $T/l.o && clang-22 $AD $INC $O -g $F $T/l.o -lm -o $T/a && $T/a
int progress(int step);

#ifdef LIBRARY
int progress(int step) { return step % 2; }
#else
#include <unistd.h>
#include "case.h"

static double u[3];
double rate = 0.3;
int steps = 4;

static double f(const double *x) {
  double *v = malloc(3 * sizeof *v);
  for (int i = 0; i < 3; i++) u[i] = x[0] + i, v[i] = x[1];
  for (int step = 0; step < steps; step++) u[step % 3] *= rate * v[step % 3] + progress(step), usleep(0);
  free(v);
  return u[0] + u[1] * u[2];
}
CASE(f, 0.7, 1.3)
#endif
