// The body of complex.c for one precision. Finite arguments give results within a few ulps of their modulus.
// Products, quotients and exponentials treat infinities as Annex G of the C standard asks. The rest may give NaN there.

SPECIALISED bool F(is_infinite)(REAL x, REAL y) { return F(fabs)(x) == INFINITY || F(fabs)(y) == INFINITY; }

// A part of an infinite number's direction, or of another number with a NaN taken as zero.
SPECIALISED REAL F(bounded)(REAL part, bool is_of_infinity) {
  return is_of_infinity ? SIGN(part) * (F(fabs)(part) == INFINITY) : part == part ? part : 0;
}

COMPLEX MODEL(ARITH(mul))(REAL a, REAL b, REAL c, REAL d) {
  REAL x = a * c - b * d, y = a * d + b * c;
  bool left = F(is_infinite)(a, b), right = F(is_infinite)(c, d);
  if (x == x || y == y || !(left || right)) return PAIR(x, y);
  a = F(bounded)(a, left), b = F(bounded)(b, left), c = F(bounded)(c, right), d = F(bounded)(d, right);
  return PAIR(INFINITY * (a * c - b * d), INFINITY * (a * d + b * c));
}

__attribute__((cold, const, noinline)) static REAL F(part_again)(int is_imaginary, REAL a, REAL b, REAL c, REAL d) {
  COMPLEX product = MODEL(ARITH(mul))(a, b, c, d);
  return is_imaginary ? IM(product) : RE(product);
}

// A part of that product, given both as the plain formula has them. The engine has a rule for it.
__attribute__((always_inline, const)) REAL MODEL(F(recovered_part))(REAL part, REAL other, int is_imaginary, REAL a, REAL b,
                                                                    REAL c, REAL d) {
  if (__builtin_expect(part == part, 1) || other == other) return part;
  return F(part_again)(is_imaginary, a, b, c, d);
}

// Smith's method, which squares neither part of the divisor and so does not overflow early.
COMPLEX MODEL(ARITH(div))(REAL a, REAL b, REAL c, REAL d) {
  if (F(is_infinite)(c, d) && F(fabs)(a) < INFINITY && F(fabs)(b) < INFINITY) return PAIR(0, 0);
  if (c == 0 && d == 0) return PAIR(a / c, b / c);
  if (F(fabs)(c) >= F(fabs)(d)) {
    REAL ratio = d / c, scale = c + d * ratio;
    return PAIR((a + b * ratio) / scale, (b - a * ratio) / scale);
  }
  REAL ratio = c / d, scale = c * ratio + d;
  return PAIR((a * ratio + b) / scale, (b * ratio - a) / scale);
}

REAL MODEL(F(creal))(COMPLEX z) { return RE(z); }
REAL MODEL(F(cimag))(COMPLEX z) { return IM(z); }
REAL MODEL(F(cabs))(COMPLEX z) { return F(hypot)(RE(z), IM(z)); }
REAL MODEL(F(carg))(COMPLEX z) { return F(atan2)(IM(z), RE(z)); }
COMPLEX MODEL(F(conj))(COMPLEX z) { return PAIR(RE(z), -IM(z)); }

COMPLEX MODEL(F(cproj))(COMPLEX z) {
  if (F(fabs)(RE(z)) == INFINITY || F(fabs)(IM(z)) == INFINITY) return PAIR(INFINITY, 0 * SIGN(IM(z)));
  return z;
}

COMPLEX MODEL(F(cexp))(COMPLEX z) {
  REAL modulus = F(exp)(RE(z)), cosine = F(cos)(IM(z)), sine = F(sin)(IM(z));
  if (modulus != INFINITY) return PAIR(modulus * cosine, modulus * sine);
  // A part may be in range although the modulus is not.
  REAL root = F(exp)(RE(z) / 2);
  return PAIR(root * cosine * root, IM(z) == 0 && root == INFINITY ? IM(z) : root * sine * root);
}

COMPLEX MODEL(F(clog))(COMPLEX z) {
  REAL x = RE(z), y = IM(z), modulus = F(hypot)(x, y), angle = F(atan2)(y, x);
  if (modulus < (REAL)0.5 || modulus > 2) return PAIR(F(log)(modulus), angle);
  // Near the unit circle, rounding the modulus would cost most digits of its logarithm.
  REAL excess = F(fabs)(x) > F(fabs)(y) ? (x - 1) * (x + 1) + y * y : (y - 1) * (y + 1) + x * x;
  return PAIR(F(log1p)(excess) / 2, angle);
}

COMPLEX MODEL(F(clog10))(COMPLEX z) {
  const REAL log_of_ten = 2.302585092994045684017991454684364208L;
  COMPLEX natural = MODEL(F(clog))(z);
  return PAIR(RE(natural) / log_of_ten, IM(natural) / log_of_ten);
}

COMPLEX MODEL(F(csqrt))(COMPLEX z) {
  REAL x = RE(z), y = IM(z), modulus = F(hypot)(x, y);
  if (modulus == 0) return PAIR(F(sqrt)(modulus), y);
  if (x >= 0) {
    REAL real = F(sqrt)(modulus / 2 + x / 2);
    return PAIR(real, y / (2 * real));
  }
  REAL imaginary = SIGN(y) * F(sqrt)(modulus / 2 - x / 2);
  return PAIR(y / (2 * imaginary), imaginary);
}

COMPLEX MODEL(F(cpow))(COMPLEX z, COMPLEX w) {
  if (RE(z) == 0 && IM(z) == 0) {
    if (RE(w) == 0 && IM(w) == 0) return PAIR(1, 0);
    if (RE(w) == 1 && IM(w) == 0) return z;
    if (RE(w) == 2 && IM(w) == 0) return MODEL(ARITH(mul))(RE(z), IM(z), RE(z), IM(z));
    if (RE(w) > 0) return PAIR(0, 0);
  }
  COMPLEX logarithm = MODEL(F(clog))(z);
  return MODEL(F(cexp))(MODEL(ARITH(mul))(RE(w), IM(w), RE(logarithm), IM(logarithm)));
}

COMPLEX MODEL(F(csinh))(COMPLEX z) { return PAIR(F(sinh)(RE(z)) * F(cos)(IM(z)), F(cosh)(RE(z)) * F(sin)(IM(z))); }
COMPLEX MODEL(F(ccosh))(COMPLEX z) { return PAIR(F(cosh)(RE(z)) * F(cos)(IM(z)), F(sinh)(RE(z)) * F(sin)(IM(z))); }

COMPLEX MODEL(F(ctanh))(COMPLEX z) {
  REAL x = RE(z), sine = F(sin)(IM(z)), cosine = F(cos)(IM(z));
  if (F(fabs)(x) > 24) {
    // Two terms of the series in exp(-2|x|) are exact here, and do not overflow.
    REAL decay = F(exp)(-2 * F(fabs)(x));
    return PAIR(SIGN(x) * (1 - 2 * decay * (cosine - sine) * (cosine + sine)), 4 * decay * sine * cosine);
  }
  REAL growth = F(sinh)(x), scale = growth * growth + cosine * cosine;
  return PAIR(growth * F(cosh)(x) / scale, sine * cosine / scale);
}

// The inverse sines and cosines take Kahan's form, through two square roots, which has no cancellation.
COMPLEX MODEL(F(casin))(COMPLEX z) {
  COMPLEX a = MODEL(F(csqrt))(PAIR(1 - RE(z), -IM(z))), b = MODEL(F(csqrt))(PAIR(1 + RE(z), IM(z)));
  return PAIR(F(atan2)(RE(z), RE(a) * RE(b) - IM(a) * IM(b)), F(asinh)(RE(a) * IM(b) - IM(a) * RE(b)));
}

COMPLEX MODEL(F(cacos))(COMPLEX z) {
  COMPLEX a = MODEL(F(csqrt))(PAIR(1 - RE(z), -IM(z))), b = MODEL(F(csqrt))(PAIR(1 + RE(z), IM(z)));
  return PAIR(2 * F(atan2)(RE(a), RE(b)), F(asinh)(RE(b) * IM(a) - IM(b) * RE(a)));
}

COMPLEX MODEL(F(cacosh))(COMPLEX z) {
  COMPLEX a = MODEL(F(csqrt))(PAIR(RE(z) - 1, IM(z))), b = MODEL(F(csqrt))(PAIR(RE(z) + 1, IM(z)));
  return PAIR(F(asinh)(RE(a) * RE(b) + IM(a) * IM(b)), 2 * F(atan2)(IM(a), RE(b)));
}

COMPLEX MODEL(F(catanh))(COMPLEX z) {
  // The real part is odd in x, and loses nothing to cancellation where x is positive.
  REAL sign = SIGN(RE(z)), x = sign * RE(z), y = IM(z);
  return PAIR(sign * F(log1p)(4 * x / ((1 - x) * (1 - x) + y * y)) / 4, F(atan2)(2 * y, (1 - x) * (1 + x) - y * y) / 2);
}

// Defines name(z) = twin(iz) / i.
#define BY_QUARTER_TURN(name, twin)           \
  COMPLEX MODEL(name)(COMPLEX z) {            \
    COMPLEX turned = MODEL(twin)(TIMES_I(z)); \
    return OVER_I(turned);                    \
  }
BY_QUARTER_TURN(F(csin), F(csinh))
BY_QUARTER_TURN(F(ctan), F(ctanh))
BY_QUARTER_TURN(F(casinh), F(casin))
BY_QUARTER_TURN(F(catan), F(catanh))
#undef BY_QUARTER_TURN

COMPLEX MODEL(F(ccos))(COMPLEX z) { return MODEL(F(ccosh))(TIMES_I(z)); }
