// An inactive function in another file changes data behind a pointer that it was given at start-up.
// run: clang-22 $O -DLIBRARY -c $F -o $T/l.o && clang-22 $AD $INC $O -g $F $T/l.o -lm -o $T/a && $T/a
// run: clang-22 $O -DLIBRARY -c $F -o $T/l.o && clang-22 $AD $INC $O $F $T/l.o -lm -o $T/a && ADJOIN_TAPE_BUDGET=1 $T/a
void attach(double *forcing), tick(int step);

#ifdef LIBRARY
static double *attached;
void attach(double *forcing) { attached = forcing; }
void tick(int step) { *attached = 1 + 0.1 * (step % 7); }
#else
#include <adjoin.h>
#include "case.h"

ADJOIN_INACTIVE_FUNCTION(tick);
static double forcing;
int steps = 200;

__attribute__((constructor)) static void start_up(void) { attach(&forcing); }

static double f(const double *x) {
  double u = x[0];
  for (int step = 0; step < steps; step++) {
    tick(step);
    u += 0.01 * sin(x[1] * forcing * u);
  }
  return u;
}
CASE(f, 0.7, 1.3)
#endif
