#include <math.h>
double f(const double *x, int n) {
  double sum = 0;
  for (int i = 0; i < n; i++) sum += pow(x[i], tanh(x[i]));
  return sqrt(sum);
}
