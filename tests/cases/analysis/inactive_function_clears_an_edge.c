// A function that is marked inactive writes a boundary value over an active one.
#include "case.h"

int cells = 5;

__attribute__((annotate("adjoin_inactive"))) static void impose(double *u, int n) { u[n - 1] = 0.25, u[0] = u[1]; }

static double f(const double *x) {
  double *u = malloc(cells * sizeof *u), sum = 0;
  for (int i = 0; i < cells; i++) u[i] = i == 1 ? 0.5 : x[0] * x[1] + i;
  impose(u, cells);
  for (int i = 0; i < cells; i++) sum += u[i] * u[i];
  free(u);
  return sum;
}
CASE(f, 0.7, 1.3)
