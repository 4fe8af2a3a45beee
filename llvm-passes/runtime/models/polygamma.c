// digamma, trigamma and others that libm lacks, and that the derivatives of special functions need.
#include <math.h>

#include "model.h"

#if __LDBL_MANT_DIG__ == 113
#define QUAD(digits) digits##L
#else
#define QUAD(digits) digits##Q
#endif

#define PI ((REAL)QUAD(3.141592653589793238462643383279502884))

// From here on, the first term that the series below leave out is under the type's precision.
#define SERIES_START _Generic((REAL)0, float: 4, double: 12, long double: __LDBL_MANT_DIG__ == 113 ? 140 : 20, default: 140)

// The sum over k of term(B(2k), 2k) * t^k, for the Bernoulli numbers B.
#define BERNOULLI_SERIES(term, t)            \
  (t * (term(QUAD(1.0) / 6, 2) +                  \
        t * (term(-QUAD(1.0) / 30, 4) +           \
             t * (term(QUAD(1.0) / 42, 6) +       \
                  t * (term(-QUAD(1.0) / 30, 8) + \
                       t * (term(QUAD(5.0) / 66, 10) + t * (term(-QUAD(691.0) / 2730, 12) + t * term(QUAD(7.0) / 6, 14))))))))
#define DIGAMMA_TERM(bernoulli, index) (REAL)(bernoulli / index)
#define LOG_GAMMA_TERM(bernoulli, index) (REAL)(bernoulli / (index * (index - 1)))
#define TRIGAMMA_TERM(bernoulli, index) (REAL)(bernoulli)

#define TEMPLATE "polygamma_template.h"
#include "each_precision.h"

// glibc has the same functions for quadruple precision, but declares them only to GCC.
#define REAL __typeof__(QUAD(1.0))
#define F(name) name##f128
REAL logf128(REAL), rintf128(REAL), sinf128(REAL), sqrtf128(REAL), tanf128(REAL);
#include TEMPLATE
