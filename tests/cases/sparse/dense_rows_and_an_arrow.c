// Two sums over all the inputs are taken in reverse mode, and an arrow-shaped Hessian by its symmetry.
#include "sparse.h"

enum { N = 3000 };

static void constraints(const double *x, double *y, void *p) {
  for (int i = 1; i < N; i++) y[i - 1] = x[i] * x[i - 1], y[N - 1] += sin(x[i]), y[N] += x[i] * x[i] * x[0];
}

static void zeroed_constraints(const double *x, double *y, void *p) { y[N - 1] = y[N] = 0, constraints(x, y, p); }

static double arrow(const double *x, void *p) {
  double sum = 0;
  for (int i = 1; i < N; i++) sum += x[0] * x[0] * x[i] * x[i] / N;
  return sum;
}

static void arrow_slope(const double *x, double *y, void *p) {
  y[0] = 0;
  for (int i = 1; i < N; i++) y[0] += 2 * x[0] * x[i] * x[i] / N, y[i] = 2 * x[0] * x[0] * x[i] / N;
}

int main(void) {
  static double x[N];
  adjoin_sparse J = {0}, H = {0};
  int is_right = 1;
  for (int call = 0; call < 2; call++) {
    // At zero, every entry of the Hessian is zero, and is still in its pattern.
    for (int i = 0; i < N; i++) x[i] = call * cos(i);
    __adjoin_sparse_jacobian(constraints, N, x, N + 1, NULL, &J), __adjoin_sparse_hessian(arrow, N, x, NULL, &H);
    is_right &= holds(&J, zeroed_constraints, N, x, N + 1, NULL, 4) & holds(&H, arrow_slope, N, x, N, NULL, 3);
    is_right &= H.row_start[N] == 3 * N - 2;
  }
  adjoin_sparse_free(&J), adjoin_sparse_free(&H);
  return !is_right;
}
