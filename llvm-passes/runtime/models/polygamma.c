// digamma and trigamma, which libm lacks and the derivatives of lgamma and tgamma need.
#include <math.h>

#include "model.h"

#define PI ((REAL)3.141592653589793238462643383279502884L)

// From here on, the first term that the series below leave out is under the type's precision.
#define SERIES_START (sizeof(REAL) > sizeof(double) ? 20 : sizeof(REAL) > sizeof(float) ? 12 : 4)

// The sum over k of term(B(2k), 2k) * t^k, for the Bernoulli numbers B.
#define BERNOULLI_SERIES(term, t)            \
  (t * (term(1.0L / 6, 2) +                  \
        t * (term(-1.0L / 30, 4) +           \
             t * (term(1.0L / 42, 6) +       \
                  t * (term(-1.0L / 30, 8) + \
                       t * (term(5.0L / 66, 10) + t * (term(-691.0L / 2730, 12) + t * term(7.0L / 6, 14))))))))
#define DIGAMMA_TERM(bernoulli, index) (REAL)(bernoulli / index)
#define TRIGAMMA_TERM(bernoulli, index) (REAL)(bernoulli)

#define TEMPLATE "polygamma_template.h"
#include "each_precision.h"
