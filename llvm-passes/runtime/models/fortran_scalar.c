// flang's runtime: the elemental intrinsics that it does not leave to libm.
#include <math.h>

#include "fortran_descriptor.h"

#define REAL_INTRINSICS(kind, Type, suffix)                                             \
  Type FORTRAN(ModReal##kind)(Type a, Type p, POSITION) {                               \
    if (p == 0) stop("MOD or MODULO with P equal to zero");                             \
    return fmod##suffix(a, p);                                                          \
  }                                                                                     \
  Type FORTRAN(ModuloReal##kind)(Type a, Type p, POSITION) {                            \
    Type rest = FORTRAN(ModReal##kind)(a, p, file, line);                               \
    return rest != 0 && (rest < 0) != (p < 0) ? rest + p : rest;                        \
  }                                                                                     \
  int32_t FORTRAN(Exponent##kind##_4)(Type x) {                                         \
    return x == 0 ? 0 : fabs##suffix(x) < INFINITY ? ilogb##suffix(x) + 1 : INT32_MAX;  \
  }                                                                                     \
  Type FORTRAN(Scale##kind)(Type x, int64_t exponent) {                                 \
    const int far = 1 << 20;                                                            \
    return scalbn##suffix(x, exponent < -far ? -far : exponent > far ? far : exponent); \
  }                                                                                     \
  Type FORTRAN(Fraction##kind)(Type x) {                                                \
    if (fabs##suffix(x) == INFINITY) return NAN;                                        \
    return scalbn##suffix(x, -FORTRAN(Exponent##kind##_4)(x));                          \
  }                                                                                     \
  Type FORTRAN(SetExponent##kind)(Type x, int64_t exponent) {                           \
    return FORTRAN(Scale##kind)(FORTRAN(Fraction##kind)(x), exponent);                  \
  }

REAL_INTRINSICS(4, float, f)
REAL_INTRINSICS(8, double, )

#define SPACING(kind, Type, suffix, LIMIT)                                                  \
  Type FORTRAN(Spacing##kind)(Type x) {                                                     \
    if (!(fabs##suffix(x) < INFINITY)) return NAN;                                          \
    int exponent = x == 0 ? LIMIT##_MIN_EXP__ : ilogb##suffix(x) + 2 - LIMIT##_MANT_DIG__;  \
    return scalbn##suffix(0.5, exponent < LIMIT##_MIN_EXP__ ? LIMIT##_MIN_EXP__ : exponent); \
  }
SPACING(4, float, f, __FLT)
SPACING(8, double, , __DBL)

float FORTRAN(RRSpacing4)(float x) { return scalbnf(fabsf(FORTRAN(Fraction4)(x)), __FLT_MANT_DIG__); }
double FORTRAN(RRSpacing8)(double x) { return scalbn(fabs(FORTRAN(Fraction8)(x)), __DBL_MANT_DIG__); }

// A run of orders. The two values that would start a recurrence are not needed.
#define BESSEL(Name, kind, Type, function)                                                                        \
  void FORTRAN(Name##_##kind)(Descriptor * result, int first, int last, Type x, UNUSED Type a, UNUSED Type b, POSITION) { \
    set_bounds(result, 0, 1, (Index)last - first + 1);                                                            \
    allocate_elements(result);                                                                                    \
    for (int order = first; order <= last; order++) ((Type *)result->base)[order - first] = function(order, x);   \
  }                                                                                                               \
  void FORTRAN(Name##X0_##kind)(Descriptor * result, int first, int last, POSITION) {                             \
    FORTRAN(Name##_##kind)(result, first, last, 0, 0, 0, file, line);                                             \
  }
BESSEL(BesselJn, 4, float, jnf)
BESSEL(BesselJn, 8, double, jn)
BESSEL(BesselYn, 4, float, ynf)
BESSEL(BesselYn, 8, double, yn)

// Far out, the product would overflow, and its slope would be a difference of near terms. Laplace's continued fraction
// has neither fault.
double FORTRAN(ErfcScaled8)(double x) {
  if (!(x > 4)) return exp(x * x) * erfc(x);
  double rest = x;
  for (int term = 40; term > 0; term--) rest = x + 0.5 * term / rest;
  return 0.5 * M_2_SQRTPI / rest;
}

float FORTRAN(ErfcScaled4)(float x) { return (float)FORTRAN(ErfcScaled8)(x); }

// A complex number to an integer power, by repeated squaring.
#define INTEGER_POWER(name, Type, Exponent)                                                          \
  Type _Complex FORTRAN(name)(Type _Complex base, Exponent exponent) {                               \
    Type _Complex power = 1;                                                                         \
    for (uint64_t bits = exponent < 0 ? -(uint64_t)exponent : (uint64_t)exponent; bits; bits /= 2) { \
      if (bits % 2) power *= base;                                                                   \
      if (bits > 1) base *= base;                                                                    \
    }                                                                                                \
    return exponent < 0 ? 1 / power : power;                                                         \
  }

INTEGER_POWER(cpowi, float, int32_t)
INTEGER_POWER(cpowk, float, int64_t)
INTEGER_POWER(zpowi, double, int32_t)
INTEGER_POWER(zpowk, double, int64_t)
