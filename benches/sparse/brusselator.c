// The Brusselator on a grid with joined edges, and its sparse Jacobian.
#include <adjoin.h>

enum { SIDE = 200, CELLS = SIDE * SIDE };

static double spread(const double *field, int i, int j) {
  return field[(i + 1) % SIDE * SIDE + j] + field[(i + SIDE - 1) % SIDE * SIDE + j] + field[i * SIDE + (j + 1) % SIDE] +
         field[i * SIDE + (j + SIDE - 1) % SIDE] - 4 * field[i * SIDE + j];
}

static void rhs(const double *u, double *slope, void *unused) {
  const double *v = u + CELLS;
  for (int i = 0; i < SIDE; i++)
    for (int j = 0; j < SIDE; j++) {
      int at = i * SIDE + j;
      double reaction = u[at] * u[at] * v[at] - 3.4 * u[at];
      slope[at] = 1 - u[at] + reaction + 10 * spread(u, i, j);
      slope[CELLS + at] = -reaction + 10 * spread(v, i, j);
    }
}

void jacobian(const double *u, adjoin_sparse *matrix) { __adjoin_sparse_jacobian(rhs, 2 * CELLS, u, 2 * CELLS, 0, matrix); }
