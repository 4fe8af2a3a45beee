#define REAL double
#define BLAS(name) cblas_d##name
#define INDEX(name) cblas_id##name
#define COMPLEX_BLAS(name) cblas_z##name
#define COMPLEX_SCAL cblas_zdscal
#define COMPLEX_NORM cblas_dznrm2
#define LAPACK(name) LAPACKE_d##name
#define LAPACK_WORK(name) LAPACKE_d##name##_work
#include "blas/cblas.h"
