// Products with a NaN or an infinity that only a zero derivative meets.
// run: clang-22 $AD $INC $O $F -lopenblas -lm -o $T/a && OPENBLAS_NUM_THREADS=1 $T/a
#define FORWARD 1
#include <cblas.h>
#include "case.h"

static const double table[3][2] = {{1, 2}, {NAN, INFINITY}, {3, -1}}, gaps[2] = {NAN, 1};

static double f(const double *x) {
  double products[3][2], flipped[2][3], column[3], row[2], loss = 0;
  cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, 3, 2, 2, x[4], &table[0][0], 2, x, 2, 0, &products[0][0], 2);
  cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, 2, 3, 2, 1, x, 2, &table[0][0], 2, 0, &flipped[0][0], 3);
  cblas_dgemv(CblasRowMajor, CblasNoTrans, 3, 2, x[4], &table[0][0], 2, x, 1, 0, column, 1);
  cblas_dgemv(CblasRowMajor, CblasNoTrans, 2, 2, 1, x, 2, gaps, 1, 0, row, 1);
  double terms[] = {products[0][0], products[1][1], products[2][1], flipped[0][1], flipped[1][2], column[1],
                    column[2],      row[0],         cblas_ddot(2, gaps, 1, x, 1),  cblas_dnrm2(2, row, 1)};
  for (int i = 0; i < 10; i++)
    if (!isnan(terms[i])) loss += terms[i] * terms[i];
  return loss;
}
CASE(f, 0.3, 0.5, -0.2, 0.9, 1.5)
