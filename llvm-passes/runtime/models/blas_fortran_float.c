#define REAL float
#define BLAS(name) s##name##_
#define LAPACK(name) s##name##_
#include "blas/fortran.h"
