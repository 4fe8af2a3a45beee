// A Poisson problem on a 60 by 60 grid, with a multiplier that fixes its mean. That row is dense, and its diagonal zero.
// The solution is known, so the solver only writes it down.
// levels: -O2
#include <adjoin.h>

#include "case.h"

enum { SIDE = 60, CELLS = SIDE * SIDE };

static double wave(int i) { return cos(2 * M_PI * (i % SIDE) / SIDE) * cos(2 * M_PI * (i / SIDE) / SIDE); }

static void residual(size_t n, const double *u, void *p, double *r) {
  const double *k = p;
  r[CELLS] = -k[2] * CELLS;
  for (int i = 0; i < CELLS; i++) {
    int row = i - i % SIDE;
    double around = u[row + (i + 1) % SIDE] + u[row + (i + SIDE - 1) % SIDE] + u[(i + SIDE) % CELLS] + u[(i + CELLS - SIDE) % CELLS];
    r[i] = k[0] * (4 * u[i] - around) + u[CELLS] - k[1] * wave(i), r[CELLS] += u[i];
  }
}

static void write_down(size_t n, double *u, void *p) {
  const double *k = p;
  for (int i = 0; i < CELLS; i++) u[i] = k[2] + k[1] * wave(i) / (k[0] * (4 - 4 * cos(2 * M_PI / SIDE)));
  u[CELLS] = 0;
}

static double f(const double *x) {
  double u[CELLS + 1] = {0};
  __adjoin_implicit(write_down, residual, CELLS + 1, u, (double[]){x[0], x[1], x[2]});
  return u[0] * u[77] / 100;
}
CASE(f, 1.5, 0.7, 2.0)
