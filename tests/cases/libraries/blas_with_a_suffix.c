// A build of the BLAS with 64-bit integers ends its names in `64_`. The derivative's own calls must too.
// run: clang-22 -c -DLIBRARY $F -o $T/l.o && clang-22 $AD $INC $O -g $F $T/l.o -lm -o $T/a && $T/a
#include <stdint.h>

#ifdef LIBRARY
double cblas_ddot64_(int64_t n, const double *x, int64_t incx, const double *y, int64_t incy) {
  return n ? *x * *y + cblas_ddot64_(n - 1, x + incx, incx, y + incy, incy) : 0;
}

void cblas_daxpy64_(int64_t n, double alpha, const double *x, int64_t incx, double *y, int64_t incy) {
  for (int64_t i = 0; i < n; i++) y[i * incy] += alpha * x[i * incx];
}
#else
#include "case.h"

double cblas_ddot64_(int64_t, const double *, int64_t, const double *, int64_t);
static double f(const double *x) { return cblas_ddot64_(2, x, 1, x + 1, 2); }
CASE(f, 0.7, 1.3, -0.4, 0.9)
#endif
