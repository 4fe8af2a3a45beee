#include <math.h>
#include <stdlib.h>
double *last;
double f(double x, int n) {
  for (int i = 0; i < n; i++) {
    free(last), last = malloc(sizeof *last);
    *last = x = sin(x);
  }
  return x;
}
