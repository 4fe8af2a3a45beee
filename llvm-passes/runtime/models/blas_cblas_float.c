#define REAL float
#define BLAS(name) cblas_s##name
#define INDEX(name) cblas_is##name
#define COMPLEX_BLAS(name) cblas_c##name
#define COMPLEX_SCAL cblas_csscal
#define COMPLEX_NORM cblas_scnrm2
#define LAPACK(name) LAPACKE_s##name
#define LAPACK_WORK(name) LAPACKE_s##name##_work
#include "blas/cblas.h"

double MODEL(cblas_dsdot)(INT n, const float *x, INT incx, const float *y, INT incy) { return wide_dot(n, x, incx, y, incy); }
float MODEL(cblas_sdsdot)(INT n, float start, const float *x, INT incx, const float *y, INT incy) {
  return (float)(start + wide_dot(n, x, incx, y, incy));
}
