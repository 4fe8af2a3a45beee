// A shrunk random program: a recursive function passes one array for all its pointers, and moves floats within it.
#include "case.h"

static volatile int count = 4;

static double shift(double *a, double *b, double s, int n, int depth) {
  double second = a[1];
  memmove(a, a + 1, n * sizeof(double));
  if (depth > 0) b[(n + 1) % 8] = shift(b, b, 0.875 * second, n, depth - 1);
  return sin(s * s + second + sin(b[0]));
}

__attribute__((noinline)) static double start(double *b, int n) {
  double stack[8] = {0.4, -0.9, 0.2};
  return shift(b, stack, b[0], n, 2);
}

static double f(const double *x) {
  double b[8];
  memcpy(b, x, sizeof b);
  double sum = start(b, count);
  for (int i = 0; i < 8; i++) sum += (i + 1) * b[i];
  return sum;
}
CASE(f, 0.5, 1.2, 0.7, -0.3, 0.9, 0.4, -1.1, 0.6)
