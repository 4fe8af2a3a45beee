// Unseen code is given a member of a struct, and changes the member before it.
// run: clang-22 $O -DLIBRARY -c $F -o $T/l.o && clang-22 $AD $INC $O -g $F $T/l.o -lm -o $T/a && $T/a
typedef struct { double gain; int ticks; } Clock;
void tick(int *ticks);

#ifdef LIBRARY
#include <stddef.h>
void tick(int *ticks) { ((Clock *)((char *)ticks - offsetof(Clock, ticks)))->gain += 0.1 * ++*ticks; }
#else
#include "case.h"

int steps = 5;

static double f(const double *x) {
  Clock clock = {1, 0};
  double u = x[0];
  for (int step = 0; step < steps; step++) u = clock.gain * sin(u) + x[1], tick(&clock.ticks);
  return u;
}
CASE(f, 0.7, 1.3)
#endif
