// BLAS calls among ordinary code: constant operands, temporaries, a workspace with no shadow, and a long loop.
// Each gradient and tangent is set beside that of the same function written with loops.
#include <adjoin.h>
#include <cblas.h>
#include <lapacke.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { N = 3, STEPS = 3000 };
#define EACH(i) for (int i = 0; i < N; i++)

static double steps_by_blas(const double *a, const double *start, double *work, double dt) {
  double *y = malloc(N * sizeof *y), *slope = malloc(N * sizeof *slope), total = 0;
  cblas_dcopy(N, start, 1, y, 1);
  for (int step = 0; step < STEPS; step++) {
    cblas_dgemv(CblasRowMajor, CblasNoTrans, N, N, 1, a, N, y, 1, 0, slope, 1);
    EACH(i) slope[i] = sin(slope[i]);
    cblas_daxpy(N, dt, slope, 1, y, 1);
    total += dt * cblas_ddot(N, y, 1, y, 1);
  }
  free(y), free(slope);
  return total;
}

static double steps_by_loops(const double *a, const double *start, double *work, double dt) {
  double y[N], slope[N], total = 0;
  EACH(i) y[i] = start[i];
  for (int step = 0; step < STEPS; step++) {
    EACH(i) slope[i] = sin(a[i * N] * y[0] + a[i * N + 1] * y[1] + a[i * N + 2] * y[2]);
    EACH(i) y[i] += dt * slope[i], total += dt * y[i] * y[i];
  }
  return total;
}

// The first attempt at a factor fails, and must leave no trace.
static double solve_by_blas(const double *a, const double *start, double *work, double dt) {
  double matrix[N * N], shift = -10;
  do {
    cblas_dgemm(CblasRowMajor, CblasTrans, CblasNoTrans, N, N, N, 1, a, N, a, N, 0, matrix, N);
    EACH(i) matrix[i * N + i] += shift + dt;
    shift += 11;
  } while (LAPACKE_dpotrf(LAPACK_ROW_MAJOR, 'L', N, matrix, N));
  EACH(i) work[i] = start[i];
  LAPACKE_dpotrs(LAPACK_ROW_MAJOR, 'L', N, 1, matrix, N, work, 1);
  cblas_dscal(N, work[0], work, 1);
  return cblas_dnrm2(N, work, 1);
}

static double solve_by_loops(const double *a, const double *start, double *work, double dt) {
  double m[N][N], x[N];
  EACH(i) EACH(j) m[i][j] = a[i] * a[j] + a[N + i] * a[N + j] + a[2 * N + i] * a[2 * N + j] + (i == j) * (1 + dt);
  EACH(i) x[i] = start[i];
  EACH(k) EACH(i) if (i != k) {
    double factor = m[i][k] / m[k][k];
    EACH(j) m[i][j] -= factor * m[k][j];
    x[i] -= factor * x[k];
  }
  EACH(i) x[i] /= m[i][i];
  return fabs(x[0]) * sqrt(x[0] * x[0] + x[1] * x[1] + x[2] * x[2]);
}

typedef struct { double first, second; } Two;
Two __adjoin_fwddiff_two(void *, ...);

#define SHOW(f)                                                                                                        \
  {                                                                                                                    \
    double a[] = {-.5, 1, .2, -1, -.3, .4, .1, -.6, -.2}, x[] = {1, .5, -.7}, da[N * N] = {0}, dx[N] = {0}, work[N];   \
    printf("%.17g ", __adjoin_autodiff((void *)f, adjoin_tape_budget, 1 << 14, a, da, x, dx, adjoin_const, work, 1e-3)); \
    peak = __adjoin_tape_peak();                                                                                       \
    __adjoin_autodiff((void *)f, adjoin_const, a, x, dx, adjoin_const, work, adjoin_const, 2e-3);                      \
    __adjoin_autodiff((void *)f, adjoin_store_everything, a, da, adjoin_const, x, adjoin_const, work, 3e-3);           \
    printf("%.17g ", __adjoin_fwddiff((void *)f, a, a, adjoin_const, x, adjoin_const, work, 1e-3, 1e-3));              \
    Two two = __adjoin_fwddiff_two((void *)f, adjoin_width, 2, a, a, da, x, dx, x, adjoin_const, work, 1e-4, 0., 0.);  \
    printf("%.17g %.17g ", two.first, two.second);                                                                     \
    __adjoin_autodiff((void *)f, adjoin_width, 2, adjoin_const, a, x, dx, da, adjoin_const, work, adjoin_const, 1e-4); \
    EACH(i) printf("%.17g %.17g %.17g %.17g ", dx[i], da[i], da[N + i], da[2 * N + i]);                                \
  }

int main(void) {
  size_t peak;
  SHOW(solve_by_blas) SHOW(steps_by_blas) size_t blas_peak = peak;
  SHOW(solve_by_loops) SHOW(steps_by_loops) printf("%zu\n", blas_peak);
}
