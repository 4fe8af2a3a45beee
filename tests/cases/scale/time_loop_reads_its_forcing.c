// A long time loop that reads a number from a file in each step stays within the tape's budget.
// levels: -O2
#include "scale/parts/rod.h"

static FILE *forcing;

__attribute__((constructor)) static void write_file(void) {
  forcing = tmpfile();
  for (int step = 0; step < STEPS; step++) fwrite(&(double){1 + 0.1 * sin(step)}, sizeof(double), 1, forcing);
}

static double f(const double *x) {
  double u[CELLS], strength;
  start(u, x[1]);
  rewind(forcing);
  for (int step = 0; step < STEPS; step++) {
    if (fread(&strength, sizeof strength, 1, forcing) != 1) abort();
    advance(u, x[0] * strength);
  }
  return energy(u);
}
BOUNDED(f, 0.3, 0.5)
