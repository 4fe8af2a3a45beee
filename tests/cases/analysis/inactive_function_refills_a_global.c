// An inactive function refills a global in each step, and the model scales that in place.
#include "case.h"

static double noise[3];
static const double pattern[] = {0.3, -0.2, 0.9};
int steps = 4;

__attribute__((annotate("adjoin_inactive"))) static void refill(void) { memcpy(noise, pattern, sizeof noise); }

static double f(const double *x) {
  double sum = 0;
  for (int step = 0; step < steps; step++) {
    refill();
    for (int i = 0; i < 3; i++) noise[i] *= x[0] + step * x[1];
    sum += noise[step % 3] * noise[0];
  }
  return sum;
}
CASE(f, 0.7, 1.3)
