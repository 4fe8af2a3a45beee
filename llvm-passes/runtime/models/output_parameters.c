// libm's routines that return a second result through a pointer, in terms of ones that do not.
#include <math.h>

#include "model.h"

// The suffix of lgamma_r goes in the middle of its name.
#define REENTRANT(name) REENTRANT_OF_EXPANDED(name)
#define REENTRANT_OF_EXPANDED(name) name##_r

#define TEMPLATE "output_parameters_template.h"
#include "each_precision.h"
