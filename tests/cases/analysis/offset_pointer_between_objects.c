// A view holds its array as a distance from itself, as offset pointers do.
#include <stdint.h>
#include "case.h"

typedef struct { intptr_t distance; } View;

__attribute__((noinline)) static void aim(View *view, double *at) { view->distance = (intptr_t)at - (intptr_t)view; }
__attribute__((noinline)) static double *target(View *view) { return (double *)((intptr_t)view + view->distance); }

static double f(const double *x) {
  double *data = malloc(2 * sizeof *data);
  View view;
  aim(&view, data);
  data[0] = x[0] * x[1];
  target(&view)[1] = sin(x[0]);
  double result = target(&view)[0] * data[1];
  free(data);
  return result;
}
CASE(f, 0.7, 1.3)
