// Every routine, spelling, precision and layout, in both modes, against central differences in double precision.
#include <adjoin.h>
#include <cblas.h>
#include <lapacke.h>
#include <math.h>
#include <stdio.h>

enum { DOT, NRM2, AXPY, SCAL, COPY, GEMV, GEMM, GETRF, GETRS, GESV, POTRF, POTRS, POSV, ROUTINES };
enum { N = 4, LEAD = 7, ALPHA = 0, BETA, A, B = A + 35, C = B + 35, SIZE = C + 35 };
#define EACH(i) for (int i = 0; i < SIZE; i++)

typedef struct {
  int routine, is_fortran, by_rows, first, second, m, incx, incy;
} Case;

#define REAL double
#define NAME(name) name##_double
#define CBLAS(name) cblas_d##name
#define LAPACKE(name) LAPACKE_d##name
#define FORTRAN(name) d##name##_
#include "routines.h"

#define REAL float
#define NAME(name) name##_float
#define CBLAS(name) cblas_s##name
#define LAPACKE(name) LAPACKE_s##name
#define FORTRAN(name) s##name##_
#include "routines.h"

static void inner_tangent(const Case *c, double *v, double *dv) { __adjoin_fwddiff((void *)with_cblas_double, adjoin_const, c, v, dv); }

// The tangent again, from a derivative that is differentiated. That is taken of loops, and not of the sweeps.
static void derive_twice(const Case *c, const double *at, const double *along, double *tangent) {
  double v[SIZE], dv[SIZE], zeros[SIZE] = {0};
  EACH(i) v[i] = at[i], dv[i] = 0, tangent[i] = along[i];
  __adjoin_fwddiff((void *)inner_tangent, adjoin_const, c, v, zeros, dv, tangent);
}

static double error_of(const double *got, const double *expected) {
  double error = 0, scale = 1;
  EACH(i) error += fabs(got[i] - expected[i]), scale += fabs(expected[i]);
  return error / scale;
}

static int is_right(const Case *c, double beta) {
  double at[SIZE], along[SIZE], seed[SIZE], tangent[SIZE] = {0}, gradient[SIZE] = {0}, step = 1e-6;
  EACH(i) at[i] = sin(i * i + 1), along[i] = cos(3 * i), seed[i] = sin(5 * i + 2);
  // The first matrix needs pivots, and the last is positive definite.
  for (int i = 0; i < N; i++) at[A + (i + 1) % N * LEAD + i] += 3, at[C + i * LEAD + i] += 5;
  at[BETA] = beta;
  EACH(j) {
    double up[SIZE], down[SIZE];
    EACH(i) up[i] = at[i] + (i == j) * step, down[i] = at[i] - (i == j) * step;
    (c->is_fortran ? with_fortran_double : with_cblas_double)(c, up);
    (c->is_fortran ? with_fortran_double : with_cblas_double)(c, down);
    EACH(i) {
      double slope = (up[i] - down[i]) / (2 * step);
      tangent[i] += slope * along[j], gradient[j] += slope * seed[i];
    }
  }
  double forward[SIZE], reverse[SIZE];
  derive_double(c, at, along, seed, forward, reverse);
  int is_right = error_of(forward, tangent) < 1e-8 && error_of(reverse, gradient) < 1e-8;
  if (!c->is_fortran && (c->routine != NRM2 || c->incx > 0)) derive_twice(c, at, along, forward);
  is_right &= error_of(forward, tangent) < 1e-8;
  derive_float(c, at, along, seed, forward, reverse);
  return is_right && error_of(forward, tangent) < 1e-5 && error_of(reverse, gradient) < 1e-5;
}

int main(void) {
  const int steps[][2] = {{1, 1}, {2, -3}, {-2, 3}, {-1, -1}}, heights[] = {N, N - 1, N + 1, 0};
  int right = 0;
  for (int routine = 0; routine < ROUTINES; routine++)
    for (int layout = 0; layout < 3; layout++)
      for (int variant = 0; variant < 16; variant++) {
        const int *step = steps[variant / 4];
        Case c = {routine, layout == 2, layout == 1, variant & 1, variant >> 1 & 1, heights[variant / 4], step[0], step[1]};
        if (is_right(&c, variant % 3 ? 0.7 : 0)) right++;
        else printf("wrong: routine %d, layout %d, variant %d\n", routine, layout, variant);
      }
  printf("%d right\n", right);
}
