// Compares the mathematical models with libm, on a grid that takes in the axes and both sides of each branch cut.
#define _GNU_SOURCE
#include <complex.h>
#include <float.h>
#include <math.h>

#include "expect.h"

static const double grid[] = {-30,  -7.5, -2,  -1.25, -1, -0.75, -0.3, -1e-5, -0.0, 0.0,
                              1e-5, 0.3,  0.6, 0.8,   1,  1.25,  2,    3,     7.5,  30};
enum { POINTS = sizeof grid / sizeof *grid };

#define EPSILON _Generic((REAL)0, float: FLT_EPSILON, double: DBL_EPSILON, long double: LDBL_EPSILON)
#define DECLARE_MODEL(name) __typeof__(name) MODEL(name)
#define REENTRANT(name) REENTRANT_OF_EXPANDED(name)
#define REENTRANT_OF_EXPANDED(name) name##_r

// Poles are left out.
#define EXPECT_CLOSE(name, ulps, ...)                                                                                 \
  do {                                                                                                                \
    DECLARE_MODEL(name);                                                                                              \
    long double complex real = name(__VA_ARGS__), model = MODEL(name)(__VA_ARGS__);                                   \
    EXPECT(!isfinite(cabsl(real)) || cabsl(model - real) <= (ulps) * EPSILON * cabsl(real),                           \
           #name " at %Lg, %Lg: %.20Lg, %.20Lg is not %.20Lg, %.20Lg", (long double)x, (long double)y, creall(model), \
           cimagl(model), creall(real), cimagl(real));                                                                \
  } while (0)

#define SAME(a, b) ((isnan(a) && isnan(b)) || ((a) == (b) && !signbit(a) == !signbit(b)))

#define TEMPLATE "math_template.h"
#include "each_precision.h"

int main(void) {
  for (int i = 0; i < POINTS; i++) {
    for (int j = 0; j < POINTS; j++) {
      compare_complexf(grid[i], grid[j]), compare_complex(grid[i], grid[j]), compare_complexl(grid[i], grid[j]);
      compare_realf(grid[i], grid[j]), compare_real(grid[i], grid[j]), compare_reall(grid[i], grid[j]);
    }
  }
  const double extremes[] = {INFINITY, -INFINITY, NAN, 1e-40, -1e30, 5e-324};
  for (int i = 0; i < 6; i++)
    compare_realf(extremes[i], 3), compare_real(extremes[i], 3), compare_reall(extremes[i], 3);
  check_polygammaf(), check_polygamma(), check_polygammal();
}
