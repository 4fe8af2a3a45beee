// A threshold is only ever compared.
// diagnosis: only through comparisons
#include <adjoin.h>
#include <math.h>

static double f(const double *x) {
  double level = 0;
  for (int step = 0; step < 50; step++) {
    level += 0.1 * x[0];
    if (level > x[1]) level *= 0.5; // <- here
  }
  return level;
}

int main(void) { __adjoin_autodiff((void *)f, (double[]){1.03, 2.1}, (double[2]){0}); }
