// Smooth forms of functions in libstdc++ and libc++, for the points at which those take a shortcut. `at_std_NAME` says
// whether the arguments are such a point. src/prepare/shortcuts.rs has the functions that they stand in for.
//
// No test is for equality with a number other than zero, since the optimiser would put that number in the variable's
// place.
#include <float.h>
#include <math.h>

#include "model.h"

#define PI ((REAL)3.141592653589793238462643383279502884L)
#define EPSILON _Generic((REAL)0, float: FLT_EPSILON, double: DBL_EPSILON, long double: LDBL_EPSILON)

#define TEMPLATE "cxx_shortcuts_template.h"
#include "each_precision.h"
