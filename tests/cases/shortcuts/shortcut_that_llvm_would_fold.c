// Both branches give the same value, so the optimiser could drop the test.
// diagnosis: exact tie
#include <adjoin.h>
#include <math.h>

static double f(double x, double y) {
  if (x == 1) return y; // <- here
  return x * y;
}

int main(int count, char **) { return __adjoin_autodiff((void *)f, 1.0 * count, 2.0) == 7; }
