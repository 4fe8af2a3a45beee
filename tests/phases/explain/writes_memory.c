#include <math.h>
double f(double *x, int n) {
  double sum = 0;
  for (int i = 0; i < n; i++) sum += x[i] = pow(x[i], tanh(x[i]));
  return sum;
}
