// A logarithm leaves its domain, in forward mode.
// diagnosis: first line to make a NaN
#include <adjoin.h>
#include <math.h>

__attribute__((noinline)) static double entropy(double p) {
  return -p * log(p); // <- here
}

static double f(double x) { return sqrt(entropy(x - 1) + 1); }

int main(int count, char **) { return __adjoin_fwddiff((void *)f, 0.5 * count, 1.0) == 0; }
