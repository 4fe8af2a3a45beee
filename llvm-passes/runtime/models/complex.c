// C99 complex arithmetic and functions, in terms of real ones.
#include <math.h>

#include "model.h"

#define COMPLEX REAL _Complex
#define PAIR(real, imaginary) __builtin_complex((REAL)(real), (REAL)(imaginary))
#define RE(z) (__real__(z))
#define IM(z) (__imag__(z))

// Written out, because multiplying by I loses the sign of a zero, which picks the side of a branch cut.
#define TIMES_I(z) PAIR(-IM(z), RE(z))
#define OVER_I(z) PAIR(IM(z), -RE(z))

// 1 or -1. `SIGN(x) * x` is |x| with the slope of the side that a signed zero stands for.
#define SIGN(x) F(copysign)(1, x)

#define TEMPLATE "complex_template.h"
#include "each_precision.h"
