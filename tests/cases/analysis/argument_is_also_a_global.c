// The array that is differentiated is a global, which the function also reads by its name.
// or: refused
#include <adjoin.h>
#include <stdio.h>

static double rates[2] = {2, 3};

static double f(const double *x) { return x[0] * rates[1]; }

int main(void) {
  double d[2] = {0};
  __adjoin_autodiff((void *)f, rates, d);
  return d[0] != 3 || d[1] != 2;
}
