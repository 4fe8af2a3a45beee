#include <math.h>
double f(volatile double *x, int n) {
  for (int i = 0; i < n; i++) *x = sin(*x);
  return *x;
}
