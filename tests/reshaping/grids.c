// Stencils on grids whose rows have n cells, with the kinds of index that programs use.
#include "compare.h"

enum { ROWS = 5, CELLS = ROWS * LONGEST };

// Takes a few steps, from `u` into `v`.
#define GRID(name, Index, next, step)                                             \
  static double name(int n, const double *x) {                                    \
    double *cells = calloc(2 * CELLS, sizeof(double)), total = 0;                 \
    double *u = cells, *v = next;                                                 \
    for (int i = 0; i < ROWS * n; i++) u[i] = x[i % LONGEST] / (1 + i / LONGEST); \
    for (int t = 0; t < 2 + n % 3; t++) {                                         \
      for (Index i = 1; i < ROWS - 1 - n % 2; i++)                                \
        for (Index j = 1; j < (Index)n - 1; j++) step;                            \
      double *newest = v;                                                         \
      v = u, u = newest;                                                          \
    }                                                                             \
    for (int i = 0; i < ROWS * n; i++) total += (i + 1) * u[i] * u[i];            \
    free(cells);                                                                  \
    return total;                                                                 \
  }
#define AT(i, j) ((i) * n + (j))
#define CROSS v[AT(i, j)] = u[AT(i, j)] + x[j] * (u[AT(i - 1, j)] + u[AT(i + 1, j)] + 2 * u[AT(i, j - 1)] - u[AT(i, j + 1)])

GRID(signed_index, int, cells + CELLS, CROSS)
GRID(unsigned_index, unsigned, cells + CELLS, CROSS)
GRID(long_index, long, cells + CELLS, CROSS)
GRID(in_place, int, cells, CROSS)
// The two grids overlap, by an amount that changes with n.
GRID(overlapping, int, cells + n % 7, CROSS)
// The index wraps round in the middle of each row.
GRID(wrapping, unsigned, cells + CELLS, v[AT(i, j)] = u[AT(i, j)] * u[(unsigned char)(AT(i, j) + 0xFFFFFFC0u) % CELLS])

int main(void) {
  COMPARE(signed_index, 1) COMPARE(unsigned_index, 1) COMPARE(long_index, 1)
  COMPARE(in_place, 1) COMPARE(overlapping, 1) COMPARE(wrapping, 1)
  return failures;
}
