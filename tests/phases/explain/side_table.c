// request: out const const
#include <math.h>
double f(double x, double *scratch, int n) {
  double sum = 0;
  for (int i = 0; i < n; i++) {
    scratch[i % 7] = sin(x * scratch[i % 5]);
    sum += scratch[i % 3];
  }
  return sum;
}
