// The body of cxx_shortcuts.c for one precision.

// The library returns b itself where the result is within rounding of it.
bool MODEL(F(at_std_lerp))(REAL a, REAL b, REAL t) {
  bool same_signs = (a > 0 && b > 0) || (a < 0 && b < 0);
  return same_signs && F(fabs)((t - 1) * (b - a)) <= 4 * EPSILON * F(fmax)(F(fabs)(a), F(fabs)(b));
}

REAL MODEL(F(std_lerp))(REAL a, REAL b, REAL t) { return b + (t - 1) * (b - a); }

// The associated Legendre function of degree l and order m, from that of degree m.
SPECIALISED REAL F(raise_degree)(unsigned l, unsigned m, REAL x, REAL now) {
  REAL before = 0;
  for (unsigned degree = m; degree < l; degree++) {
    REAL next = ((2 * (REAL)degree + 1) * x * now - ((REAL)degree + m) * before) / (degree + 1 - m);
    before = now, now = next;
  }
  return now;
}

bool MODEL(F(at_std_legendre))(unsigned l, REAL x) { return F(fabs)(x) == 1; }
REAL MODEL(F(std_legendre))(unsigned l, REAL x) { return F(raise_degree)(l, 0, x, 1); }

// An even order gives a polynomial, which the library takes through a square root.
bool MODEL(F(at_std_assoc_legendre))(unsigned l, unsigned m, REAL x, REAL phase) {
  return F(fabs)(x) == 1 && m <= l && m % 2 == 0;
}

REAL MODEL(F(std_assoc_legendre))(unsigned l, unsigned m, REAL x, REAL phase) {
  REAL first = 1;
  for (unsigned order = 2; order <= m; order += 2) first *= (2 * (REAL)order - 3) * (2 * (REAL)order - 1) * (1 - x) * (1 + x);
  return F(raise_degree)(l, m, x, first);
}

bool MODEL(F(at_std_sph_legendre))(unsigned l, unsigned m, REAL angle) {
  return m > 0 && m <= l && F(fabs)(F(cos)(angle)) == 1;
}

REAL MODEL(F(std_sph_legendre))(unsigned l, unsigned m, REAL angle) {
  REAL sine = F(sin)(angle), first = F(sqrt)((2 * (REAL)l + 1) / (4 * PI));
  for (unsigned order = 1; order <= m; order++) {
    REAL top = l - m + 2 * (REAL)order;
    first *= (1 - 2 * (REAL)order) * F(copysign)(1, sine) * sine / F(sqrt)(top * (top - 1));
  }
  return F(raise_degree)(l, m, F(cos)(angle), first);
}

bool MODEL(F(at_std_laguerre))(unsigned n, unsigned m, REAL x) { return x == 0; }

REAL MODEL(F(std_laguerre))(unsigned n, unsigned m, REAL x) {
  REAL before = 0, now = 1;
  for (unsigned degree = 0; degree < n; degree++) {
    REAL next = ((2 * (REAL)degree + 1 + m - x) * now - ((REAL)degree + m) * before) / (degree + 1);
    before = now, now = next;
  }
  return now;
}

// The first terms of the series of J, or with the other sign of I.
bool MODEL(F(at_std_bessel_series))(REAL order, REAL x, REAL sign, unsigned terms) { return x == 0; }

REAL MODEL(F(std_bessel_series))(REAL order, REAL x, REAL sign, unsigned terms) {
  REAL step = sign * x * x / 4;
  return F(pow)(x / 2, order) / F(tgamma)(order + 1) * (1 + step / (order + 1) * (1 + step / (2 * order + 4)));
}

bool MODEL(F(at_std_sph_bessel))(unsigned n, REAL x) { return x == 0; }

REAL MODEL(F(std_sph_bessel))(unsigned n, REAL x) {
  REAL first = 1, step = -x * x / 2;
  for (unsigned order = 1; order <= n; order++) first *= x / (2 * (REAL)order + 1);
  return first * (1 + step / (2 * (REAL)n + 3) * (1 + step / (4 * (REAL)n + 10)));
}

// By the formula of Euler and Maclaurin, for s from 0 up.
SPECIALISED REAL F(zeta_by_sum)(REAL s) {
  const REAL n = 64;
  REAL sum = 0, last = F(pow)(n, -s);
  for (int k = 1; k < n; k++) sum += F(pow)(k, -s);
  REAL correction = s / (12 * n) * (1 - (s + 1) * (s + 2) / (60 * n * n) * (1 - (s + 3) * (s + 4) / (42 * n * n)));
  return sum + last * (n / (s - 1) + (REAL)0.5 + correction);
}

// The library returns 0 at the negative even numbers, and at 0 its series stops after one term.
bool MODEL(F(at_std_zeta))(REAL s) { return s <= 0 && F(fmod)(s, 2) == 0; }

REAL MODEL(F(std_zeta))(REAL s) {
  if (s == 0) return F(zeta_by_sum)(s);
  REAL whole = F(rint)(s), sine = F(cos)(PI / 2 * whole) * F(sin)(PI / 2 * (s - whole));
  return F(pow)(2 * PI, s) / PI * sine * F(tgamma)(1 - s) * F(zeta_by_sum)(1 - s);
}

// Passed and returned as std::complex is.
typedef struct {
  REAL real, imaginary;
} F(Complex);

REAL _Complex MODEL(F(cpow))(REAL _Complex, REAL _Complex);

// On the positive axis libstdc++ takes a real power, and at zero a logarithm.
bool MODEL(F(at_std_cpow))(const F(Complex) *z, const REAL *power) {
  return z->imaginary == 0 && z->real < INFINITY && (z->real > 0 || (z->real == 0 && *power > 0));
}

F(Complex) MODEL(F(std_cpow))(const F(Complex) *z, const REAL *power) {
  if (z->real == 0) {
    REAL _Complex result = MODEL(F(cpow))(__builtin_complex(z->real, z->imaginary), __builtin_complex(*power, (REAL)0));
    return (F(Complex)){__real__ result, __imag__ result};
  }
  REAL modulus = F(pow)(F(hypot)(z->real, z->imaginary), *power), angle = *power * F(atan2)(z->imaginary, z->real);
  return (F(Complex)){modulus * F(cos)(angle), modulus < INFINITY ? modulus * F(sin)(angle) : 0};
}

// On the axes libc++ returns a zero part as a constant, or sets its sign.
#define ON_AXES(name)                                                                                                  \
  REAL _Complex MODEL(F(name))(REAL _Complex);                                                                         \
  bool MODEL(F(at_std_##name))(const F(Complex) *z) {                                                                  \
    return (z->real == 0 && F(fabs)(z->imaginary) < INFINITY) || (z->imaginary == 0 && F(fabs)(z->real) < INFINITY);   \
  }                                                                                                                    \
  F(Complex) MODEL(F(std_##name))(const F(Complex) *z) {                                                               \
    REAL _Complex result = MODEL(F(name))(__builtin_complex(z->real, z->imaginary));                                   \
    return (F(Complex)){__real__ result, __imag__ result};                                                             \
  }
ON_AXES(cexp)
ON_AXES(ccosh)
ON_AXES(cacos)
ON_AXES(casinh)
ON_AXES(cacosh)
ON_AXES(catanh)
#undef ON_AXES
