// A replay skips the inactive call, so it must not make the store that the call then changes.
// run: clang-22 $AD $INC $O -g $F -lm -o $T/a && ADJOIN_TAPE_BUDGET=1 $T/a
#include "case.h"

int steps = 5;

__attribute__((annotate("adjoin_inactive"), noinline)) static void stir(double *level) { *level = 2 * *level + 1; }

static double f(const double *x) {
  double u[4] = {x[0], x[1], 0.3, 0.4}, level;
  for (int step = 0; step < steps; step++) {
    for (int i = 0; i < steps - 1; i++) u[i] = sin(u[i] * u[(i + 1) % 4] + 1);
    level = 0.1 * step;
    stir(&level);
  }
  return u[0] * level;
}
CASE(f, 0.7, -0.2)
