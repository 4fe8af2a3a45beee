#define REAL float
#define BLAS(name) s##name##_
#define INDEX(name) is##name##_
#define COMPLEX_BLAS(name) c##name##_
#define COMPLEX_SCAL csscal_
#define COMPLEX_NORM scnrm2_
#define LAPACK BLAS
#define LAPACK_WORK BLAS
#include "blas/fortran.h"

double MODEL(dsdot_)(INT n, const float *x, INT incx, const float *y, INT incy) { return wide_dot(*n, x, *incx, y, *incy); }
float MODEL(sdsdot_)(INT n, const float *start, const float *x, INT incx, const float *y, INT incy) {
  return (float)(*start + wide_dot(*n, x, *incx, y, *incy));
}
