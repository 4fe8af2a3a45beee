// Observations are parsed in each step, and the state is printed on the terminal. Nothing comes back that way.
#include "case.h"

const char *observed[] = {"0.5", "1.5", "-2"};
int steps = 3;

static double f(const double *x) {
  double u = x[0], misfit = 0;
  for (int step = 0; step < steps; step++) {
    u *= x[1];
    misfit += pow(u - atof(observed[step]), 2);
    fprintf(stdout, "%g ", u);
  }
  return misfit;
}
CASE(f, 0.7, 1.3)
