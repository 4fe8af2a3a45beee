// digamma, trigamma and others that libm lacks, and that the derivatives of special functions need.
#include <math.h>

#include "model.h"

#define PI ((REAL)3.141592653589793238462643383279502884Q)

// From here on, the first term that the series below leave out is under the type's precision.
#define SERIES_START _Generic((REAL)0, float: 4, double: 12, long double: 20, default: 140)

// The sum over k of term(B(2k), 2k) * t^k, for the Bernoulli numbers B.
#define BERNOULLI_SERIES(term, t)            \
  (t * (term(1.0Q / 6, 2) +                  \
        t * (term(-1.0Q / 30, 4) +           \
             t * (term(1.0Q / 42, 6) +       \
                  t * (term(-1.0Q / 30, 8) + \
                       t * (term(5.0Q / 66, 10) + t * (term(-691.0Q / 2730, 12) + t * term(7.0Q / 6, 14))))))))
#define DIGAMMA_TERM(bernoulli, index) (REAL)(bernoulli / index)
#define LOG_GAMMA_TERM(bernoulli, index) (REAL)(bernoulli / (index * (index - 1)))
#define TRIGAMMA_TERM(bernoulli, index) (REAL)(bernoulli)

#define TEMPLATE "polygamma_template.h"
#include "each_precision.h"

// glibc has the same functions for __float128, but declares them only to GCC.
#define REAL __float128
#define F(name) name##f128
REAL logf128(REAL), rintf128(REAL), sinf128(REAL), sqrtf128(REAL), tanf128(REAL);
#include TEMPLATE
