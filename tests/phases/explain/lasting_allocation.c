#include <math.h>
#include <stdlib.h>
double f(double x, double **last, int n) {
  for (int i = 0; i < n; i++) {
    last[i] = malloc(sizeof **last);
    *last[i] = x = sin(x);
  }
  return x;
}
