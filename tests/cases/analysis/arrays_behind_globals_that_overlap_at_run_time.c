// Loops get a version for arrays that are apart, and writes save only what is read again. Here the arrays meet.
#include "case.h"

enum { N = 64 };
double storage[3 * N], *source, *target;
volatile int shifts[] = {0, 1, -1, 5, N, -N};

static void smooth(int n, double rate) {
  for (int i = 1; i < n - 1; i++) target[i] = source[i] + rate * source[i - 1] * source[i + 1];
}

static double f(const double *x) {
  double total = 0;
  for (int k = 0; k < 6; k++) {
    for (int i = 0; i < 3 * N; i++) storage[i] = x[0] * sin(i + x[1]);
    source = storage + N, target = source + shifts[k];
    for (int step = 0; step < 3; step++) smooth(N + shifts[0], x[2]);
    for (int i = 0; i < 3 * N; i++) total += storage[i] * storage[i] / (1 + i);
  }
  return total;
}
CASE(f, 0.4, 0.7, 0.1)
