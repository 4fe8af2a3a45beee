// request: out const const
#include <math.h>
#include <stdlib.h>
double f(double x, double **rows, int n) {
  double sum = 0;
  for (int i = 0; i < n; i++) {
    sum += pow(x, tanh(x * rows[i][0]));
    free(rows[i]);
  }
  return sum;
}
