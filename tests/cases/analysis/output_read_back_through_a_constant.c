// An output with a shadow is passed again as a constant, and is read that way after it is written.
// or: refused
#include <adjoin.h>

static double f(double x, double *y, const double *same) {
  y[0] = x * x;
  return same[0] * x;
}

int main(void) {
  double y[1], dy[1] = {0}, *volatile same = y;
  return __adjoin_autodiff((void *)f, 2.0, y, dy, adjoin_const, same) != 12;
}
