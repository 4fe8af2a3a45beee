// The inner loop of a long run polls a flag, which changes now and then, and the run stays within the tape's budget.
// levels: -O2
#include "scale/parts/rod.h"

static volatile int damped;

static double f(const double *x) {
  double u[CELLS];
  start(u, x[1]);
  damped = 0;
  for (int step = 0; step < STEPS; step++) {
    advance(u, x[0]);
    for (int block = 0; block < 8; block++)
      for (int i = block; i < CELLS; i += 16)
        if (damped) u[i] *= 0.9999;
    if (step % 1700 == 0) damped = !damped;
  }
  return energy(u);
}
BOUNDED(f, 0.3, 0.5)
