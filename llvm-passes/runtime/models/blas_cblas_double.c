#define REAL double
#define BLAS(name) cblas_d##name
#define LAPACK(name) LAPACKE_d##name
#include "blas/cblas.h"
