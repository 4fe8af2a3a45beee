// The body of output_parameters.c for one precision.

void MODEL(F(sincos))(REAL x, REAL *sine, REAL *cosine) {
  *sine = F(sin)(x);
  *cosine = F(cos)(x);
}

REAL MODEL(F(modf))(REAL x, REAL *whole) {
  REAL truncated = F(trunc)(x), sign = F(copysign)(1, x);
  *whole = truncated;
  if (F(fabs)(x) == INFINITY) return 0 * sign;
  // This keeps the sign of x on a zero result, and a slope of 1 there.
  return sign * (sign * x - sign * truncated);
}

REAL MODEL(F(frexp))(REAL x, int *exponent) {
  int found = x != 0 && F(fabs)(x) < INFINITY ? F(ilogb)(x) + 1 : 0;
  *exponent = found;
  return F(scalbn)(x, -found);
}

REAL MODEL(F(remquo))(REAL x, REAL y, int *quotient) {
  REAL rest = F(remainder)(x, y), sign = F(copysign)(1, x), divisor = F(fabs)(y);
  // Only three bits of the quotient are asked for, and reducing first keeps them exact.
  REAL low_bits = F(rint)((F(fmod)(F(fabs)(x), 8 * divisor) - sign * rest) / divisor);
  *quotient = low_bits <= 8 ? (int)(sign * F(copysign)(1, y) * low_bits) : 0;
  return rest;
}

REAL MODEL(REENTRANT(F(lgamma)))(REAL x, int *sign) {
  REAL below = F(floor)(x);
  bool negative = x == 0 ? F(copysign)(1, x) < 0 : x < 0 && x != below && F(fmod)(below, 2) != 0;
  *sign = negative ? -1 : 1;
  return F(lgamma)(x);
}
