// A boundary condition overwrites an active element of a global, through a pointer that was set at start-up.
#include "case.h"

static double u[4], *edge;
int count = 4;

__attribute__((constructor)) static void start_up(void) { edge = &u[getenv("OTHER_EDGE") ? 0 : 3]; }

static double f(const double *x) {
  double sum = 0;
  for (int i = 0; i < count; i++) u[i] = x[0] * x[1] + i;
  *edge = 2;
  for (int i = 0; i < count; i++) sum += u[i] * u[i];
  return sum;
}
CASE(f, 0.7, 1.3)
