// Slopes where an intermediate value overflows or is subnormal, and loops at singular points with traps turned on.
#define _GNU_SOURCE
#include <adjoin.h>
#include <fenv.h>
#include <math.h>
#include <stdio.h>

static volatile int count = 3;
static int faults;

static void expect(const char *what, double got, double expected) {
  if (!(fabs(got - expected) <= 1e-5 * fabs(expected) + 1e-30))
    faults++, printf("wrong: %s gives %g, not %g\n", what, got, expected);
}

#define BOTH_MODES(f, x, expected) \
  expect(#f, __adjoin_autodiff(f, x), expected), expect("forward " #f, __adjoin_fwddiff(f, x, 1.0), expected)

static double sigmoid(double x) { return 1 / (1 + exp(-x)); }
static double steep_sigmoid(double x) { return 1 / (1 + expf(-100 * (float)x)); }
static double log_sigmoid(double x) { return log(sigmoid(x)); }
static double gumbel(double x) { return exp(-exp(-x)); }
static double squashed(double x) { return tanh(exp(x)) + atan(exp(x)) + erf(exp(x)); }
static double entropy(double x) { float p = expf(x); return 1e30f * (p * logf(p)); }
static double offset(double x) { return 3 * (float)x + 0x1p23f; }
static double rounded(double x) { return x * (x + 0x1.8p52 - 0x1.8p52); }
static double rounded_in_memory(double x) { volatile float shifted = (float)x + 0x1p23f; return x * (shifted - 0x1p23f); }

static double sigmoids(double x) {
  double sum = 0;
  for (int i = 0; i < count; i++) sum += sigmoid(x * i) + steep_sigmoid(x * i / 1137);
  return sum;
}

static double at_rest(double x) {
  double sum = 0;
  for (int i = 0; i < count; i++) {
    double gap = i * x;
    sum += sqrt(gap * gap) + hypot(gap, gap) + cbrt(gap * gap * gap) + atan2(gap, gap) + pow(gap * gap, 0.75);
  }
  return sum;
}

// The partials are finite, and their products are not. The angle's is infinite, and has no tangent to meet.
static double large(double x) {
  double sum = 0, big = 1e200 * x, small = 1e-200 * x;
  for (int i = 0; i < count; i++) {
    double angle = acos(1 - i * i * x / 8), a = big * (i + 1), b = big * (i + 2);
    sum += a * small + b * (small * x) + angle * angle * (i == count);
    if (sum > 1e9) puts("");
  }
  return sum;
}

int main(void) {
  BOTH_MODES(sigmoid, -1000.0, 0);
  BOTH_MODES(steep_sigmoid, -0.88, 0);
  BOTH_MODES(sigmoids, -1000.0, 0);
  BOTH_MODES(log_sigmoid, -700.0, 1);
  BOTH_MODES(gumbel, -1000.0, 0);
  BOTH_MODES(squashed, 1000.0, 0);
  BOTH_MODES(entropy, -90.0, 1e30 * exp(-90) * -89);
  BOTH_MODES(offset, 2.25, 3);
  BOTH_MODES(rounded, 2.25, 2);
  BOTH_MODES(rounded_in_memory, 2.25, 2);
  feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
  BOTH_MODES(at_rest, 1.0, 3 * (2 + M_SQRT2) + 1.5 * (1 + pow(2, 1.5)));
  BOTH_MODES(large, 1.0, 2 * 6 + 3 * 9);
  return faults ? 1 : (puts("right"), 0);
}
