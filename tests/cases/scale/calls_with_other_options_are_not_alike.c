// Each call of a large routine leaves other branches untaken, so one copy cannot serve both.
// levels: -O2
#include "case.h"

#define TIMES_4(s) s s s s
#define WORK(step) TIMES_4(TIMES_4(TIMES_4(TIMES_4(y[0] += step * sin(y[1]); y[1] -= step * y[0];))))

__attribute__((noinline)) static void sweep(int is_upper, double *y) {
  if (is_upper) {
    WORK(0.001) WORK(0.002)
  } else {
    WORK(0.003) WORK(-0.001)
  }
}

static double f(const double *x) {
  double a[2] = {x[0], x[1]}, b[2] = {x[1], x[0]};
  sweep(1, a), sweep(0, b);
  return a[0] * b[1];
}
CASE(f, 0.7, 1.3)
