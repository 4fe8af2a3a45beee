#define REAL double
#define BLAS(name) d##name##_
#define INDEX(name) id##name##_
#define COMPLEX_BLAS(name) z##name##_
#define COMPLEX_SCAL zdscal_
#define COMPLEX_NORM dznrm2_
#define LAPACK BLAS
#define LAPACK_WORK BLAS
#include "blas/fortran.h"
