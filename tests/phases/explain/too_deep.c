#include <math.h>
double f(volatile double *x, int n) {
  for (int a = 0; a < n; a++)
    for (int b = 0; b < n; b++)
      for (int c = 0; c < n; c++)
        for (int d = 0; d < n; d++) *x = sin(*x);
  return *x;
}
