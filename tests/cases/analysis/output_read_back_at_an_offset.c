// A constant view starts in the middle of an output with a shadow.
// or: refused
#include <adjoin.h>

static double f(double x, double *y, const double *tail, int n) {
  double sum = 0;
  for (int i = 0; i < n; i++) y[i] = x * x;
  for (int i = 0; i < n - 2; i++) sum += tail[i];
  return sum;
}

int main(void) {
  double y[5], dy[5] = {0}, *volatile tail = y + 2;
  volatile int n = 5;
  return __adjoin_autodiff((void *)f, 2.0, y, dy, adjoin_const, tail, n) != 12;
}
