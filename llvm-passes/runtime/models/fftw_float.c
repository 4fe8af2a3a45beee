#define REAL float
#define FFTW(name) fftwf_##name
#include "fftw/all.h"
