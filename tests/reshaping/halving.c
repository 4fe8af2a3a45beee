// Divide and conquer. The last call of each function is one that LLVM makes a loop of.
#include "compare.h"

static void mix(double *a, int n) {
  if (n < 2) return;
  for (int i = 0; i < n / 2; i++) {
    double p = a[i], q = a[n - 1 - i];
    a[i] = p + 0.5 * q, a[n - 1 - i] = p - q;
  }
  mix(a, n / 2);
  mix(a + n / 2, n - n / 2);
}

static double walk(double *a, int low, int high, double carry) {
  if (high - low < 2) return carry * a[low];
  int middle = (low + high) / 2;
  a[middle] *= sin(walk(a, low, middle, carry));
  return walk(a, middle, high, carry + a[middle]);
}

static double linear(int n, const double *x) {
  double a[LONGEST], total = 0;
  memcpy(a, x, sizeof a);
  mix(a, n);
  for (int i = 0; i < n; i++) total += (i + 1) * a[i];
  return total;
}

static double with_a_result(int n, const double *x) {
  double a[LONGEST];
  memcpy(a, x, sizeof a);
  return walk(a, 0, n, x[0]);
}

static size_t peak_of_linear(volatile int n) {
  double x[LONGEST] = {0}, dx[LONGEST] = {0};
  __adjoin_autodiff((void *)linear, n, x, dx);
  return __adjoin_tape_peak();
}

int main(void) {
  COMPARE(linear, 0) COMPARE(with_a_result, 1)
  printf("%zu %zu\n", peak_of_linear(4), peak_of_linear(LONGEST));
  return failures;
}
