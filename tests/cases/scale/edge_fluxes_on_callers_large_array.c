// Fluxes along the unordered edges of a graph update the caller's array.
// levels: -O2
#include "case.h"

enum { NODES = 400000, EDGES = 200000, STEPS = 20 };
static int from[EDGES], to[EDGES];
static double u[NODES], du[NODES];

static double relax(double *u, const int *from, const int *to, const double *rate) {
  for (int step = 0; step < STEPS; step++)
    for (int e = 0; e < EDGES; e++) {
      double flux = *rate * (u[from[e]] - u[to[e]]) * (1 + u[from[e]] * u[to[e]]);
      u[from[e]] -= flux, u[to[e]] += flux;
    }
  double sum = 0;
  for (int i = 0; i < NODES; i++) sum += u[i] * u[i];
  return sum;
}

static void reset(void) {
  for (int i = 0; i < NODES; i++) u[i] = 0.5 * sin(i);
}

int main(void) {
  for (int e = 0; e < EDGES; e++) from[e] = rand() % NODES, to[e] = rand() % NODES;
  double rate = 0.03, d_rate = 0, above = rate + 1e-6, below = rate - 1e-6, slope;
  reset(), slope = relax(u, from, to, &above);
  reset(), slope = (slope - relax(u, from, to, &below)) / 2e-6;
  reset(), __enzyme_autodiff((void *)relax, u, du, enzyme_const, from, enzyme_const, to, &rate, &d_rate);
  printf("%.9g, expected %.9g\n", d_rate, slope);
  return !(fabs(d_rate - slope) < 1e-5 * fabs(slope));
}
