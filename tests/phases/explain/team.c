// request: -fopenmp
#include <math.h>
void f(double *x, int n) {
#pragma omp parallel
  for (int step = 0; step < n; step++) {
#pragma omp for
    for (int i = 0; i < n; i++) x[i] = sin(x[i]);
  }
}
