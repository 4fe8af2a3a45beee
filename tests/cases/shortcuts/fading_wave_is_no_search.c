// Along a mesh, a wave fades to zero from both sides while its slope does not, as the gap of a bisection does.
// diagnosis: none
#include "case.h"

enum { CELLS = 30 };

static double f(const double *x) {
  double wave[CELLS], area[CELLS], height = 1, loss = 0;
  for (int i = 0; i < CELLS; i++, height *= -0.6) wave[i] = height + (x[0] - 1), area[i] = x[1] + i;
  for (int i = 0; i < CELLS; i++) {
    double jump = wave[i] * sqrt(area[i]);
    if (jump < 0) loss += jump * jump * jump;
  }
  return loss;
}
CASE(f, 1.0, 20.0)
