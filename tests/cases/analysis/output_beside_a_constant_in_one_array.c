// An output and a constant are the two halves of one array, and so never meet.
#include <adjoin.h>

static double f(double x, double *y, const double *weights, int n) {
  double sum = 0;
  for (int i = 0; i < n; i++) y[i] = x * x;
  for (int i = 0; i < n; i++) sum += weights[i] * y[i];
  return sum;
}

int main(void) {
  double all[] = {0, 0, 1, 2}, dy[2] = {0};
  volatile int n = 2;
  return __adjoin_autodiff((void *)f, 2.0, all, dy, adjoin_const, all + 2, n) != 12;
}
