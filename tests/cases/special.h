// Compares the slope of an expression in x with differences, in both modes.
#include <adjoin.h>
#include <cmath>
#include <cstdio>

static int wrong;

static void compare(const char *text, double (*f)(double), double x, double reverse, double forward) {
  const double h = 1e-3, expected = (8 * (f(x + h) - f(x - h)) - f(x + 2 * h) + f(x - 2 * h)) / (12 * h);
  if (!(std::abs(reverse - expected) + std::abs(forward - expected) <= 1e-7 * (1 + std::abs(expected))))
    wrong++, std::printf("%s at %g: %.10g and %.10g, not %.10g\n", text, x, reverse, forward, expected);
}

#define AT(point, ...)                                                                                                 \
  {                                                                                                                    \
    struct Local {                                                                                                     \
      static double f(double x) { return __VA_ARGS__; }                                                                \
    };                                                                                                                 \
    compare(#__VA_ARGS__, Local::f, point, __adjoin_autodiff((void *)Local::f, (double)point),                         \
            __adjoin_fwddiff((void *)Local::f, (double)point, 1.0));                                                   \
  }
