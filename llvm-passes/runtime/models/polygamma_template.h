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
