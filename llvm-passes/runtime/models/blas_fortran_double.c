#define REAL double
#define BLAS(name) d##name##_
#define LAPACK(name) d##name##_
#include "blas/fortran.h"
