#include <math.h>
#include <stdlib.h>
double f(double x, int n) {
  double *state = calloc(n, sizeof *state);
  for (int outer = 0; outer < n; outer++) {
    double *next = calloc(n, sizeof *next);
    for (int i = 0; i < n; i++) next[i] = x = sin(x + state[i]);
    free(state);
    state = next;
  }
  return state[0];
}
