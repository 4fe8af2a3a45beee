// Only this file knows the pointer to the state, so unseen code cannot reach that.
// run: clang-22 $O -DLIBRARY -c $F -o $T/l.o && clang-22 $AD $INC $O -g $F $T/l.o -lm -o $T/a && $T/a
void progress(int step);

#ifdef LIBRARY
void progress(int step) {}
#else
#include "case.h"

static double *now, *next;
int steps = 4;

__attribute__((constructor)) static void start_up(void) { now = malloc(3 * sizeof *now), next = calloc(3, sizeof *next); }

static double f(const double *x) {
  for (int i = 0; i < 3; i++) now[i] = x[0] + i;
  for (int step = 0; step < steps; step++) {
    for (int i = 0; i < 3; i++) next[i] = now[i] + x[1] * sin(now[(i + 1) % 3]);
    double *old = now;
    now = next, next = old;
    progress(step);
  }
  return now[0] * now[2];
}
CASE(f, 0.7, 1.3)
#endif
