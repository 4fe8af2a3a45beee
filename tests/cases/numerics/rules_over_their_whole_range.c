// Compares each rule with its closed form in long double, from the least normal number to the greatest: both modes,
// two directions at once, and second order. Where the value and the slope are in range, no flag may be raised that
// the function does not raise.
// run: clang-22 $AD $O -DREAL=float -DSUFFIX=f -DKIND=FLT $F -lm -o $T/a && $T/a
// run: clang-22 $AD $O -DREAL=double -DSUFFIX= -DKIND=DBL $F -lm -o $T/a && $T/a
#define _GNU_SOURCE
#include <adjoin.h>
#include <fenv.h>
#include <float.h>
#include <math.h>
#include <stdio.h>

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define F(name) JOIN(name, SUFFIX)
#define LEAST JOIN(KIND, _MIN)
#define GREATEST JOIN(KIND, _MAX)
#define EPSILON JOIN(KIND, _EPSILON)
#define FLAGS (FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW)
typedef long double Wide;

static Wide square(Wide x) { return x * x; }
static Wide gap(Wide x) { return (1 - x) * (1 + x); }
static Wide bell(Wide x) { return M_2_SQRTPIl * expl(-x * x); }

// Derivative number `order` of log gamma, by the recurrence and Stirling's series.
static Wide polygamma(int order, Wide x) {
  Wide sum = 0;
  if (x < -100) return NAN;
  for (; x < 300; x += 1) sum += order == 1 ? -1 / x : 1 / (x * x);
  if (order == 1) return sum + logl(x) - 1 / (2 * x) - 1 / (12 * x * x) + 1 / (120 * powl(x, 4));
  return sum + 1 / x + 1 / (2 * x * x) + 1 / (6 * powl(x, 3)) - 1 / (30 * powl(x, 5));
}

// Each function of x, with a constant c, and its first and second derivatives. The second says how well conditioned
// the first is.
#define RULES(X)                                                                                                   \
  X(x / c, 1 / c, 0)                                                                                               \
  X(c / x, -c / (x * x), 2 * c / (x * x * x))                                                                      \
  X(1 / x, -1 / (x * x), 2 / (x * x * x))                                                                          \
  X(F(sqrt)(x), 0.5 / sqrtl(x), -0.25 / (x * sqrtl(x)))                                                            \
  X(F(cbrt)(x), cbrtl(x) / (3 * x), -2 * cbrtl(x) / (9 * x * x))                                                   \
  X(F(hypot)(x, c), x / hypotl(x, c), c * c / powl(hypotl(x, c), 3))                                               \
  X(F(exp)(x), expl(x), expl(x))                                                                                   \
  X(F(exp2)(x), exp2l(x) * M_LN2l, exp2l(x) * square(M_LN2l))                                                      \
  X(F(exp10)(x), exp10l(x) * M_LN10l, exp10l(x) * square(M_LN10l))                                                 \
  X(F(expm1)(x), expl(x), expl(x))                                                                                 \
  X(F(log)(x), 1 / x, -1 / (x * x))                                                                                \
  X(F(log2)(x), M_LOG2El / x, -M_LOG2El / (x * x))                                                                 \
  X(F(log10)(x), M_LOG10El / x, -M_LOG10El / (x * x))                                                              \
  X(F(log1p)(x), 1 / (1 + x), -1 / square(1 + x))                                                                  \
  X(F(pow)(x, c), c * powl(x, c) / x, c * (c - 1) * powl(x, c) / (x * x))                                          \
  X(F(pow)(x, -2.25f), -2.25 * powl(x, -3.25), 2.25 * 3.25 * powl(x, -4.25))                                       \
  X(F(pow)(x, 2.25f), 2.25 * powl(x, 1.25), 2.25 * 1.25 * powl(x, 0.25))                                           \
  X(F(pow)(c, x), powl(c, x) * logl(c), powl(c, x) * square(logl(c)))                                              \
  X(F(__builtin_powi)(x, n), n * powl(x, n - 1), n * (n - 1) * powl(x, n - 2))                                     \
  X(F(ldexp)(x, 50 * n), ldexpl(1, 50 * n), 0)                                                                     \
  X(F(fmod)(x, c), 1, 0)                                                                                           \
  X(F(fabs)(x), copysignl(1, x), 0)                                                                                \
  X(F(copysign)(x, c), copysignl(1, x * c), 0)                                                                     \
  X(F(sin)(x), cosl(x), -sinl(x))                                                                                  \
  X(F(cos)(x), -sinl(x), -cosl(x))                                                                                 \
  X(F(tan)(x), 1 / square(cosl(x)), 2 * tanl(x) / square(cosl(x)))                                                 \
  X(F(asin)(x), 1 / sqrtl(gap(x)), x / powl(gap(x), 1.5))                                                          \
  X(F(acos)(x), -1 / sqrtl(gap(x)), -x / powl(gap(x), 1.5))                                                        \
  X(F(atan)(x), 1 / (1 + x * x), -2 * x / square(1 + x * x))                                                       \
  X(F(atan2)(x, c), c / (x * x + c * c), -2 * c * x / square(x * x + c * c))                                       \
  X(F(atan2)(c, x), -c / (x * x + c * c), 2 * c * x / square(x * x + c * c))                                       \
  X(F(sinh)(x), coshl(x), sinhl(x))                                                                                \
  X(F(cosh)(x), sinhl(x), coshl(x))                                                                                \
  X(F(tanh)(x), 1 / square(coshl(x)), -2 * tanhl(x) / square(coshl(x)))                                            \
  X(F(asinh)(x), 1 / hypotl(x, 1), -x / powl(hypotl(x, 1), 3))                                                     \
  X(F(acosh)(x), 1 / sqrtl(-gap(x)), -x / powl(-gap(x), 1.5))                                                      \
  X(F(atanh)(x), 1 / (gap(x)), 2 * x / square(gap(x)))                                                             \
  X(F(erf)(x), bell(x), -2 * x * bell(x))                                                                          \
  X(F(erfc)(x), -bell(x), 2 * x * bell(x))                                                                         \
  X(F(lgamma)(x), polygamma(1, x), polygamma(2, x))                                                                \
  X(F(tgamma)(x), tgammal(x) * polygamma(1, x), tgammal(x) * (square(polygamma(1, x)) + polygamma(2, x)))          \
  X(F(j0)(x), -j1l(x), (jnl(2, x) - j0l(x)) / 2)                                                                   \
  X(F(y0)(x), -y1l(x), (ynl(2, x) - y0l(x)) / 2)                                                                   \
  X(F(j1)(x), j0l(x) - j1l(x) / x, (jnl(3, x) - 3 * j1l(x)) / 4)                                                   \
  X(F(y1)(x), y0l(x) - y1l(x) / x, (ynl(3, x) - 3 * y1l(x)) / 4)

#define VALUE(value, slope, curvature) if (!rule--) return value;
#define SLOPE(value, slope, curvature) if (!rule--) return slope;
#define CURVATURE(value, slope, curvature) if (!rule--) return curvature;
#define NAME(value, slope, curvature) #value,
static const char *names[] = {RULES(NAME)};
static Wide slope_of(int rule, int n, Wide c, Wide x) { RULES(SLOPE) return 0; }
static Wide curvature_of(int rule, int n, Wide c, Wide x) { RULES(CURVATURE) return 0; }
static inline REAL value_of(int rule, int n, REAL c, REAL x) { RULES(VALUE) return 0; }

typedef struct { int rule, n; REAL c; } Setting;
#define APART __attribute__((noinline)) static

APART void f(const Setting *s, const REAL *x, REAL *y) { *y = value_of(s->rule, s->n, s->c, *x); }

APART void reverse(const Setting *s, const REAL *x, const REAL *seed, REAL *slope) {
  REAL y, dy = *seed;
  *slope = 0;
  __adjoin_autodiff(f, adjoin_const, s, x, slope, &y, &dy);
}

APART void forward(const Setting *s, const REAL *x, const REAL *seed, REAL *slope) {
  REAL y;
  __adjoin_fwddiff(f, adjoin_const, s, x, seed, &y, slope);
}

APART void wide(const Setting *s, const REAL *x, const REAL *seed, REAL *slope) {
  REAL y, none = 0, other;
  __adjoin_fwddiff(f, adjoin_width, 2, adjoin_const, s, adjoin_dup, x, &none, seed, adjoin_dup, &y, &other, slope);
  *slope += other;
}

APART void second(const Setting *s, const REAL *x, const REAL *seed, REAL *curvature) {
  REAL one = 1, slope;
  __adjoin_fwddiff(reverse, adjoin_const, s, x, seed, adjoin_const, &one, &slope, curvature);
}

static int is_in_range(Wide x) { return x == 0 || (fabsl(x) >= 4 * (Wide)LEAST && fabsl(x) <= GREATEST / 4); }
static int checks, faults;

static void compare(const char *mode, __typeof__(forward) *volatile derivative, Setting s, REAL x, REAL seed, Wide expected,
                    Wide scale, int allowed_flags) {
  if (!is_in_range(seed) || !is_in_range(expected * seed) || !isfinite(scale)) return;
  REAL got;
  feclearexcept(FLAGS);
  derivative(&s, &x, &seed, &got);
  int raised = fetestexcept(FLAGS) & ~allowed_flags;
  checks++;
  if (!raised && fabsl(got - expected * seed) <= 200 * EPSILON * scale * fabsl(seed) + LEAST) return;
  if (faults++ < 100)
    printf("wrong: %s of %s at x = %g, c = %g, n = %d, times %g, is %.9g, not %.9Lg; flags %d\n", mode, names[s.rule], x,
           s.c, s.n, seed, got, expected * seed, raised);
}

static void check(Setting s, REAL x) {
  __typeof__(f) *volatile function = f;
  REAL y;
  feclearexcept(FLAGS);
  function(&s, &x, &y);
  int flags = fetestexcept(FLAGS);
  if (flags || y == 0 || !is_in_range(y)) return;
  Wide slope = slope_of(s.rule, s.n, s.c, x), curvature = curvature_of(s.rule, s.n, s.c, x);
  if (!isfinite(slope)) return;
  // What a few roundings of x would do to the slope is allowed too.
  Wide reach = fminl(fabsl(x), 1000), scale = fabsl(slope) + fabsl(curvature) * reach;
  // An adjoint of 1 / y and a tangent of x are those of logarithms, and may bring a slope back into range.
  compare("reverse mode", reverse, s, x, 1, slope, scale, 0);
  compare("reverse mode", reverse, s, x, 1 / y, slope, scale, 0);
  compare("forward mode", forward, s, x, 1, slope, scale, 0);
  compare("forward mode", forward, s, x, x, slope, scale, 0);
  compare("a width", wide, s, x, x, slope, scale, 0);
  if (slope != 0 && is_in_range(slope) && is_in_range(slope / x))
    compare("second order", second, s, x, 1, curvature, (fabsl(curvature) + fabsl(slope) / fabsl(x)) * (1 + reach), 0);
}

// With no seed, a singular point gives zero and raises nothing.
static void check_singular(Setting s, REAL x) {
  __typeof__(f) *volatile function = f;
  REAL y;
  feclearexcept(FLAGS);
  function(&s, &x, &y);
  if (fetestexcept(FLAGS) || !isfinite(y)) return;
  compare("reverse mode", reverse, s, x, 0, 0, 0, 0);
  compare("forward mode", forward, s, x, 0, 0, 0, 0);
}

int main(void) {
  const REAL constants[] = {0.75, -2.5, 3, 1e-20, 1e20};
  const int powers[] = {-3, -1, 1, 2, 3};
  for (int rule = 0; rule < sizeof names / sizeof *names; rule++) {
    int before = checks;
    for (int k = 0; k < 5; k++) {
      Setting s = {rule, powers[k], constants[k]};
      for (int sign = -1; sign <= 1; sign += 2) {
        // Each round starts elsewhere, so together they are dense.
        for (Wide x = LEAST * (4.1L + k); x < GREATEST; x *= x > 1e-3 && x < 1e3 ? 1.37 : 1.0001 * sqrtl(1 / EPSILON) / 99)
          check(s, sign * x);
        for (Wide x = 1e-3 * (1 + k / 7.0); x < 1e3; x *= 1.61) check(s, sign * x);
        for (Wide off = 0.3; off > EPSILON; off /= 7) check(s, sign * (1 - off)), check(s, sign * (1 + off));
        check(s, sign * GREATEST / (1.5 + k));
        check_singular(s, sign * 0.0), check_singular(s, sign);
        check_singular((Setting){rule, 0, 0}, sign * 0.0);
      }
    }
    if (checks - before < 500) return printf("bad case: %s was hardly checked\n", names[rule]), 2;
  }
  return faults ? 1 : (puts("right"), 0);
}
