// The body of polygamma.c for one precision. Each function reflects a negative argument, steps up to where
// its asymptotic series converges fast, and sums that.

REAL MODEL(F(digamma))(REAL x) {
  REAL sum = 0;
  if (x < 0) {
    sum = -PI / F(tan)(PI * (x - F(rint)(x)));
    x = 1 - x;
  }
  for (; x < SERIES_START; x += 1) sum -= 1 / x;
  REAL inverse = 1 / x, t = inverse * inverse;
  return sum + (F(log)(x) - inverse / 2 - BERNOULLI_SERIES(DIGAMMA_TERM, t));
}

REAL MODEL(F(trigamma))(REAL x) {
  REAL reflection = 0, sign = 1, sum = 0;
  if (x < 0) {
    REAL root = PI / F(sin)(PI * (x - F(rint)(x)));
    reflection = root * root;
    sign = -1;
    x = 1 - x;
  }
  for (; x < SERIES_START; x += 1) sum += 1 / (x * x);
  REAL inverse = 1 / x, t = inverse * inverse;
  return reflection + sign * (sum + (1 + inverse / 2 + BERNOULLI_SERIES(TRIGAMMA_TERM, t)) * inverse);
}

// For positive arguments.
REAL MODEL(F(log_gamma))(REAL x) {
  REAL product = 1;
  for (; x < SERIES_START; x += 1) product *= x;
  REAL inverse = 1 / x;
  return (x - (REAL)0.5) * F(log)(x) - x + F(log)(F(sqrt)(2 * PI) / product) + x * BERNOULLI_SERIES(LOG_GAMMA_TERM, inverse * inverse);
}

REAL MODEL(F(legendre_slope))(int degree, REAL x) {
  REAL before = 0, value = 1, slope = 0;
  for (int l = 0; l < degree; l++) {
    REAL next = ((2 * l + 1) * x * value - l * before) / (l + 1);
    slope = (l + 1) * value + x * slope, before = value, value = next;
  }
  return slope;
}
