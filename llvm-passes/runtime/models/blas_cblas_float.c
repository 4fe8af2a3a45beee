#define REAL float
#define BLAS(name) cblas_s##name
#define LAPACK(name) LAPACKE_s##name
#include "blas/cblas.h"
