// request: dup const const
#include <math.h>
double f(double *x, double **kept, int n) {
  for (int i = 1; i < n; i++) {
    kept[i] = x + i;
    x[0] = sin(x[0] * *kept[i / 2 + 1]);
  }
  return x[0];
}
