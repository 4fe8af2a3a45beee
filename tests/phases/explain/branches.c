#include <math.h>
#include <stdlib.h>
double f(double x, const double *limits, int n) {
  for (int i = 0; i < n; i++) {
    double *work = malloc(n * sizeof *work), y = x;
    for (int j = 0; j < n; j++) work[j] = y = cos(y);
    if (x * x + 1 < y) x = exp(work[i] * x);
    else if (rand() % 3) x = sin(x) * y;
    else x = log(x);
    free(work);
  }
  return x;
}
