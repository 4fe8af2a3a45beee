// libm in long double, with its output parameters.
#define _GNU_SOURCE
#include "case.h"

static double f(const double *x) {
  long double a = x[0], b = x[1], c = x[2], whole, sine, cosine;
  int exponent, quotient, sign;
  sincosl(a * b, &sine, &cosine);
  long double sum = sine * 2 + cosine + modfl(3 * b, &whole) * whole + frexpl(5 * c, &exponent) * exponent;
  sum += remquol(7 * b, c, &quotient) + lgammal_r(a, &sign) + tgammal(b) + erfl(a) * erfcl(c) + j0l(a) + y1l(b) + jnl(3, c);
  sum += powl(a, b) + cbrtl(c) + hypotl(a, b) + atan2l(a, c) + expm1l(a) * log1pl(b) + exp2l(c) + exp10l(a) + log2l(b);
  sum += fmal(a, b, c) + fdiml(b, a) + fmaxl(a, c) * fminl(a, b) + fmodl(5 * b, c) + copysignl(a, -b) + scalbnl(c, 3);
  return sum + asinl(a) + acosl(c) + atanhl(a) + acoshl(b) + sinhl(c) + tanl(a) + logbl(b) + nearbyintl(b) * a;
}
CASE(f, 0.45, 1.23, 0.71)
