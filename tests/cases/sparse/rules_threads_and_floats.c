// Patterns pass through threads, single precision and rules. A rule with pointers is probed.
// run: clang-22 -fopenmp $AD $INC $O -g $F -lm -o $T/a && OMP_NUM_THREADS=2 $T/a
#include "sparse.h"

enum { N = 300 };

__attribute__((noinline)) double cube(double x) { return x * x * x; }
double cube_forward(double x, double dx) { return 3 * x * x * dx; }
ADJOIN_DERIVATIVE(cube, cube_forward);

__attribute__((noinline)) void pair(const double *x, double *y) { *y = x[0] * x[1]; }
void pair_forward(const double *x, const double *dx, double *y, double *dy) { pair(x, y), *dy = dx[0] * x[1] + x[0] * dx[1]; }
ADJOIN_DERIVATIVE(pair, pair_forward);

static void threaded(const double *x, double *y, void *p) {
  double sum = 0;
#pragma omp parallel for reduction(+ : sum)
  for (int i = 0; i < N - 1; i++) y[i] = cube(x[i]) + fmax(x[i + 1], 0.01) + (i == 7 ? x[0] : 0), sum += i < 3 ? x[i] : 0;
  y[N - 1] = sum;
}

static void probed(const double *x, double *y, void *p) {
  for (int i = 0; i < N - 1; i++) pair(x + i, y + i);
}

static void single(const double *x, double *y, void *p) {
  float narrow[N];
  for (int i = 0; i < N; i++) narrow[i] = 2 * (float)x[i];
  for (int i = 0; i < N; i++) y[i] = narrow[i] + narrow[N - 1 - i];
}

int main(void) {
  double x[N];
  for (int i = 0; i < N; i++) x[i] = cos(i);
  adjoin_sparse J = {0};
  __adjoin_sparse_jacobian(threaded, N, x, N, NULL, &J);
  int is_right = holds(&J, threaded, N, x, N, NULL, 4) && J.row_start[N] == 2 * (N - 1) + 1 + 3;
  __adjoin_sparse_jacobian(probed, N, x, N - 1, NULL, &J);
  is_right &= holds(&J, probed, N, x, N - 1, NULL, 2) && J.row_start[N - 1] == 2 * (N - 1);
  __adjoin_sparse_jacobian(single, N, x, N, NULL, &J);
  is_right &= J.row_start[N] == 2 * N && J.column[1] == N - 1 && J.value[1] == 2;
  adjoin_sparse_free(&J);
  return !is_right;
}
