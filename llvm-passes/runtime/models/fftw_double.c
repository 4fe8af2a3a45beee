#define REAL double
#define FFTW(name) fftw_##name
#include "fftw/all.h"
