// Checks `routine(case, v)`, which changes one array in place, against the library: its values, and its derivatives in
// both modes against central differences. A routine clears what the library leaves undefined.
#include <adjoin.h>
#include <math.h>
#include <stdio.h>

#define EACH(i) for (int i = 0; i < SIZE; i++)

static double error_of(const double *got, const double *expected) {
  double error = 0, scale = 1;
  EACH(i) error += fabs(got[i] - expected[i]), scale += fabs(expected[i]);
  return error / scale;
}

static void run_along(Case c, const double *at, const double *along, double step, double *v) {
  EACH(i) v[i] = at[i] + step * along[i];
  routine(&c, v);
}

static int is_right(Case c, const double *at) {
  const double step = 1e-6;
  double value[SIZE], up[SIZE], down[SIZE], along[SIZE], slope[SIZE], v[SIZE], dv[SIZE], gradient[SIZE];
  EACH(i) v[i] = at[i], gradient[i] = sin(5 * i + 2);
  __adjoin_autodiff((void *)routine, adjoin_const, &c, v, gradient);
  run_along(c, at, at, 0, value);
  double error = error_of(v, value);
  for (int direction = 1; direction <= 3; direction++) {
    EACH(i) v[i] = at[i], dv[i] = along[i] = cos(direction * i * i + 1);
    run_along(c, at, along, step, up), run_along(c, at, along, -step, down);
    __adjoin_fwddiff((void *)routine, adjoin_const, &c, v, dv);
    double mismatch = 0, size = 1;
    EACH(i) slope[i] = (up[i] - down[i]) / (2 * step), size += fabs(slope[i]), mismatch += slope[i] * sin(5 * i + 2) - gradient[i] * along[i];
    error += error_of(v, value) + error_of(dv, slope) + fabs(mismatch) / size;
  }
  return error < 1e-7;
}
