// A handle holds an address without its three low bits, shifted past a small count.
#include <stdint.h>
#include "case.h"

int count = 3;

__attribute__((noinline)) static uint64_t pack(double *at, int n) { return (uintptr_t)at / 8 * 1000 + n; }
__attribute__((noinline)) static double total(uint64_t handle) {
  double *at = (double *)(handle / 1000 * 8), sum = 0;
  for (unsigned i = 0; i < handle % 1000; i++) sum += at[i] * at[i];
  return sum;
}

static double f(const double *x) {
  double local[3];
  for (int i = 0; i < count; i++) local[i] = x[0] + i * x[1];
  return total(pack(local, count));
}
CASE(f, 0.7, 1.3)
