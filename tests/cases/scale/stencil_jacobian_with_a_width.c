// Sixteen columns of a stencil's Jacobian in one run, and in sixteen runs of one column.
// levels: -O2
// run: clang-22 $AD $O -march=native $F -lm -o $T/a && $T/a
#include <adjoin.h>
#include <math.h>
#include <stdio.h>

enum { SIDE = 128, N = SIDE * SIDE, WIDTH = 16 };
static double u[N], rate[N], seeds[WIDTH][N], columns[WIDTH][N];

__attribute__((noinline)) static void react(int side, const double *u, double *rate) {
  for (int i = 0; i < side; i++)
    for (int j = 0; j < side; j++) {
      int here = i * side + j, up = (i + 1) % side * side + j, down = (i + side - 1) % side * side + j;
      int right = i * side + (j + 1) % side, left = i * side + (j + side - 1) % side;
      rate[here] = u[up] + u[down] + u[left] + u[right] - 4 * u[here] + u[here] * (1 - u[here]);
    }
}

// No cell has the colour of a neighbour.
static int colour(int cell) { return (cell + 4 * (cell / SIDE)) % WIDTH; }

static void singly(int n) {
  for (int k = 0; k < WIDTH; k++) __adjoin_fwddiff((void *)react, n, u, seeds[k], rate, columns[k]);
}

static void together(int n) {
  __adjoin_fwddiff((void *)react, adjoin_width, WIDTH, n, adjoin_dupv, sizeof *seeds, u, seeds, adjoin_dupv,
                   sizeof *columns, rate, columns);
}

static int is_right(void (*volatile run)(int)) {
  for (int i = 0; i < N; i++) columns[colour(i)][i] = 0;
  run(SIDE);
  for (int i = 0; i < N; i++)
    if (!(fabs(columns[colour(i)][i] + 3 + 2 * u[i]) < 1e-12)) return 0;
  return 1;
}

int main(void) {
  for (int i = 0; i < N; i++) u[i] = 0.5 + 0.3 * sin(i), seeds[colour(i)][i] = 1;
  return !(is_right(together) && is_right(singly));
}
